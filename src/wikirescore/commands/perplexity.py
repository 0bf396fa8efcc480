"""The `perplexity` command."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rescoring.options import Option
from rescoring.settings import Reading
from rescoring.text.result_tables import ResultTable
from wikirescore.options.command import Command, Json, TextFile
from wikirescore.options.flags import Group, flags_of
from wikirescore.options.lists import ModelNames, ScoringGroup
from wikirescore.printing import print_result

if TYPE_CHECKING:
    from wikirescore.api.perplexity import Perplexity

LIST_FLAGS = tuple(sorted(flags_of(Reading).keys() - {"tokenised", "punctuated", "subwords"}))


class PerplexityCommand(Command, frozen=True, kw_only=True):
    """Measure how well language models predict a text, and their OOV rates.

    wikirescore perplexity test.en --model lm index 4gram.arpa
    """

    file: TextFile = "-"
    words: Annotated[bool, Option("also print each word's natural log-probability")] = False
    json: Json = False
    model: ModelNames = ()
    scoring: ScoringGroup
    reading: Annotated[Reading, Group("reading the text", without=LIST_FLAGS)]

    def run(self) -> None:
        """Print any words' scores, and then a row for each model."""
        from wikirescore.api.perplexity import perplexity

        results = perplexity(
            self.file, self.model, words=self.words, reading=self.reading, scoring=self.scoring
        )
        print_result(results, _lines(results), self.json)


def _lines(results: "list[Perplexity]") -> Iterator[str]:
    for result in results:
        for number, sentence in enumerate(result.words or (), 1):
            for score in sentence:
                mark = "\tOOV" if score.oov else ""
                yield f"{result.model}\t{number}\t{score.word}\t{score.log_prob:.4f}{mark}"
    header = ["model", "perplexity", "without OOVs", "per word", "OOV rate", "tokens"]
    rows = [
        [
            result.model,
            f"{result.perplexity:.2f}",
            f"{result.without_oov:.2f}",
            f"{result.per_word:.2f}",
            f"{result.oov_rate:.2%}",
            f"{result.tokens:,}",
        ]
        for result in results
    ]
    yield ResultTable("", header, rows).render()
