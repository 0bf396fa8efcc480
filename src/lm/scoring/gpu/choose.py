"""The fused kernels where they run and agree with plain torch; otherwise plain torch."""

import numpy as np
import torch

from lm.model import Model
from lm.scoring.gpu.plain import TorchBackend
from lm.scoring.walk import Topics, TreeWalker
from rescoring.arrays import offsets_from_lengths
from rescoring.runtime.progress import log
from rescoring.text.tokens import Tokens

TOLERANCE = 0.05  # nats a sentence
TRIAL_SENTENCES = 150  # more than one tile of rows
TRIAL_WORDS = 50


def gpu_walker(model: Model, device: torch.device, normalise: bool) -> TreeWalker:
    """A walker for this model on this device. The check also compiles the kernels."""
    plain = TreeWalker(model, TorchBackend(device), normalise)
    expected = _trial_scores(plain, model)
    try:
        from lm.scoring.gpu.fused import FusedBackend

        fused = TreeWalker(model, FusedBackend(device, _shared_bytes(device)), normalise)
        error = np.abs(_trial_scores(fused, model) - expected).max()
    except Exception as failure:  # Triton, its C compiler and ptxas each raise their own kinds
        reason = f"{type(failure).__name__}: {str(failure).strip()}".splitlines()[0]
    else:
        if error <= TOLERANCE:
            return fused
        reason = f"they are off by {error:.2g} nats with this model"
    log.warning(f"scoring with plain torch, which is slower than the Triton kernels ({reason})")
    return plain


def _shared_bytes(device: torch.device) -> int:
    properties = torch.cuda.get_device_properties(device)
    if properties.major < 8:
        raise RuntimeError("they need compute capability 8")
    return properties.shared_memory_per_block_optin  # type: ignore[attr-defined,unused-ignore]


def _trial_scores(walker: TreeWalker, model: Model) -> np.ndarray:
    """Of short random sentences, through every input that the model has."""
    rng = np.random.default_rng(0)
    offsets = offsets_from_lengths(rng.integers(4, size=TRIAL_SENTENCES))
    tokens = Tokens([], rng.integers(TRIAL_WORDS, size=offsets[-1], dtype=np.int32), offsets)
    classes = {
        factor: rng.integers(1, model.lexicon.size(factor), TRIAL_WORDS)
        for factor in model.settings.architecture.factors
    }
    topics = None
    if index := model.settings.index:
        vectors = rng.normal(0, index.dimensions**-0.5, (3, index.dimensions)).astype(np.float32)
        topics = Topics(np.arange(TRIAL_SENTENCES) % 3, vectors.__getitem__)
    return walker.log_probabilities(tokens, classes, topics)
