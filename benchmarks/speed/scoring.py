"""Prefix-tree scoring on the CPU against padded PyTorch, with the same model."""

import tempfile
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from benchmarks.support.common import parser, seconds_and_memory, show, timed, wikirescore
from benchmarks.support.lists import branching_list, join_halves, write_list
from benchmarks.support.padded import Padded
from lm.model import Model
from lm.network import Network
from lm.scoring.cpu import CpuBackend
from lm.scoring.walk import TreeWalker
from rescoring.runtime.devices import torch_device
from rescoring.scorers.prefix_tree import PrefixTree
from wikirescore import read_nbest


def measure(path, model_path, skip):
    table, model = read_nbest(path), Model.load(model_path)
    tokens = model.lexicon.tokens_of(table)
    classes = model.lexicon.encode(tokens.words)
    padded = Padded(Network.from_model(model).to(torch_device("cpu")), tokens, classes, not skip)
    more = 10 if skip else 1  # words to time the baseline on
    size = padded.best_size(
        [32, 128, 512, 2048] if skip else [4, 8, 16, 32, 64, 128], 20_000 * more
    )
    walker, exact = TreeWalker(model, CpuBackend(), not skip), TreeWalker(model, CpuBackend())
    sample = tokens.take(np.arange(table.offsets[min(200, table.sentence_count)]))
    walker.log_probabilities(tokens.take(np.arange(100)), classes)
    before = padded.seconds(size, 80_000 * more)
    ours, scores = timed(lambda: walker.log_probabilities(tokens, classes))
    theirs = (before + padded.seconds(size, 80_000 * more)) / 2
    if skip:
        pairs = np.split(
            np.column_stack(
                [exact.log_probabilities(sample, classes).sum(1), scores[: len(sample)].sum(1)]
            ),
            table.offsets[1:200],
        )
        correlations = [
            spearmanr(pair).statistic for pair in pairs if len(np.unique(pair[:, 0])) > 2
        ]
        agreement = f"rank correlation {np.mean(correlations):.3f}"
    else:
        agreement = f"within {padded.largest_error(scores, 40_000):.5f} nats"
    options = ["--no-cache", "--device", "cpu", "--out", "/dev/null", *["--skip-normaliser"] * skip]
    whole, memory = seconds_and_memory(*wikirescore("score", path, "--model", model_path, *options))
    edges = len(
        PrefixTree.build(sample.ids + 1, sample.offsets, np.zeros(len(sample), np.int64)).parents
    )
    show(
        f"{len(table):,} hypotheses, shared {(len(sample.ids) + len(sample)) / edges:.1f} to 1",
        f"padded {theirs:.0f} s (batch {size})",
        f"tree {ours:.1f} s",
        f"{theirs / ours:.1f}x",
        agreement,
        f"command {whole:.1f} s, {memory:.1f} GB",
    )


def main():
    arguments = parser(__doc__)
    arguments.add_argument("list", help="a folder of the data, or 'million' for a simulated list")
    arguments.add_argument("model")
    arguments.add_argument("--skip-normaliser", action="store_true")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.list == "million":
            path = Path(folder, "million.nbest")
            write_list(
                path, branching_list(Model.load(options.model).lexicon.rules.classes["word"])
            )
        else:
            path = join_halves(options.data / options.list, Path(folder))[0]
        measure(path, options.model, options.skip_normaliser)


if __name__ == "__main__":
    main()
