"""A constructed task that only a graph can solve: the target names each entity's kind.

"je vois Kabo" is "I see the river Kabo". The parallel text shows the kind of some entities. Others
occur there only in sentences that do not show it, or not at all.
"""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from wikirescore import Training, nmt

KINDS = {"fleuve": "river", "ville": "town", "peintre": "painter", "journal": "paper"}
TELLING = {"je vois {} .": "I see the {} {} .", "tu aimes {} .": "you like the {} {} ."}
SILENT = {"voici {} .": "here is {} .", "{} est loin .": "{} is far ."}
SYLLABLES = [c + v for c, v in product("bdfgklmnprstvz", "aeiou")]


@dataclass(frozen=True)
class World:
    folder: Path
    tests: dict[str, list[tuple[str, str]]]  # by group: source sentences, and the kind in each


def write_world(folder, seed=0, pieces=False, size=80):
    """With pieces, a name has two words that the text has, and the first decides the kind."""
    rng = np.random.default_rng(seed)
    words = [(a + b).title() for a, b in rng.permutation(list(product(SYLLABLES, SYLLABLES)))]
    stems = {
        group: words[n * size : (n + 1) * size] for n, group in enumerate(("told", "text", "graph"))
    }
    kind_of = {
        stem: list(KINDS)[n % len(KINDS)] for own in stems.values() for n, stem in enumerate(own)
    }
    names = {group: [(stem, stem) for stem in own] for group, own in stems.items()}
    if pieces:
        ends = {stem: rng.permutation(words[-12:]) for stem in kind_of}
        names = {
            group: [(stem, f"{stem} {end}") for stem in stems[source] for end in ends[stem][part]]
            for group, source, part in (
                ("told", "told", slice(4)),
                ("text", "text", slice(4)),
                ("graph", "text", slice(4, 8)),
            )
        }

    pairs = []
    for group in ("told", "text"):
        for stem, name in names[group] * (1 if pieces else 4):
            pairs += [(a.format(name), b.format(name)) for a, b in SILENT.items()]
            if group == "told":
                pairs += [
                    (a.format(name), b.format(KINDS[kind_of[stem]], name))
                    for a, b in TELLING.items()
                ]
    triples = [
        (name, relation, tail)
        for own in names.values()
        for stem, name in own
        for relation, tail in (("type", kind_of[stem]), ("dans", words[-13 - rng.integers(10)]))
    ]
    pairs += [(f"voici un {a} .", f"here is a {b} .") for a, b in KINDS.items()] * 4
    folder.mkdir(parents=True, exist_ok=True)
    for name, column in zip(("train.fr", "train.en"), zip(*pairs, strict=True), strict=True):
        (folder / name).write_text("".join(f"{line}\n" for line in column))
    (folder / "graph.tsv").write_text("".join("\t".join(triple) + "\n" for triple in triples))
    tests = {
        group: [(f"je vois {name} .", KINDS[kind_of[stem]]) for stem, name in own]
        for group, own in names.items()
    }
    return World(folder, tests)


def accuracies(world, system, seed=1, epochs=10):
    """Train a system, and give the share of each group's sentences that get the right kind."""
    graphs = (world.folder / "graph.tsv",) * nmt.System.named(system).needs_graph
    data = nmt.Data(
        source=world.folder / "train.fr", target=world.folder / "train.en", source_graph=graphs
    )
    nmt.train(data, world.folder / system, system, recipe(epochs=epochs, seed=seed))
    found = {}
    for group, tests in world.tests.items():
        sources, kinds = zip(*tests, strict=True)
        lines = nmt.translate(world.folder / system, sources, search=nmt.Search(beam=1))
        found[group] = float(
            np.mean([k in line.split() for k, line in zip(kinds, lines, strict=True)])
        )
    return found


def recipe(reverse=False, **changes):
    size = nmt.Size(width=32, encoder_layers=1, decoder_layers=1, heads=2, feed_forward=64)
    usual = {"learning_rate": 0.01, "warm_up": 0.1, "batch_words": 400, "patience": 99}
    training = Training(**usual | {"mixed_precision": False} | changes)
    return nmt.Recipe(size=size, training=training, reverse=reverse)
