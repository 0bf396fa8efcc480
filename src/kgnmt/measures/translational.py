"""TransE and TransH, from PyKEEN."""

import gc

import numpy as np
import torch
from pykeen.losses import MarginRankingLoss
from pykeen.models import model_resolver
from pykeen.training import SLCWATrainingLoop
from pykeen.triples import CoreTriplesFactory

from kgnmt.graph.triples import Graph
from kgnmt.settings import Recipe
from rescoring.arrays import Ints
from rescoring.runtime.devices import torch_device

SIZE, EPOCHS, BATCH, LEARNING_RATE = 64, 30, 2048, 0.01


def tail_ranks(name: str, kept: Graph, asked: Graph, recipe: Recipe, device: str) -> Ints:
    """From 0, among the distinct labels of all entities, as a Transformer ranks them."""
    triples = CoreTriplesFactory.create(
        torch.as_tensor(kept.triples).long(), len(kept.names), len(kept.relations)
    )
    model = model_resolver.make(
        name,
        triples_factory=triples,
        embedding_dim=SIZE,
        loss=MarginRankingLoss(),
        random_seed=recipe.training.seed % (1 << 32),
    ).to(torch_device(device))
    optimiser = torch.optim.Adam(model.get_grad_params(), LEARNING_RATE, fused=True)
    loop = SLCWATrainingLoop(
        model=model,
        triples_factory=triples,
        optimizer=optimiser,
        automatic_memory_optimization=False,
    )
    batch = min(BATCH, max(16, len(kept.triples) // 50))
    gc.freeze()  # PyKEEN collects garbage in every epoch, which takes longer than a small one
    try:
        loop.train(triples, EPOCHS, batch, use_tqdm=False, pin_memory=False)
    finally:
        gc.unfreeze()
    labels, ranks = np.unique([own[0] for own in kept.labels], return_inverse=True)[1], []
    with torch.inference_mode():
        for head, relation, tail in asked.triples.tolist():
            scores = model.predict_t(torch.tensor([[head, relation]]))[0].cpu().numpy()
            ranks.append(len(np.unique(labels[scores > scores[labels == labels[tail]].max()])))
    return np.array(ranks)
