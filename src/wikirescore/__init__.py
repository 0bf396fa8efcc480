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
    from rescoring.errors import InputError as InputError
    from rescoring.formats.writing import write_nbest as write_nbest
    from rescoring.nbest.table import Table as Table
    from rescoring.neural.settings import Training as Training
    from rescoring.runtime.cluster import cluster as cluster
    from rescoring.runtime.threads import set_threads as set_threads
    from rescoring.scorers.protocol import Scorer as Scorer
    from rescoring.settings import Matching as Matching
    from rescoring.settings import Reading as Reading
    from rescoring.weights.weights import Weights as Weights
    from tuning.settings import Tuning as Tuning
    from wiki.index import Index as Index
    from wiki.settings import Labelling as Labelling
    from wiki.settings import Retrieval as Retrieval
    from wikirescore.api.build_wikicat import build_index as build_index
    from wikirescore.api.check import check as check
    from wikirescore.api.evaluate import evaluate as evaluate
    from wikirescore.api.export import export as export
    from wikirescore.api.label import label as label
    from wikirescore.api.perplexity import perplexity as perplexity
    from wikirescore.api.reranker import Reranker as Reranker
    from wikirescore.api.rescore import rescore as rescore
    from wikirescore.api.score import score as score
    from wikirescore.api.train_lm import train_lm as train_lm
    from wikirescore.api.train_ngram import train_ngram as train_ngram
    from wikirescore.api.tune import tune as tune
    from wikirescore.api.tune_decoder import tune_decoder as tune_decoder
    from wikirescore.experiment.run import run as run
    from wikirescore.inputs.lists import read_nbest as read_nbest
    from wikirescore.inputs.settings import Decoding as Decoding
    from wikirescore.inputs.settings import Scoring as Scoring
    from wikirescore.report.write_html import write_html as write_html

_MODULES = {
    "lm.settings": ("Architecture", "Factoring"),
    "rescoring.neural.settings": ("Training",),
    "rescoring.runtime.cluster": ("cluster",),
    "rescoring.errors": ("InputError",),
    "rescoring.formats.writing": ("write_nbest",),
    "rescoring.scorers.protocol": ("Scorer",),
    "rescoring.settings": ("Matching", "Reading"),
    "rescoring.nbest.table": ("Table",),
    "rescoring.runtime.threads": ("set_threads",),
    "rescoring.weights.weights": ("Weights",),
    "tuning.settings": ("Tuning",),
    "wiki.index": ("Index",),
    "wiki.settings": ("Labelling", "Retrieval"),
    "wikirescore.api.check": ("check",),
    "wikirescore.api.perplexity": ("perplexity",),
    "wikirescore.api.reranker": ("Reranker",),
    "wikirescore.api.tune_decoder": ("tune_decoder",),
    "wikirescore.api.rescore": ("rescore",),
    "wikirescore.api.evaluate": ("evaluate",),
    "wikirescore.api.export": ("export",),
    "wikirescore.api.label": ("label",),
    "wikirescore.inputs.lists": ("read_nbest",),
    "wikirescore.api.build_wikicat": ("build_index",),
    "wikirescore.api.train_lm": ("train_lm",),
    "wikirescore.api.train_ngram": ("train_ngram",),
    "wikirescore.api.score": ("score",),
    "wikirescore.inputs.settings": ("Decoding", "Scoring"),
    "wikirescore.api.tune": ("tune",),
    "wikirescore.experiment.run": ("run",),
    "wikirescore.report.write_html": ("write_html",),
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
