"""Prefix-tree scoring with the fused kernel against padded cuDNN in half precision.

Needs only torch, triton, numba, numpy and pyarrow: PYTHONPATH=src python -m benchmarks.gpu.
The model has the paper's sizes and random weights; speed does not depend on their values.
"""

import copy
from types import SimpleNamespace

import numpy as np
import torch

from benchmarks.common import parser, show, timed
from benchmarks.lists import branching_list
from benchmarks.padded import Padded
from lm.network import Network
from lm.scoring.gpu import TorchBackend
from lm.scoring.walk import TreeWalker

WORDS = 10_000
ARCHITECTURE = SimpleNamespace(
    **dict.fromkeys(["inputs", "outputs", "factors"], ("word",)),
    layers=(100, 200),
    reverse=False,
    topic=None,
    embedding_size=lambda factor: 100,
    topic_size=lambda layer: 0,
)


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--device", default="cuda", type=torch.device)
    arguments.add_argument("--sentences", default=10_000, type=int, help="of 100 hypotheses each")
    options = arguments.parse_args()
    on_gpu = options.device.type == "cuda"
    torch.manual_seed(0)
    network = Network(ARCHITECTURE, SimpleNamespace(size=lambda factor: WORDS + 2)).eval()
    with torch.no_grad():  # as large as trained weights, so that the agreement means something
        for weight in network.parameters():
            weight.normal_(std=0.15)
    arrays = {name: value.numpy().copy() for name, value in network.state_dict().items()}
    model = SimpleNamespace(arrays=arrays, settings=SimpleNamespace(architecture=ARCHITECTURE))
    tokens, classes = (
        branching_list(range(WORDS), options.sentences),
        {"word": np.arange(WORDS) + 2},
    )

    walker = TreeWalker(model, TorchBackend(options.device, fused=on_gpu))
    walker.log_probabilities(tokens, classes)
    ours, scores = timed(lambda: walker.log_probabilities(tokens, classes))
    baseline = copy.deepcopy(network).to(options.device, torch.float16 if on_gpu else torch.float32)
    padded = Padded(baseline, tokens, classes)
    size = padded.best_size([256, 1024, 4096, 8192] if on_gpu else [16], 2_000_000)
    theirs = padded.seconds(size, len(tokens.ids))
    error = Padded(network, tokens, classes).largest_error(scores, 20_000)
    show(
        f"padded {theirs:.2f} s (batch {size})",
        f"tree {ours:.2f} s",
        f"{theirs / ours:.1f}x",
        f"within {error:.4f} nats of float32",
    )


if __name__ == "__main__":
    main()
