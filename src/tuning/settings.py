"""The settings for tuning."""

import math
from typing import Annotated

from rescoring.errors import InputError
from rescoring.options import Option, Settings
from rescoring.settings import METRICS
from tuning.registry import TUNERS


def _named_bounds(text: str) -> tuple[str, tuple[float, float]]:
    name, equals, limits = text.rpartition("=")
    low, colon, high = limits.partition(":")
    malformed = InputError(f"{text!r} is not like NAME=0.5, NAME=0: or NAME=-1:1")
    if not equals:
        raise malformed
    try:
        if not colon:
            return name, (float(low), float(low))
        return name, (float(low or "-inf"), float(high or "inf"))
    except ValueError:
        raise malformed from None


class Tuning(Settings, frozen=True, kw_only=True):
    """How weights are tuned."""

    method: Annotated[str, Option("the tuner", choices=TUNERS, kinds=TUNERS)] = "listnet"
    metric: Annotated[str, Option("the metric to optimise", choices=METRICS)] = "bleu"
    restarts: Annotated[int, Option("MERT's random starts, after the given one", at_least=0)] = 20
    directions: Annotated[int, Option("MERT's random directions, beside the axes", at_least=0)] = 0
    folds: Annotated[int, Option("folds for the cross-validated estimate; 0 skips it")] = 4
    seed: Annotated[int, Option("the random seed", at_least=0)] = 1
    runs: Annotated[
        int, Option("tune with N seeds, show their spread and average their weights", at_least=1)
    ] = 1
    prune: Annotated[
        int | None,
        Option(
            "let neural models score only the K best by the other features; rescore does the same",
            metavar="K",
            at_least=1,
        ),
    ] = None
    features: Annotated[
        tuple[str, ...], Option("use only these features; LM* is a pattern", many=True)
    ] = ()
    bounds: Annotated[
        dict[str, tuple[float, float]],
        Option(
            "fix a weight, or bound it with NAME=LOW:HIGH; in Python, (low, high) by name, with "
            "math.inf for no bound",
            flag="fix",
            alias="bound",
            metavar="NAME=X",
            many=True,
            parse=_named_bounds,
        ),
    ] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.folds < 0 or self.folds == 1:
            raise InputError(f"cannot cross-validate with {self.folds} folds; give 0, or 2 or more")
        for name, (low, high) in self.bounds.items():
            if not low <= high or low == math.inf or high == -math.inf:
                raise InputError(f"{name}: no weight lies from {low} to {high}")
