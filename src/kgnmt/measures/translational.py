"""The translational embedding models TransE and TransH, from PyKEEN, as baselines."""

import gc
from typing import Any

import numpy as np
import torch
from pykeen.losses import MarginRankingLoss
from pykeen.models import model_resolver
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from kgnmt.graph.triples import Graph
from kgnmt.measures.link_prediction import GraphSplit
from rescoring.arrays import Ints
from rescoring.runtime.devices import torch_device

EMBEDDING_SIZE = 64
EPOCHS = 30
MAX_BATCH_SIZE = 2048
LEARNING_RATE = 0.01


def train_and_rank_tails(model_name: str, split: GraphSplit, seed: int, device: str) -> Ints:
    """Train a model, and rank the true tail of each test triple whose head it has seen.

    Args:
        model_name: PyKEEN's name for the model.
        split: The training and test triples.
        seed: Seeds the training.
        device: A torch device, or "auto".

    Returns:
        Each tail's rank from 0, among the distinct labels of all entities, as a decoder ranks them.
    """
    model = _train_model(model_name, split.training, seed, device)
    _, label_ids = np.unique(split.training.preferred_labels(), return_inverse=True)
    ranks = []
    with torch.inference_mode():
        for head, relation, tail in split.seen.triples.tolist():
            scores = model.predict_t(torch.tensor([[head, relation]]))[0].cpu().numpy()
            true_label_score = scores[label_ids == label_ids[tail]].max()
            better_labels = np.unique(label_ids[scores > true_label_score])
            ranks.append(len(better_labels))
    return np.array(ranks)


def _train_model(model_name: str, graph: Graph, seed: int, device: str) -> Any:
    triples = CoreTriplesFactory.create(
        torch.as_tensor(graph.triples).long(), len(graph.names), len(graph.relations)
    )
    model = model_resolver.make(
        model_name,
        triples_factory=triples,
        embedding_dim=EMBEDDING_SIZE,
        loss=MarginRankingLoss(),
        random_seed=seed % (1 << 32),
    ).to(torch_device(device))
    optimiser = torch.optim.Adam(model.get_grad_params(), LEARNING_RATE, fused=True)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=optimiser,
        automatic_memory_optimization=False,
    )
    batch_size = min(MAX_BATCH_SIZE, max(16, len(graph.triples) // 50))
    gc.freeze()  # PyKEEN collects garbage in every epoch, which takes longer than a small one
    try:
        loop.train(triples, EPOCHS, batch_size, use_tqdm=False, pin_memory=False)
    finally:
        gc.unfreeze()
    return model
