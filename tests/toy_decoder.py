"""A tiny decoder with Moses's arguments. It takes the best of all the choices for each word.

A source word is `right/wrong`. TM0 prefers the right one more often than not, and LM0 is noise.
"""

import argparse
import itertools
import random
import re
import sys
from pathlib import Path


def options_of(word):
    rng = random.Random(word)
    return [
        (text, rng.gauss(-2 * n, 0.6), rng.gauss(0, 1)) for n, text in enumerate(word.split("/"))
    ]


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("-config", type=Path)
    parser.add_argument("-n-best-list", nargs=3)
    options = parser.parse_args()
    with Path("calls").open("a") as calls:
        calls.write(f"{options.config}\n")
    weights = dict(re.findall(r"^(\w+)= (\S+)", options.config.read_text(), re.M))
    path, size, _ = options.n_best_list
    with open(path, "w") as out:
        for number, line in enumerate(sys.stdin):
            if number == 5 and Path(f"fail-{options.config.name}").exists():
                sys.exit("out of memory")
            rows = []
            for choice in itertools.product(*map(options_of, line.split())):
                texts, *values = zip(*choice, strict=True)
                tm, lm = map(sum, values)
                total = float(weights["TM0"]) * tm + float(weights["LM0"]) * lm
                rows.append((total, f"{number} ||| {' '.join(texts)} ||| TM0= {tm} LM0= {lm}"))
            for total, start in sorted(rows, reverse=True)[: int(size)]:
                print(start, "|||", total, file=out)


if __name__ == "__main__":
    main()
