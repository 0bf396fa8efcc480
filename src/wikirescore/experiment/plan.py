"""What an experiment will do: the models that it makes, its lists, and the systems it compares."""

from dataclasses import dataclass
from pathlib import Path

from wikirescore.experiment.keys import Keys
from wikirescore.options.build_wikicat import IndexOptions
from wikirescore.options.nmt import NmtOptions
from wikirescore.options.train_lm import LstmOptions
from wikirescore.options.train_ngram import NgramOptions
from wikirescore.options.tune import TuneOptions

BuildOptions = IndexOptions | LstmOptions | NgramOptions | NmtOptions


@dataclass(frozen=True)
class BuildStep:
    """The making of one index or model.

    Attributes:
        section: The file's section, such as train-lm.
        path: Where it is made.
        keys: Its table, which decides whether it must be made again.
        options: The same, as settings.
    """

    section: str
    path: Path
    keys: Keys
    options: BuildOptions


@dataclass(frozen=True)
class SystemPlan:
    """One row of the results.

    Attributes:
        runs: How it is tuned, for each seed of its models.
        by: The features whose plain sum chooses, if it is not tuned.
        choose: The earlier systems of which it takes the best, if it is a choice.
        against: An earlier system that it is tested against, besides the decoder.
    """

    name: str
    runs: list[TuneOptions]
    by: list[str]
    choose: list[str]
    against: str | None


@dataclass(frozen=True)
class Plan:
    """A whole experiment. `tuning` and `test` say how those two lists are read and judged."""

    out: Path
    both_ways: bool
    steps: list[BuildStep]
    tuning: TuneOptions
    test: TuneOptions
    systems: list[SystemPlan]
