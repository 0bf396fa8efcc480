"""What an index makes of a text."""

from collections.abc import Sequence

import msgspec

from rescoring.storage.files import AnyPath
from rescoring.text.conventions import is_tokenised
from rescoring.text.normalisation import TextHandling
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens
from wiki.categories.graph import Explanation
from wiki.index import Index
from wiki.settings import Retrieval


class LabelledSentence(msgspec.Struct, frozen=True):
    words: list[Explanation]
    articles: list[tuple[str, float]]  # the nearest, with their similarities


class Labelled(msgspec.Struct, frozen=True):
    min_pages: int  # the N that was used
    classes: int
    coverage: float  # the share of the text's words that have a label
    distinct_coverage: float
    commonest: list[Explanation]  # the labelled words, most frequent first
    sentences: list[LabelledSentence]


def label(
    index: Index | AnyPath,
    sentences: Sequence[str],
    *,
    retrieval: Retrieval | None = None,
    summary_only: bool = False,
    device: str = "auto",
) -> Labelled:
    """Each word's category and each sentence's nearest articles, if the index has topics."""
    index = index if isinstance(index, Index) else Index(index)
    tokens = merge_subwords(
        Tokens.from_lines([sentences] if isinstance(sentences, str) else sentences)
    )
    tokens = TextHandling(index.language).apply(tokens, is_tokenised(tokens))
    min_pages, counts = index.graph.min_pages(tokens.words), tokens.word_counts()
    found = index.graph.explain(tokens.words, min_pages)
    labelled = [word for word in (-counts).argsort(kind="stable").tolist() if found[word].label]
    shown = range(0 if summary_only else len(tokens))
    articles: list[list[tuple[str, float]]] = [[] for _ in shown]
    if retrieval is None and (space := index.default_space):
        retrieval = Retrieval(rank=space, vectors=space)
    if shown and retrieval:
        retriever = index.retriever(retrieval, device)
        nearest = zip(*retriever.nearest(tokens), strict=True)
        articles = [
            list(zip(retriever.titles(rows), scores.tolist(), strict=False))
            for rows, scores in nearest
        ]
    return Labelled(
        min_pages,
        len({found[word].label for word in labelled}),
        float(counts[labelled].sum() / max(1, counts.sum())),
        len(labelled) / max(1, len(counts)),
        [found[word] for word in labelled],
        [
            LabelledSentence(
                [found[w] for w in tokens.ids[tokens.offsets[n] : tokens.offsets[n + 1]]],
                articles[n],
            )
            for n in shown
        ],
    )
