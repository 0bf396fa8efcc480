"""The options that `tune` shares with an experiment's [tune] and [systems] tables."""

from typing import Annotated

from rescoring.options import Option, Settings, files_of
from tuning.settings import Tuning
from wikirescore.inputs.scorer_registry import model_paths
from wikirescore.options.flags import Group
from wikirescore.options.lists import (
    NBEST_HELP,
    ListGroup,
    MatchingGroup,
    ModelNames,
    ReferenceFiles,
    ScoringGroup,
)


class TuneOptions(Settings, frozen=True, kw_only=True):
    """What weights are tuned on, and how."""

    nbest: Annotated[
        tuple[str, ...],
        Option(
            f"{NBEST_HELP}; several lists of the same sentences are merged",
            positional=True,
            is_file=True,
            many=True,
        ),
    ] = ()
    ref: ReferenceFiles = ()
    matching: MatchingGroup
    tuning: Annotated[Tuning, Group("tuning")]
    start: Annotated[
        str | None,
        Option(
            "weights to start from, in place of the decoder's ranking",
            is_file=True,
            section="tuning",
        ),
    ] = None
    model: ModelNames = ()
    scoring: ScoringGroup
    inputs: ListGroup

    @property
    def input_paths(self) -> list[str]:
        """Every file and folder that tuning reads."""
        return [*files_of(self), *model_paths(self.model)]
