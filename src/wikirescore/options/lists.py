"""The options of commands that read an n-best list."""

from typing import TYPE_CHECKING, Annotated

from rescoring.options import Option, Settings
from rescoring.settings import Matching, Reading
from wikirescore.inputs.scorer_registry import SCORER_TYPES
from wikirescore.inputs.settings import Scoring
from wikirescore.options.flags import Group

if TYPE_CHECKING:
    from rescoring.nbest.table import Table

NBEST_HELP = "an n-best list in any format, or - for standard input"
READING, REFERENCES, SCORING = "reading the list", "references", "scoring"


class ListInputs(Settings, frozen=True, kw_only=True):
    """The files that go line by line with an n-best list, and how the list is read."""

    systems: Annotated[
        tuple[str, ...],
        Option(
            "in place of a list, several systems' outputs: a file each", is_file=True, many=True
        ),
    ] = ()
    source: Annotated[str | None, Option("the source sentences, one per line", is_file=True)] = None
    pseudo_refs: Annotated[
        str | None,
        Option("another list of the same sentences, for MBR's expectation", is_file=True),
    ] = None
    columns: Annotated[
        tuple[str, ...],
        Option("your own scores: a line of numbers per hypothesis", is_file=True, many=True),
    ] = ()
    reading: Annotated[Reading, Group(READING)]

    def read(self, nbest: str | tuple[str, ...] | None, fallback: Reading | None = None) -> "Table":
        """Read `nbest` with these files. `fallback` is how a similar list was read."""
        from wikirescore.inputs.lists import read_nbest

        return read_nbest(
            nbest,
            source=self.source,
            systems=self.systems,
            pseudo_refs=self.pseudo_refs,
            columns=self.columns,
            reading=self.reading,
            fallback=fallback,
        )


NbestFile = Annotated[str | None, Option(NBEST_HELP, positional=True, is_file=True)]
ReferenceFiles = Annotated[
    tuple[str, ...],
    Option(
        "reference translations, one line per sentence; there may be several files",
        default_help="those in the list",
        is_file=True,
        many=True,
        section=REFERENCES,
    ),
]
ModelNames = Annotated[
    tuple[str, ...],
    Option("the scorers", metavar="M", many=True, kinds=SCORER_TYPES, section=SCORING),
]
ExtraModelNames = Annotated[
    tuple[str, ...],
    Option(
        "only for your own py: code, or a model that has moved; the weights name the rest",
        metavar="M",
        many=True,
        section=SCORING,
    ),
]
ListGroup = Annotated[ListInputs, Group(READING)]
MatchingGroup = Annotated[Matching, Group(REFERENCES)]
ScoringGroup = Annotated[Scoring, Group(SCORING)]
