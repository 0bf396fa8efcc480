"""Better translations from n-best lists, without retraining the system.

Names are imported on first use, so that `import wikirescore` costs nothing.
"""

import warnings
from importlib import import_module
from types import FunctionType
from typing import TYPE_CHECKING, Any

from wikirescore.shadowing import explained, shadowing_message

if TYPE_CHECKING:
    from lm.settings import Architecture as Architecture
    from lm.settings import Factoring as Factoring
    from lm.settings import Training as Training
    from rescoring.cluster import cluster as cluster
    from rescoring.errors import InputError as InputError
    from rescoring.formats.writing import write_nbest as write_nbest
    from rescoring.scorers.protocol import Scorer as Scorer
    from rescoring.settings import Matching as Matching
    from rescoring.settings import Reading as Reading
    from rescoring.table import Table as Table
    from rescoring.threads import set_threads as set_threads
    from rescoring.weights import Weights as Weights
    from tuning.settings import Tuning as Tuning
    from wiki.index import Index as Index
    from wiki.settings import Labelling as Labelling
    from wiki.settings import Retrieval as Retrieval
    from wikirescore.api.checking import check as check
    from wikirescore.api.choosing import rescore as rescore
    from wikirescore.api.evaluating import evaluate as evaluate
    from wikirescore.api.exporting import export as export
    from wikirescore.api.labelling import label as label
    from wikirescore.api.lists import read_nbest as read_nbest
    from wikirescore.api.making import build_index as build_index
    from wikirescore.api.making import train_lm as train_lm
    from wikirescore.api.making import train_ngram as train_ngram
    from wikirescore.api.scoring import score as score
    from wikirescore.api.settings import Scoring as Scoring
    from wikirescore.api.weighing import tune as tune
    from wikirescore.experiment.running import run as run
    from wikirescore.report.single import write_html as write_html

_MODULES = {
    "lm.settings": ("Architecture", "Factoring", "Training"),
    "rescoring.cluster": ("cluster",),
    "rescoring.errors": ("InputError",),
    "rescoring.formats.writing": ("write_nbest",),
    "rescoring.scorers.protocol": ("Scorer",),
    "rescoring.settings": ("Matching", "Reading"),
    "rescoring.table": ("Table",),
    "rescoring.threads": ("set_threads",),
    "rescoring.weights": ("Weights",),
    "tuning.settings": ("Tuning",),
    "wiki.index": ("Index",),
    "wiki.settings": ("Labelling", "Retrieval"),
    "wikirescore.api.checking": ("check",),
    "wikirescore.api.choosing": ("rescore",),
    "wikirescore.api.evaluating": ("evaluate",),
    "wikirescore.api.exporting": ("export",),
    "wikirescore.api.labelling": ("label",),
    "wikirescore.api.lists": ("read_nbest",),
    "wikirescore.api.making": ("build_index", "train_lm", "train_ngram"),
    "wikirescore.api.scoring": ("score",),
    "wikirescore.api.settings": ("Scoring",),
    "wikirescore.api.weighing": ("tune",),
    "wikirescore.experiment.running": ("run",),
    "wikirescore.report.single": ("write_html",),
}
__all__ = sorted(name for names in _MODULES.values() for name in names)

# Not yet an error: a program that never needs the hidden package still works.
if _SHADOWING := shadowing_message():
    warnings.warn(_SHADOWING, stacklevel=2)


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return _load(module, name)
    raise AttributeError(f"module 'wikirescore' has no attribute {name!r}")


def _load(module: str, name: str) -> Any:
    if not _SHADOWING:
        return getattr(import_module(module), name)
    # The AttributeError comes when the script itself has the name, and so is run a second time.
    with explained(_SHADOWING, ImportError, AttributeError):
        value = getattr(import_module(module), name)
    if isinstance(value, FunctionType):  # it may import more when it is called
        return explained(_SHADOWING, ImportError)(value)
    return value


def __dir__() -> list[str]:
    return __all__
