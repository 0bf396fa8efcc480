"""A made-up language whose verbs fit only one category of noun, with simulated n-best lists."""

import numpy as np

from tests.helpers import dump, page, write

VERBS = {
    "Animals": ["feeds", "strokes"],
    "Cities": ["visits", "leaves"],
    "Tools": ["sharpens", "oils"],
}
ENDINGS = {"Animals": "ox", "Cities": "ia", "Tools": "um"}
NOUNS = {
    kind: [f"{a}{b}l{ending}" for a in "bdfgk" for b in "aeiou"] for kind, ending in ENDINGS.items()
}
SUBJECTS = ["anna", "the boy", "the old man", "my sister"]


def sentence(rng, nouns=slice(0, 20)):
    """By default, only nouns that training sees."""
    kind = rng.choice(list(VERBS))
    return (
        f"{rng.choice(SUBJECTS)} {rng.choice(VERBS[kind])} the {rng.choice(NOUNS[kind][nouns])} ."
    )


def write_files(folder):
    rng = np.random.default_rng(0)
    write(folder / "text", [sentence(rng) for _ in range(1500)])
    articles = [
        page(noun.title(), f"One {' and '.join(VERBS[kind])} the {noun}. [[Category:{kind}]]")
        for kind, nouns in NOUNS.items()
        for noun in nouns
    ]
    write(folder / "wiki.xml", dump(articles))
    for half in ("dev", "test"):
        references, lines = [sentence(rng) for _ in range(40)], []
        for number, reference in enumerate(references):
            texts = [reference, *(" ".join(rng.permutation(reference.split())) for _ in range(5))]
            scores = np.sort(rng.normal(size=len(texts)))[::-1]
            for text, score in zip(rng.permutation(texts), scores, strict=True):
                lines.append(
                    f"{number} ||| {text} ||| TM0= {score:.3f} {rng.normal():.3f} ||| {score:.3f}"
                )
        write(folder / f"{half}.ref", references)
        write(folder / f"{half}.nbest", lines)
