"""The axes and points of the report's charts. The template draws them."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from rescoring.neural.settings import Validation
from rescoring.storage.folders import MANIFEST, kind_of

Points = Sequence[tuple[float, float]]

DEPTH_TICKS = (1, 3, 10, 30, 100, 300, 1000)


class Axis(NamedTuple):
    """One axis of a chart.

    Attributes:
        low: The value at its start.
        high: The value at its end.
        ticks: The values that are labelled.
        logarithmic: Whether its scale is logarithmic.
    """

    low: float
    high: float
    ticks: list[float]
    logarithmic: bool = False

    @classmethod
    def covering(cls, values: Iterable[float]) -> "Axis":
        """Return a linear axis that covers the values, with about five ticks at round numbers."""
        values = list(values)
        low = min(values)
        high = max(values)
        min_step = (high - low or 1) / 6
        magnitude = 10 ** math.floor(math.log10(min_step))
        step = next(magnitude * n for n in (1, 2, 5, 10) if magnitude * n >= min_step)
        first = math.floor(low / step)
        last = max(first + 1, math.ceil(high / step))
        ticks = [n * step for n in range(first, last + 1)]
        return cls(ticks[0], ticks[-1], ticks)

    def position(self, value: float) -> float:
        """Return how far along the axis a value lies, in per cent."""
        coordinates = np.array([self.low, self.high, value])
        if self.logarithmic:
            coordinates = np.log(coordinates)
        low, high, value = coordinates
        return round(100 * float((value - low) / (high - low or 1)), 2)


class Chart(NamedTuple):
    """A line chart.

    Attributes:
        title: The caption, which also says what the y axis measures.
        x_label: What the x axis measures.
        x: The horizontal axis.
        y: The vertical axis.
        points: The (x, y) values that the line joins.
    """

    title: str
    x_label: str
    x: Axis
    y: Axis
    points: Points


def oracle_chart(metric_name: str, points: Points) -> Chart:
    """Return the chart of a metric's oracle score, from (depth, score) points by rising depth."""
    max_depth = points[-1][0]
    # A tick that is close to the last one would overlap it.
    ticks = [float(depth) for depth in DEPTH_TICKS if 1.5 * depth < max_depth]
    return Chart(
        title=f"Oracle {metric_name}",
        x_label="list depth",
        x=Axis(1, max_depth, [*ticks, max_depth], logarithmic=True),
        y=Axis.covering(score for _, score in points),
        points=points,
    )


class _HistorySettings(msgspec.Struct):
    history: list[Validation] = []


class _HistoryManifest(msgspec.Struct):
    """The part of any kind of model's manifest that holds its training history."""

    settings: _HistorySettings


def training_charts(model_paths: Iterable[str]) -> list[Chart]:
    """Return a perplexity chart for each of the paths that is a stored model with a history.

    A model with several outputs gets the chart of its first.
    """
    charts = []
    for path in dict.fromkeys(model_paths):
        if not kind_of(path):
            continue
        manifest = msgspec.json.decode(Path(path, MANIFEST).read_bytes(), type=_HistoryManifest)
        if manifest.settings.history:
            charts.append(_perplexity_chart(Path(path).name, manifest.settings.history))
    return charts


def _perplexity_chart(model_name: str, history: list[Validation]) -> Chart:
    output = next(iter(history[0].perplexity))
    points = [(validation.epoch, validation.perplexity[output]) for validation in history]
    return Chart(
        title=f"{model_name}: {output} perplexity",
        x_label="epoch",
        x=Axis.covering([0, history[-1].epoch]),
        y=Axis.covering(perplexity for _, perplexity in points),
        points=points,
    )
