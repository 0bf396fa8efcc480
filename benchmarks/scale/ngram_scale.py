"""Time, memory and disk of an index's n-grams, at one and ten times en-large.

The larger is simulated. Each further copy of the articles has its letters shifted through the
alphabet, so all its words and n-grams are new, which is harder than real text.
"""

import json
import string
from pathlib import Path

import wikirescore as wr
from benchmarks.support.common import parser, seconds_and_memory, show, wikirescore
from benchmarks.support.dumps import articles_of


def write_copies(index, copies, path):
    with path.open("w") as file:
        for shift in range(copies):
            lower, upper = string.ascii_lowercase, string.ascii_uppercase
            shifted = lower[shift:] + lower[:shift] + upper[shift:] + upper[:shift]
            table = bytes.maketrans(string.ascii_letters.encode(), shifted.encode())
            for article in articles_of(index):
                entry = {k: v.encode().translate(table).decode() for k, v in article.items()}
                file.write(f"{json.dumps(entry)}\n")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, default=Path("work"))
    options = arguments.parse_args()
    work, dump = options.work, options.data / "wiki/en-large.xml.xz"

    def build(name, source, *words):
        start = ("build-wikicat", work / name)
        before, _ = seconds_and_memory(
            *wikirescore(*start, "--dump", source, "--no-ngrams", "--overwrite", *words)
        )
        seconds, memory = seconds_and_memory(*wikirescore(*start))
        disk = sum(file.stat().st_size for file in (work / name / "ngrams").iterdir()) / 1e9
        show(name, f"{before:.0f} s", f"{seconds:.0f} s", f"{memory:.1f} GB", f"{disk:.1f} GB")

    show("index", "the rest", "n-grams", "memory, with mapped files", "disk")
    build("once", dump)
    write_copies(wr.Index(work / "once"), 10, work / "copies.jsonl")
    build("ten-times", work / "copies.jsonl", "--topics", "none")
    (work / "copies.jsonl").unlink()


if __name__ == "__main__":
    main()
