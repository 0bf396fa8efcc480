"""Link prediction: holding triples out of a graph, and ranking their tails with a decoder."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgnmt.decoding.beam import BeamHypothesis, PrefixConstraint, beam_search
from kgnmt.decoding.translator import Translator
from kgnmt.graph.triples import Graph
from kgnmt.settings import Search
from kgnmt.text.side import END, UNKNOWN
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.text.tokens import Tokens

BEAM_SIZE = 40
UNRANKED = 1 << 30  # the rank of a tail that is not in the beam


class GraphSplit(NamedTuple):
    """A graph's triples in three parts. Each part keeps all the entities and relations.

    Attributes:
        training: The triples to train on.
        seen: Test triples whose head, relation and tail all occur in training.
        unseen: Test triples whose head does not occur in training.
    """

    training: Graph
    seen: Graph
    unseen: Graph


def split_graph(graph: Graph, test_size: int) -> GraphSplit:
    """Split `graph` at random, the same way each time, and return the parts.

    Each test part has at most `test_size` triples, and at most a twentieth of the graph.
    """
    rng = np.random.default_rng(0)
    triples = graph.triples
    test_size = min(test_size, len(triples) // 20)
    hidden_entities = _choose_hidden_heads(triples, test_size, rng)
    is_hidden = np.isin(triples[:, [0, 2]], hidden_entities)  # (triples, 2): head and tail
    unseen = triples[is_hidden[:, 0]][:test_size]

    visible = rng.permutation(triples[~is_hidden.any(1)])
    seen = visible[:test_size]
    training = visible[test_size:]
    has_known_entities = np.isin(seen[:, [0, 2]], training[:, [0, 2]]).all(1)
    has_known_relation = np.isin(seen[:, 1], training[:, 1])
    is_answerable = has_known_entities & has_known_relation
    if test_size < 1 or not is_answerable.any():
        raise InputError("too few triples to hold some out; give a larger graph or more questions")
    return GraphSplit(
        training=replace(graph, triples=np.vstack([training, seen[~is_answerable]])),
        seen=replace(graph, triples=seen[is_answerable]),
        unseen=replace(graph, triples=unseen),
    )


def _choose_hidden_heads(triples: Ints, triple_count: int, rng: np.random.Generator) -> Ints:
    """Choose just enough entities to be the heads of `triple_count` triples."""
    degrees = np.bincount(triples[:, [0, 2]].ravel())
    heads = rng.permutation(np.unique(triples[:, 0]))
    # Hiding an entity hides all its triples, so those of high degree stay.
    heads = heads[degrees[heads] <= np.median(degrees[heads])]
    out_degrees = np.bincount(triples[:, 0])[heads]
    head_count = np.searchsorted(np.cumsum(out_degrees), triple_count) + 1
    return heads[:head_count]


def rank_tails_by_decoding(translator: Translator, task: str, test: Graph) -> Ints:
    """Rank the true tail of each test triple, given its head and relation.

    Beam search may generate only an entity's label, so it ranks all entities without scoring each.

    Args:
        translator: A system that was trained to predict tails.
        task: The task of its network that does so: a side, or TRANSLATION.
        test: The test triples.

    Returns:
        Each tail's rank from 0, or UNRANKED.
    """
    model = translator.model
    input_tokeniser = model.target if task == "target" else model.source
    output_tokeniser = model.source if task == "source" else model.target
    labels = output_tokeniser.encode(Tokens.from_lines(test.preferred_labels()))
    label_units = [ids.tolist() for ids in np.split(labels.ids, labels.offsets[1:-1])]
    if translator.reverse:
        label_units = [units[::-1] for units in label_units]
    queries, _ = test.triples_as_text()
    decoder_steps = len(test.triples) * BEAM_SIZE * labels.lengths.mean()
    beams = beam_search(
        translator.prepare_inference(decoder_steps, task),
        input_tokeniser.encode(Tokens.from_lines(queries)),
        Search(beam=BEAM_SIZE, length_penalty=0),
        constraint=_label_constraint(label_units, vocabulary_size=len(output_tokeniser)),
        max_length=int(labels.lengths.max()),
    )
    tails = test.triples[:, 2]
    ranks = [_rank_in(beam, label_units[tail]) for beam, tail in zip(beams, tails, strict=True)]
    return np.array(ranks)


def _label_constraint(label_units: list[list[int]], vocabulary_size: int) -> PrefixConstraint:
    """Allow only these labels, except those that have an OOV unit."""
    continuations: dict[tuple[int, ...], set[int]] = defaultdict(set)
    for units in label_units:
        if UNKNOWN in units:
            continue
        for length, unit in enumerate([*units, END]):
            continuations[tuple(units[:length])].add(unit)
    next_units = {prefix: np.array(list(units)) for prefix, units in continuations.items()}

    def allowed_units(prefixes: Ints) -> Tensor:
        is_allowed = np.zeros((len(prefixes), vocabulary_size), bool)
        for row, prefix in enumerate(prefixes.tolist()):
            is_allowed[row, next_units.get(tuple(prefix), [])] = True
        return torch.from_numpy(is_allowed)

    return allowed_units


def _rank_in(beam: list[BeamHypothesis], units: list[int]) -> int:
    for rank, hypothesis in enumerate(beam):
        if hypothesis.units == units:
            return rank
    return UNRANKED
