"""Predicting the tails of held-out triples, for heads that training saw and for others."""

import atexit
import os
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import torch
from torch import Tensor

from kgnmt.decoding.beam import beam_search
from kgnmt.decoding.translator import Translator
from kgnmt.graph.triples import Graph
from kgnmt.network.routes import TRANSLATION
from kgnmt.settings import Recipe, Search, System
from kgnmt.text.side import END, UNKNOWN
from kgnmt.training.dataset import Dataset, Pairs, hold_out
from kgnmt.training.train import train
from rescoring.arrays import Ints
from rescoring.errors import InputError, check_choice, import_extra
from rescoring.text.result_tables import ResultTable
from rescoring.text.tokens import Tokens

TRANSLATIONAL = {"transe": "TransE", "transh": "TransH"}
METHODS = (*TRANSLATIONAL, "transformer", "multitask")
DEPTHS, BEAM = (10, 20), 40
MISSED = 1 << 30


class Hits(msgspec.Struct, frozen=True):
    """In per cent, at each of DEPTHS."""

    side: str
    method: str
    seen: list[float]
    unseen: list[float] | None  # a method with a vector per entity cannot answer these
    questions: tuple[int, int]


def _import_pykeen() -> None:
    """PyKEEN makes folders in the home as it loads, so without a home it gets a temporary one."""
    home = os.path.expanduser("~")
    if "PYSTOW_HOME" not in os.environ and not (os.path.isdir(home) and os.access(home, os.W_OK)):
        os.environ["PYSTOW_HOME"] = folder = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    import_extra("pykeen")


def measure_reasoning(
    material: Dataset, out: Path, recipe: Recipe, methods: Sequence[str], count: int, device: str
) -> list[Hits]:
    """Both Transformers see each triple equally often."""
    for method in methods:
        check_choice("method", method, METHODS)
        if method in TRANSLATIONAL:
            _import_pykeen()
    splits = {side: split(graph, count) for side, graph in material.graphs.items()}
    material = replace(material, graphs={side: parts[0] for side, parts in splits.items()})
    recipe, results = recipe.for_text(len(material.training.target.ids)), []
    for side, (kept, *asked) in splits.items():
        for method in methods:
            if method in TRANSLATIONAL:
                from kgnmt.measures.translational import tail_ranks

                ranks = [tail_ranks(TRANSLATIONAL[method], kept, asked[0], recipe, device)]
            elif method == "multitask":
                train(material, out / method, System.named(method), recipe, device)
                ranks = [_ranks(Translator(out / method, device), side, part) for part in asked]
            else:
                folder = out / f"{method}-{side}"
                _train_alone(kept, folder, recipe, len(material.training), device)
                ranks = [_ranks(Translator(folder, device), TRANSLATION, part) for part in asked]
            seen, *unseen = ([100 * float((r < depth).mean()) for depth in DEPTHS] for r in ranks)
            counts = len(asked[0].triples), len(asked[1].triples)
            results.append(Hits(side, method, seen, unseen[0] if unseen else None, counts))
    return results


def split(graph: Graph, count: int) -> tuple[Graph, Graph, Graph]:
    """The triples to train on, some whose heads are among those, and some whose heads are not."""
    rng, triples = np.random.default_rng(0), graph.triples
    count = min(count, len(triples) // 20)
    uses = np.bincount(triples[:, [0, 2]].ravel())
    # Hiding an entity hides all its triples, so the much-used ones stay.
    heads = rng.permutation(np.unique(triples[:, 0]))
    heads = heads[uses[heads] <= np.median(uses[heads])]
    hidden = heads[: np.searchsorted(np.cumsum(np.bincount(triples[:, 0])[heads]), count) + 1]
    is_hidden = np.isin(triples[:, [0, 2]], hidden)
    rest = rng.permutation(triples[~is_hidden.any(1)])
    kept, seen, unseen = rest[count:], rest[:count], triples[is_hidden[:, 0]][:count]
    answerable = np.isin(seen[:, [0, 2]], kept[:, [0, 2]]).all(1) & np.isin(seen[:, 1], kept[:, 1])
    if count < 1 or not answerable.any():
        raise InputError("too few triples to hold some out; give a larger graph or more questions")
    kept = np.vstack([kept, seen[~answerable]])
    return (
        replace(graph, triples=kept),
        replace(graph, triples=seen[answerable]),
        replace(graph, triples=unseen),
    )


def _train_alone(graph: Graph, out: Path, recipe: Recipe, pairs: int, device: str) -> None:
    passes = (recipe.training.epochs or 1) * recipe.graph_share * pairs / len(graph.triples)
    training = msgspec.structs.replace(recipe.training, epochs=max(1, round(passes)))
    material = Dataset(*hold_out(Pairs.of(*graph.questions())))
    train(material, out, System(), msgspec.structs.replace(recipe, training=training), device)


def _ranks(translator: Translator, route: str, graph: Graph) -> Ints:
    """Search may write only an entity's label, so it ranks all entities without scoring each."""
    model, step = translator.model, -1 if translator.reverse else 1
    reads = model.target if route == "target" else model.source
    writes = model.source if route == "source" else model.target
    encoded = writes.encode(Tokens.from_lines(labels[0] for labels in graph.labels))
    spellings = [ids.tolist()[::step] for ids in np.split(encoded.ids, encoded.offsets[1:-1])]
    following: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for units in spellings:
        for length, unit in enumerate([*units, END] if UNKNOWN not in units else []):
            following[tuple(units[:length])].add(unit)
    choices = {prefix: np.array(list(units)) for prefix, units in following.items()}

    def allowed(paths: Ints) -> Tensor:
        mask = np.zeros((len(paths), len(writes)), bool)
        for row, path in enumerate(paths.tolist()):
            mask[row, choices.get(tuple(path), [])] = True
        return torch.from_numpy(mask)

    found = beam_search(
        translator.ready(len(graph.triples) * BEAM * encoded.lengths.mean(), route),
        reads.encode(Tokens.from_lines(graph.questions()[0])),
        Search(beam=BEAM, length_penalty=0),
        allowed=allowed,
        most_units=int(encoded.lengths.max()),
    )
    return np.array(
        [
            next((rank for rank, one in enumerate(each) if one.units == spellings[tail]), MISSED)
            for each, tail in zip(found, graph.triples[:, 2], strict=True)
        ]
    )


def hits_table(results: list[Hits]) -> ResultTable:
    def cells(hits: list[float] | None) -> list[str]:
        return [f"{share:.1f}" for share in hits] if hits else ["-"] * len(DEPTHS)

    counts = {hits.side: hits.questions for hits in results}
    return ResultTable(
        "Tails predicted, in per cent",
        [
            "method",
            "graph",
            *(f"{kind} head, Hits@{n}" for kind in ("seen", "unseen") for n in DEPTHS),
        ],
        [[hits.method, hits.side, *cells(hits.seen), *cells(hits.unseen)] for hits in results],
        " ".join(f"The {side} graph has {a} and {b} questions." for side, (a, b) in counts.items()),
    )
