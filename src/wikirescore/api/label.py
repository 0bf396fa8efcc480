"""What an index makes of a text."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from rescoring.storage.files import AnyPath
from rescoring.text.conventions import is_cased, is_tokenised
from rescoring.text.normalisation import TextHandling
from rescoring.text.subwords import merge_subwords
from rescoring.text.tokens import Tokens
from wiki.categories.graph import Explanation
from wiki.index import Index
from wiki.settings import Retrieval
from wikirescore.inputs.arguments import as_list


class LabelledSentence(msgspec.Struct, frozen=True):
    """How each word of a sentence gets its label, and the sentence's nearest articles."""

    words: list[Explanation]
    articles: list[tuple[str, float]]  # the nearest, with their similarities


class Labelled(msgspec.Struct, frozen=True):
    """A text's labels, and how much of it they cover."""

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
    """Find each word's category, and each sentence's nearest articles if the index has topics.

    Args:
        index: An index, or its folder.
        sentences: The text, raw or tokenised.
        retrieval: How the articles are found. By default, in the index's first topic space.
        summary_only: Give only the coverage and the commonest words.
        device: cpu, cuda, cuda:N or auto.

    Returns:
        The labels, the articles and the coverage.
    """
    index = index if isinstance(index, Index) else Index(index)
    tokens = merge_subwords(Tokens.from_lines(as_list(sentences)))
    tokens = TextHandling(index.language).apply(tokens, is_tokenised(tokens))
    min_pages = index.graph.min_pages(tokens.words)
    explanations = index.graph.explain(tokens, min_pages, is_cased(tokens))
    labelled = Counter(word for word in explanations if word.label)

    labelled_sentences = []
    if len(tokens) and not summary_only:
        for number, articles in enumerate(_nearest_articles(index, tokens, retrieval, device)):
            words = explanations[tokens.offsets[number] : tokens.offsets[number + 1]]
            labelled_sentences.append(LabelledSentence(words, articles))
    return Labelled(
        min_pages=min_pages,
        classes=len({word.label for word in labelled}),
        coverage=labelled.total() / max(1, len(explanations)),
        distinct_coverage=len({word.word for word in labelled}) / max(1, len(tokens.words)),
        commonest=[word for word, _ in labelled.most_common()],
        sentences=labelled_sentences,
    )


def _nearest_articles(
    index: Index, tokens: Tokens, retrieval: Retrieval | None, device: str
) -> list[list[tuple[str, float]]]:
    if retrieval is None and (space := index.default_space):
        retrieval = Retrieval(rank=space, vectors=space)
    if retrieval is None:
        return [[] for _ in range(len(tokens))]
    retriever = index.retriever(retrieval, device)
    articles, similarities = retriever.nearest(tokens)
    return [
        list(zip(retriever.titles(rows), scores.tolist(), strict=False))
        for rows, scores in zip(articles, similarities, strict=True)
    ]
