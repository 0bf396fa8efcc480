"""The `label` command."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from rescoring.options import Option
from rescoring.storage.files import read_lines
from wiki.index import Index
from wiki.settings import Retrieval
from wikirescore.inputs.settings import Device
from wikirescore.options.command import Command, Json, TextFile
from wikirescore.options.flags import Group, Overrides
from wikirescore.printing import align_pairs, print_result

if TYPE_CHECKING:
    from wiki.categories.graph import Explanation
    from wikirescore.api.label import Labelled


class LabelCommand(Command, frozen=True, kw_only=True):
    """Show each word's category and the climb to it, and each sentence's nearest articles.

    echo "The author does research for his column." | wikirescore label index
    wikirescore label index text.en --summary 200
    """

    index: Annotated[str, Option("a folder from build-wikicat", positional=True, is_file=True)]
    file: TextFile = "-"
    summary: Annotated[
        int | None,
        Option("print only the coverage, and the N commonest labelled words", bare=20),
    ] = None
    retrieval: Annotated[Overrides[Retrieval], Group("nearest articles")]
    device: Device = "auto"
    json: Json = False

    def run(self) -> None:
        """Print the labels, the articles and the coverage."""
        from wikirescore.api.label import label

        index = Index(self.index)
        space = self.retrieval.given.get("rank") or index.default_space
        retrieval = None
        if space:
            retrieval = self.retrieval.applied_to(Retrieval(rank=space, vectors=space))
        labelled = label(
            index,
            read_lines(self.file),
            retrieval=retrieval,
            summary_only=self.summary is not None,
            device=self.device,
        )
        labelled = replace(labelled, commonest=labelled.commonest[: self.summary or 0])
        print_result(labelled, _label_lines(labelled), self.json)


def _climb(word: "Explanation") -> str:
    steps = [word.article, *(f"{name} ({size})" for name, size in word.climb)]
    path = " > ".join(filter(None, steps))
    return f"{path}: no label, {word.reason}" if word.reason else path


def _phrase_rows(words: "list[Explanation]") -> Iterator[tuple[str, str]]:
    """The words of one name share a row."""
    for climb, phrase in groupby(words, _climb):
        members = list(phrase)
        if members[0].article:
            yield " ".join(word.word for word in members), climb


def _label_lines(labelled: "Labelled") -> Iterator[str]:
    for sentence in labelled.sentences:
        yield " ".join(word.word for word in sentence.words)
        rows = list(dict.fromkeys(_phrase_rows(sentence.words)))
        if sentence.articles:
            nearest = "; ".join(f"{title} {score:.2f}" for title, score in sentence.articles)
            rows.append(("(nearest)", nearest))
        yield from (f"  {line}" for line in align_pairs(rows))
    yield from align_pairs((word.word, _climb(word)) for word in labelled.commonest)
    noun = "category" if labelled.classes == 1 else "categories"
    yield (
        f"coverage: {labelled.coverage:.1%} of the words and {labelled.distinct_coverage:.1%} of "
        f"the distinct words, in {labelled.classes} {noun} of more than {labelled.min_pages} pages"
    )
