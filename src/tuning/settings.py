"""What can be chosen about tuning."""

import math

import msgspec

from rescoring.errors import InputError, check_choice
from rescoring.settings import METRICS

# Each is module:function, so that --help loads none of them.
SINGLE_TUNERS = {
    "listnet": "tuning.listnet:listnet",
    "mert": "tuning.mert:mert",
    "mira": "tuning.mira:mira",
    "pro": "tuning.pro:pro",
}
METHODS = {**SINGLE_TUNERS, "auto": "tuning.tuners:auto", "average": "tuning.tuners:average"}


class Tuning(msgspec.Struct, frozen=True, kw_only=True):
    method: str = "listnet"
    metric: str = "bleu"
    restarts: int = 20  # MERT's random starts, after the given one
    directions: int = 0  # MERT's random directions, beside the axes
    folds: int = 4  # for the cross-validated estimate; 0 skips it
    seed: int = 1
    runs: int = 1  # tune with this many seeds, report their spread, and average their weights
    features: tuple[str, ...] = ()  # names or patterns of the only features to use
    bounds: dict[str, tuple[float, float]] = {}  # by name or pattern; equal bounds fix a weight

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_choice("metric", self.metric, METRICS)
        if min(self.restarts, self.directions, self.seed, self.runs - 1) < 0:
            raise InputError("restarts, directions and seed must be 0 or more, and runs 1 or more")
        if self.folds < 0 or self.folds == 1:
            raise InputError(f"cannot cross-validate with {self.folds} folds; give 0, or 2 or more")
        for name, (low, high) in self.bounds.items():
            if not low <= high or low == math.inf or high == -math.inf:
                raise InputError(f"{name}: no weight lies from {low} to {high}")
