"""Where the marks of the report's charts go. The template draws them."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rescoring.neural.settings import Validation
from rescoring.storage.folders import MANIFEST, kind_of

Points = Sequence[tuple[float, float]]


class Axis(NamedTuple):
    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False

    @classmethod
    def over(cls, values: Iterable[float]) -> "Axis":
        """With about five ticks at round numbers."""
        values = list(values)
        low = min(values)
        high = max(values)
        rough = (high - low or 1) / 6
        unit = 10 ** math.floor(math.log10(rough))
        step = unit * next(factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        first = math.floor(low / step)
        ticks = [n * step for n in range(first, max(first + 1, math.ceil(high / step)) + 1)]
        return cls(ticks[0], ticks[-1], ticks)

    def share(self, value: float) -> float:
        """How far along the axis, in per cent."""
        ends = np.array([self.low, self.high, value])
        low, high, value = np.log(ends) if self.logarithmic else ends
        return round(100 * float((value - low) / (high - low or 1)), 2)


class Chart(NamedTuple):
    title: str
    x_name: str
    x: Axis
    y: Axis
    points: Points


def oracle_chart(metric: str, points: Points) -> Chart:
    deepest = points[-1][0]
    ticks = [float(depth) for depth in (1, 3, 10, 30, 100, 300, 1000) if 1.5 * depth < deepest]
    x = Axis(1, deepest, [*ticks, deepest], logarithmic=True)
    return Chart(f"Oracle {metric}", "list depth", x, Axis.over(y for _, y in points), points)


class _Trained(msgspec.Struct):
    history: list[Validation] = []


class _Manifest(msgspec.Struct):
    settings: _Trained


def training_charts(models: Iterable[str]) -> list[Chart]:
    """Of the first output of each stored model that has a training history."""
    charts = []
    for path in filter(kind_of, dict.fromkeys(models)):
        stored = msgspec.json.decode(Path(path, MANIFEST).read_bytes(), type=_Manifest)
        if history := stored.settings.history:
            output = next(iter(history[0].perplexity))
            points = [(check.epoch, check.perplexity[output]) for check in history]
            x, y = Axis.over([0, points[-1][0]]), Axis.over(y for _, y in points)
            charts.append(Chart(f"{Path(path).name}: {output} perplexity", "epoch", x, y, points))
    return charts
