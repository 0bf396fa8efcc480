"""Choosing the Triton kernels where they run and agree with plain torch, and else plain torch."""

import numpy as np
import torch

from lm.model import Model
from lm.scoring.gpu.torch_backend import TorchBackend
from lm.scoring.walk import SentenceTopics, TreeWalker
from rescoring.arrays import Floats, offsets_from_lengths
from rescoring.runtime.progress import log
from rescoring.text.tokens import Tokens

TOLERANCE = 0.05  # nats a sentence
PROBE_SENTENCES = 150  # more than one tile of rows
PROBE_WORDS = 50
PROBE_TOPICS = 3


def gpu_walker(model: Model, device: torch.device, normalise: bool) -> TreeWalker:
    """Return the quickest walker that scores `model` correctly on `device`.

    The Triton kernels are compiled and compared with plain torch on random sentences. If they fail
    or disagree, it warns and uses plain torch. `normalise` is passed on to `TreeWalker`.
    """
    torch_walker = TreeWalker(model, TorchBackend(device), normalise)
    expected = _score_probe(torch_walker, model)
    try:
        from lm.scoring.gpu.triton_backend import TritonBackend

        backend = TritonBackend(device, _shared_memory_bytes(device))
        triton_walker = TreeWalker(model, backend, normalise)
        max_error = np.abs(_score_probe(triton_walker, model) - expected).max()
    except Exception as failure:  # Triton, its C compiler and ptxas each raise their own kinds
        reason = f"{type(failure).__name__}: {str(failure).strip()}".splitlines()[0]
    else:
        if max_error <= TOLERANCE:
            return triton_walker
        reason = f"they are off by {max_error:.2g} nats with this model"
    log.warning(f"scoring with plain torch, which is slower than the Triton kernels ({reason})")
    return torch_walker


def _shared_memory_bytes(device: torch.device) -> int:
    """Return the shared memory that one block can have, or raise if the card is too old."""
    properties = torch.cuda.get_device_properties(device)
    if properties.major < 8:
        raise RuntimeError("they need compute capability 8")
    return properties.shared_memory_per_block_optin  # type: ignore[attr-defined,unused-ignore]


def _score_probe(walker: TreeWalker, model: Model) -> Floats:
    """Score a fixed set of short random sentences, through every input that the model has."""
    rng = np.random.default_rng(0)
    offsets = offsets_from_lengths(rng.integers(4, size=PROBE_SENTENCES))
    word_ids = rng.integers(PROBE_WORDS, size=offsets[-1], dtype=np.int32)
    classes = {
        factor: rng.integers(1, model.lexicon.size(factor), PROBE_WORDS)
        for factor in model.settings.architecture.factors
    }
    topics = None
    if model.settings.index:
        dimensions = model.settings.index.dimensions
        vectors = rng.normal(0, dimensions**-0.5, (PROBE_TOPICS, dimensions)).astype(np.float32)
        topic_ids = np.arange(PROBE_SENTENCES) % PROBE_TOPICS
        topics = SentenceTopics(topic_ids, lambda ids: vectors[ids])
    return walker.log_probabilities(Tokens([], word_ids, offsets), classes, topics)
