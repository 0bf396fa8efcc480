"""Comparing methods of link prediction, for heads that training saw and for others."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from kgnmt.decoding.translator import Translator
from kgnmt.graph.triples import Graph
from kgnmt.measures.link_prediction import GraphSplit, rank_tails_by_decoding, split_graph
from kgnmt.network.routes import TRANSLATION
from kgnmt.settings import Recipe, System
from kgnmt.training.dataset import Dataset, Pairs, split_off_validation
from kgnmt.training.train import train
from rescoring.arrays import Ints
from rescoring.errors import check_choice, import_extra
from rescoring.text.result_tables import ResultTable

PYKEEN_MODELS = {"transe": "TransE", "transh": "TransH"}
METHODS = (*PYKEEN_MODELS, "transformer", "multitask")
HITS_AT = (10, 20)


class Hits(msgspec.Struct, frozen=True):
    """One method's Hits@10 and Hits@20 on one graph, in per cent.

    Attributes:
        side: The side whose graph was tested.
        method: The method's name.
        seen: The two figures for test triples whose head occurs in training.
        unseen: The same for heads that do not. None for a method with an embedding per entity,
            which cannot answer these.
        questions: The numbers of test triples with seen heads and with unseen heads.
    """

    side: str
    method: str
    seen: list[float]
    unseen: list[float] | None
    questions: tuple[int, int]


def measure_reasoning(
    dataset: Dataset, out: Path, recipe: Recipe, methods: Sequence[str], count: int, device: str
) -> list[Hits]:
    """Hold triples out of each graph, train on the rest, and predict the held-out tails.

    Args:
        dataset: The parallel text and the graphs.
        out: The folder for the trained Transformers.
        recipe: Their size and training settings. Both kinds see each triple equally often.
        methods: Some of METHODS.
        count: The most test triples with seen heads, and the most with unseen heads.
        device: A torch device, or "auto".

    Returns:
        The result of each method on each graph.
    """
    for method in methods:
        check_choice("method", method, METHODS)
        if method in PYKEEN_MODELS:
            _import_pykeen()
    splits = {side: split_graph(graph, count) for side, graph in dataset.graphs.items()}
    dataset = replace(dataset, graphs={side: split.training for side, split in splits.items()})
    recipe = recipe.for_text(len(dataset.training.target.ids))

    results = []
    for side, split in splits.items():
        for method in methods:
            if method in PYKEEN_MODELS:
                seen, unseen = _test_pykeen_model(PYKEEN_MODELS[method], split, recipe, device)
            elif method == "multitask":
                folder = out / method
                train(dataset, folder, System.named(method), recipe, device)
                seen, unseen = _test_decoder(Translator(folder, device), side, split)
            else:
                folder = out / f"{method}-{side}"
                _train_on_graph_only(split.training, folder, recipe, len(dataset.training), device)
                seen, unseen = _test_decoder(Translator(folder, device), TRANSLATION, split)
            test_sizes = (len(split.seen.triples), len(split.unseen.triples))
            results.append(Hits(side, method, seen, unseen, questions=test_sizes))
    return results


def hits_table(results: list[Hits]) -> ResultTable:
    """Return a table with a row for each of the results of `measure_reasoning`."""
    header = ["method", "graph"]
    for head_kind in ("seen", "unseen"):
        header += [f"{head_kind} head, Hits@{k}" for k in HITS_AT]
    rows = [
        [result.method, result.side, *_format_hits(result.seen), *_format_hits(result.unseen)]
        for result in results
    ]
    test_sizes = {result.side: result.questions for result in results}
    note = " ".join(
        f"The {side} graph has {seen_count} and {unseen_count} questions."
        for side, (seen_count, unseen_count) in test_sizes.items()
    )
    return ResultTable("Tails predicted, in per cent", header, rows, note)


def _format_hits(percentages: list[float] | None) -> list[str]:
    if not percentages:
        return ["-" for _ in HITS_AT]
    return [f"{percentage:.1f}" for percentage in percentages]


def _hits_at_k(ranks: Ints) -> list[float]:
    return [100 * float((ranks < k).mean()) for k in HITS_AT]


def _import_pykeen() -> None:
    """PyKEEN makes folders in the home as it loads, so without a home it gets a temporary one."""
    home = os.path.expanduser("~")
    has_writable_home = os.path.isdir(home) and os.access(home, os.W_OK)
    if "PYSTOW_HOME" not in os.environ and not has_writable_home:
        folder = tempfile.mkdtemp()
        os.environ["PYSTOW_HOME"] = folder
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    import_extra("pykeen")


def _test_pykeen_model(
    model_name: str, split: GraphSplit, recipe: Recipe, device: str
) -> tuple[list[float], list[float] | None]:
    """Train TransE or TransH. Returns its hits for seen heads, and None for unseen ones."""
    from kgnmt.measures.translational import train_and_rank_tails

    ranks = train_and_rank_tails(model_name, split, recipe.training.seed, device)
    return _hits_at_k(ranks), None


def _test_decoder(
    translator: Translator, task: str, split: GraphSplit
) -> tuple[list[float], list[float]]:
    """Return a trained system's hits for seen heads and for unseen ones."""
    seen_ranks = rank_tails_by_decoding(translator, task, split.seen)
    unseen_ranks = rank_tails_by_decoding(translator, task, split.unseen)
    return _hits_at_k(seen_ranks), _hits_at_k(unseen_ranks)


def _train_on_graph_only(
    graph: Graph, out: Path, recipe: Recipe, pair_count: int, device: str
) -> None:
    """Train a Transformer on as many triples as a multi-task one sees beside `pair_count` pairs."""
    triples_seen = (recipe.training.epochs or 1) * recipe.graph_share * pair_count
    epochs = max(1, round(triples_seen / len(graph.triples)))
    recipe = msgspec.structs.replace(
        recipe, training=msgspec.structs.replace(recipe.training, epochs=epochs)
    )
    training, validation = split_off_validation(Pairs.from_lines(*graph.triples_as_text()))
    train(Dataset(training, validation), out, System(), recipe, device)
