"""Whether knowledge flows, on a constructed task. Guessing gets 25%."""

from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.support.common import parser, show
from tests.entity_world import accuracies, write_world
from wikirescore import set_threads

SYSTEMS = {
    True: ("transformer", "multitask", "semkge"),
    False: ("word", "word+el-kge", "word+semkge", "word+rc"),
}
SEEDS = (1, 2, 3)


def main():
    parser(__doc__, data=False).parse_args()
    set_threads(1)
    show("system", "graph and text, by seed", "graph only, by seed")
    for pieces, (baseline, *others) in SYSTEMS.items():
        with TemporaryDirectory() as folder:
            worlds = {seed: write_world(Path(folder, str(seed)), seed, pieces) for seed in SEEDS}
            for name in (baseline, *(s + end for s in others for end in ("", "+scrambled"))):
                runs = [accuracies(world, name, seed) for seed, world in worlds.items()]
                groups = ([round(100 * run[group]) for run in runs] for group in ("text", "graph"))
                show(name, *(f"{fmean(shares):.0f} {shares}" for shares in groups))


if __name__ == "__main__":
    main()
