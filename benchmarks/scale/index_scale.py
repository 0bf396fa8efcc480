"""Time, memory and disk of build-wikicat at one and ten times an input, and the time to open it."""

import sys
import tempfile
from pathlib import Path

from benchmarks.support.common import parser, seconds_and_memory, show, wikirescore
from benchmarks.support.dumps import real_markup, write_repeated
from wikirescore import Index, Retrieval

OPEN = "import sys, wikirescore; wikirescore.Index(sys.argv[1]).graph"


def main():
    data = parser(__doc__).parse_args().data
    inputs = {
        "real markup": (real_markup(data), 5),
        "many articles": ([data / "wiki/en-sample.xml.bz2"], 2),
    }
    for name, (sources, copies) in inputs.items():
        for scale in (1, 10):
            with tempfile.TemporaryDirectory() as folder:
                dump, index = (
                    write_repeated(sources, Path(folder, "dump.xml"), scale * copies),
                    Path(folder, "index"),
                )
                seconds, memory = seconds_and_memory(
                    *wikirescore("build-wikicat", index, "--dump", dump, "--no-ngrams")
                )
                sizes = {
                    part.name: sum(file.stat().st_size for file in part.glob("*"))
                    for part in index.iterdir()
                    if part.is_dir()
                }
                show(
                    f"{name}, {dump.stat().st_size / 1e6:.0f} MB",
                    f"{Index(index).retriever(Retrieval()).terms.article_count:,} articles",
                    f"{seconds:.1f} s",
                    f"{memory:.2f} GB of memory",
                    ", ".join(f"{part} {size / 1e6:.0f} MB" for part, size in sizes.items()),
                    f"opens in {seconds_and_memory(sys.executable, '-c', OPEN, index)[0]:.2f} s",
                )


if __name__ == "__main__":
    main()
