"""Training, running and comparing the knowledge-graph translation systems."""

from kgnmt.settings import PRESETS, Data, Recipe, Search, Size, System
from wikirescore.api.nmt import compare, reason, train, translate, translate_nbest

__all__ = [
    "PRESETS",
    "Data",
    "Recipe",
    "Search",
    "Size",
    "System",
    "compare",
    "reason",
    "train",
    "translate",
    "translate_nbest",
]
