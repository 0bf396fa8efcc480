"""What each kind of knowledge does to a side: its units, its first vectors and its facts."""

from dataclasses import dataclass, field

import numpy as np
from msgspec.structs import replace

from kgnmt.graph import vectors
from kgnmt.graph.linker import Matcher, common_words
from kgnmt.graph.triples import Graph
from kgnmt.settings import Recipe, System
from kgnmt.text.side import Side, Spelling
from kgnmt.text.vocabulary import learn_units
from kgnmt.text.words import SPACE, bare
from kgnmt.training.dataset import Dataset, Pairs
from rescoring.arrays import Floats
from rescoring.text.conventions import Conventions, is_cased, is_tokenised
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class Prepared:
    side: Side
    first_vectors: dict[int, Floats] = field(default_factory=dict)  # semkge and mono, by unit
    entity_vectors: Floats | None = None  # el-kge
    questions: Pairs | None = None  # multitask: from head and relation to tail
    constrained: Graph | None = None  # rc: the triples whose two entities the text holds


def prepare(name: str, material: Dataset, system: System, recipe: Recipe) -> Prepared:
    text, size, seed = material.training.side(name), recipe.size, recipe.training.seed
    applies = name in material.sides_for(system)
    knowledge = system.knowledge if applies else None
    graph = material.graphs[name] if applies and system.needs_graph else None
    if graph and system.control:
        graph = graph.scrambled(seed)
    side = _unlearnt(name, text, system, recipe, graph, material)

    if knowledge == "mono" and name in material.vectors:
        found = vectors.read_vectors(material.vectors[name], size.width, 4 * size.words)
        return _with_own_vectors(side, text, recipe, found, extends=name == "source")
    if graph and knowledge in ("multitask", "semkge"):
        return _with_graph_as_text(side, text, recipe, graph, knowledge, name == "source")
    side = learn_units(side, text, size)
    if knowledge == "mono":
        return Prepared(side, _learn_vectors(side, text, vectors.TEXT_WINDOW, recipe))
    if graph and knowledge == "el-kge":
        return Prepared(side, entity_vectors=vectors.entity_vectors(graph, size.width, seed))
    if graph and knowledge == "rc":
        spelling = side.spelling
        held = Matcher(graph.labels, spelling.lowercase).occurring(side.words(text))
        kept = np.isin(graph.triples[:, [0, 2]], list(held)).all(1)
        both = Graph(graph.names, graph.labels, graph.relations, graph.triples[kept])
        return Prepared(side, constrained=both)
    return Prepared(side)


def _unlearnt(
    name: str, text: Tokens, system: System, recipe: Recipe, graph: Graph | None, material: Dataset
) -> Side:
    spelling = Spelling(
        granularity=system.units, lowercase=False, tokenised=False, annotated=material.annotated
    )
    words = Side(spelling).words(text)
    spelling = replace(
        spelling,
        lowercase=recipe.lowercase or not is_cased(words),
        tokenised=is_tokenised(text),
        language=material.languages.get(name) or Conventions.of(words).language,
    )
    links = {"source": "input", "target": "output"}[name] if system.knowledge == "el-kge" else None
    if not (graph and (links or system.units == "entity")):
        return Side(spelling)
    common = common_words(Side(spelling).words(text))
    return Side(replace(spelling, links=links, common=common), graph=graph)


def _with_graph_as_text(
    side: Side, text: Tokens, recipe: Recipe, graph: Graph, knowledge: str, extends: bool
) -> Prepared:
    """Units are learnt on the text and the graph together, so that both are made of the same."""
    questions, answers = graph.questions()
    facts = Tokens.from_lines(map(" ".join, zip(questions, answers, strict=True)))
    if knowledge == "multitask":
        side = learn_units(side, Tokens.concatenate([text, facts]), recipe.size)
        return Prepared(side, questions=Pairs.of(questions, answers))
    others = [f"{label} ‖ label {labels[0]}" for labels in graph.labels for label in labels[1:]]
    facts = Tokens.concatenate([facts, Tokens.from_lines(others)])
    # A target word that no training sentence holds would never be written.
    side = learn_units(side, text, recipe.size, side.words(facts).words if extends else ())
    return Prepared(side, _learn_vectors(side, facts, vectors.WHOLE_LINE, recipe))


def _learn_vectors(side: Side, text: Tokens, window: int, recipe: Recipe) -> dict[int, Floats]:
    lines = [line.split() for line in side.marked(text).rewritten(side.split).lines()]
    subwords = side.spelling.granularity == "word"
    found = vectors.learn(lines, recipe.size.width, window, subwords, recipe.training.seed)
    return {side.numbers[unit]: vector for unit, vector in found.items() if unit in side.numbers}


def _with_own_vectors(
    side: Side, text: Tokens, recipe: Recipe, found: dict[str, Floats], extends: bool
) -> Prepared:
    if side.spelling.lowercase:  # the more frequent spelling comes first, and wins
        found = {word.lower(): found[word] for word in reversed(found)}
        found = dict(reversed(found.items()))
    side = learn_units(side, text, recipe.size, filter(str.isalnum, found) if extends else ())
    keys = ((n, (unit, bare(unit.removeprefix(SPACE)))) for unit, n in side.numbers.items())
    return Prepared(side, {n: found[key] for n, both in keys for key in both[::-1] if key in found})
