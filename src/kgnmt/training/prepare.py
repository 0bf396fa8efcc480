"""Preparing one side for training: its tokeniser, and what its kind of knowledge adds."""

from dataclasses import dataclass, field, replace

import msgspec
import numpy as np

from kgnmt.graph.embeddings import (
    TEXT_WINDOW,
    TRIPLE_WINDOW,
    learn_embeddings,
    learn_entity_embeddings,
    read_embeddings,
)
from kgnmt.graph.linker import LabelMatcher, common_words
from kgnmt.graph.triples import Graph
from kgnmt.settings import Recipe, System
from kgnmt.text.side import Side, TokeniserSettings
from kgnmt.text.vocabulary import learn_vocabulary
from kgnmt.text.words import SPACE, bare_word
from kgnmt.training.dataset import Dataset, Pairs
from rescoring.arrays import Floats
from rescoring.storage.files import AnyPath
from rescoring.text.conventions import Conventions, is_cased, is_tokenised
from rescoring.text.tokens import Tokens


@dataclass(frozen=True)
class Prepared:
    """What training needs for one side. All but the tokeniser depend on the kind of knowledge.

    Attributes:
        tokeniser: The tokeniser, with its vocabulary.
        initial_embeddings: For semkge and mono, the pretrained embeddings by unit id.
        entity_embeddings: For el-kge, the fixed embedding of each entity.
        reasoning_pairs: For multitask, each triple as text, from head and relation to tail.
        constraint_graph: For rc, the triples whose two entities the training text holds.
    """

    side: Side
    first_vectors: dict[int, Floats] = field(default_factory=dict)
    entity_vectors: Floats | None = None
    questions: Pairs | None = None
    constrained: Graph | None = None


def prepare(side: str, dataset: Dataset, system: System, recipe: Recipe) -> Prepared:
    """Learn a side's vocabulary, and any embeddings that the system starts from.

    Args:
        side: "source" or "target".
        dataset: The training text, the graphs and the embedding files.
        system: The units and the kind of knowledge.
        recipe: The sizes, the casing and the seed.

    Returns:
        The side's tokeniser and knowledge.
    """
    text = dataset.training.text_of(side)
    seed = recipe.training.seed
    uses_knowledge = side in dataset.sides_for(system)
    knowledge = system.knowledge if uses_knowledge else None
    graph = dataset.graphs[side] if uses_knowledge and system.needs_graph else None
    if graph and system.control:
        graph = graph.scrambled(seed)
    tokeniser = _configure_tokeniser(side, dataset, system, recipe, graph)
    # A target word that no training sentence holds would never be generated.
    extend_vocabulary = side == "source"

    if knowledge == "mono" and side in dataset.embedding_files:
        path = dataset.embedding_files[side]
        return _prepare_pretrained(tokeniser, text, recipe, path, extend_vocabulary)
    if graph and knowledge == "multitask":
        return _prepare_multitask(tokeniser, text, recipe, graph)
    if graph and knowledge == "semkge":
        return _prepare_semkge(tokeniser, text, recipe, graph, extend_vocabulary)

    tokeniser = learn_vocabulary(tokeniser, text, recipe.size)
    if knowledge == "mono":
        embeddings = _learn_unit_embeddings(tokeniser, text, TEXT_WINDOW, recipe)
        return Prepared(tokeniser, first_vectors=embeddings)
    if graph and knowledge == "el-kge":
        entity_vectors = learn_entity_embeddings(graph, recipe.size.width, seed)
        return Prepared(tokeniser, entity_vectors=entity_vectors)
    if graph and knowledge == "rc":
        return Prepared(tokeniser, constrained=_subgraph_in_text(graph, tokeniser, text))
    return Prepared(tokeniser)


def _configure_tokeniser(
    side: str, dataset: Dataset, system: System, recipe: Recipe, graph: Graph | None
) -> Side:
    """Return a tokeniser that follows the training text's conventions, without a vocabulary."""
    text = dataset.training.text_of(side)
    settings = TokeniserSettings(
        granularity=system.units, lowercase=False, tokenised=False, annotated=dataset.annotated
    )
    words = Side(settings).words(text)
    settings = msgspec.structs.replace(
        settings,
        lowercase=recipe.lowercase or not is_cased(words),
        tokenised=is_tokenised(text),
        language=dataset.languages.get(side) or Conventions.of(words).language,
    )
    links = None
    if system.knowledge == "el-kge":
        links = "input" if side == "source" else "output"
    needs_linker = links is not None or system.units == "entity"
    if not (graph and needs_linker):
        return Side(settings)
    common = common_words(Side(settings).words(text))
    return Side(msgspec.structs.replace(settings, links=links, common=common), graph=graph)


def _prepare_multitask(tokeniser: Side, text: Tokens, recipe: Recipe, graph: Graph) -> Prepared:
    """Learn the vocabulary on the text and the triples together, so that both share their units."""
    queries, answers = graph.triples_as_text()
    joint_text = Tokens.concatenate([text, _triple_sentences(queries, answers)])
    tokeniser = learn_vocabulary(tokeniser, joint_text, recipe.size)
    return Prepared(tokeniser, questions=Pairs.from_lines(queries, answers))


def _prepare_semkge(
    tokeniser: Side, text: Tokens, recipe: Recipe, graph: Graph, extend_vocabulary: bool
) -> Prepared:
    """Learn the units' embeddings from the triples and the alternative labels, written as text."""
    queries, answers = graph.triples_as_text()
    label_lines = []
    for preferred, *alternatives in graph.labels:
        label_lines += [f"{label} ‖ label {preferred}" for label in alternatives]
    graph_text = Tokens.concatenate(
        [_triple_sentences(queries, answers), Tokens.from_lines(label_lines)]
    )
    extra_words = tokeniser.words(graph_text).words if extend_vocabulary else ()
    tokeniser = learn_vocabulary(tokeniser, text, recipe.size, extra_words)
    embeddings = _learn_unit_embeddings(tokeniser, graph_text, TRIPLE_WINDOW, recipe)
    return Prepared(tokeniser, first_vectors=embeddings)


def _prepare_pretrained(
    tokeniser: Side, text: Tokens, recipe: Recipe, path: AnyPath, extend_vocabulary: bool
) -> Prepared:
    """Take the units' embeddings from the user's file."""
    by_word = read_embeddings(path, recipe.size.width, max_words=4 * recipe.size.words)
    if tokeniser.spelling.lowercase:  # the more frequent casing comes first, and wins
        by_word = {word.lower(): by_word[word] for word in reversed(by_word)}
        by_word = dict(reversed(by_word.items()))
    extra_words = filter(str.isalnum, by_word) if extend_vocabulary else ()
    tokeniser = learn_vocabulary(tokeniser, text, recipe.size, extra_words)
    embeddings = {}
    for unit, unit_id in tokeniser.unit_ids.items():
        word = bare_word(unit.removeprefix(SPACE))
        if unit in by_word:
            embeddings[unit_id] = by_word[unit]
        elif word in by_word:
            embeddings[unit_id] = by_word[word]
    return Prepared(tokeniser, first_vectors=embeddings)


def _triple_sentences(queries: list[str], answers: list[str]) -> Tokens:
    pairs = zip(queries, answers, strict=True)
    return Tokens.from_lines(f"{query} {answer}" for query, answer in pairs)


def _learn_unit_embeddings(
    tokeniser: Side, text: Tokens, window: int, recipe: Recipe
) -> dict[int, Floats]:
    """Return an embedding, by unit id, for each unit of the vocabulary that `text` holds."""
    by_unit = learn_embeddings(
        [line.split() for line in tokeniser.segment(text).lines()],
        width=recipe.size.width,
        window=window,
        use_subwords=tokeniser.spelling.granularity == "word",
        seed=recipe.training.seed,
    )
    unit_ids = tokeniser.unit_ids
    return {unit_ids[unit]: embedding for unit, embedding in by_unit.items() if unit in unit_ids}


def _subgraph_in_text(graph: Graph, tokeniser: Side, text: Tokens) -> Graph:
    """Keep the triples whose head and tail both occur in the text."""
    matcher = LabelMatcher(graph.labels, tokeniser.spelling.lowercase)
    entities_in_text = matcher.find_entities(tokeniser.words(text))
    is_kept = np.isin(graph.triples[:, [0, 2]], list(entities_in_text)).all(1)
    return replace(graph, triples=graph.triples[is_kept])
