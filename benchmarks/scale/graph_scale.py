"""Time and memory of the category graph, on simulated pages in English Wikipedia's proportions."""

import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.support.common import parser, seconds_and_memory, show
from rescoring.storage.folders import write_manifest
from wiki.articles import PAGES
from wiki.dump.pages import Page, write_shard

# For each article. Of its categories, templates add most.
REDIRECTS, CATEGORY_PAGES, OWN_CATEGORIES, SQL_CATEGORIES, ONE_WORD_SHARE = 1.6, 0.35, 6, 16, 0.15
BUILD = """
import sys
from pathlib import Path
from wiki.articles import Pages
from wiki.categories.build import build_graph
from wiki.dump.sql import SqlTables
folder = Path(sys.argv[1])
build_graph(Pages(folder / "pages"), SqlTables(list(folder.glob(sys.argv[2]))), "en", folder)
"""


def write_pages(folder, articles):
    rng, categories = np.random.default_rng(0), int(CATEGORY_PAGES * articles)

    def title(number):
        return f"Word{number}x" if number % 100 < 100 * ONE_WORD_SHARE else f"Longer title {number}"

    def names(count):
        return [
            f"Things_of_the_{n}th_kind_in_places"
            for n in (categories * rng.random(count) ** 3).astype(int)
        ]

    def page(number):
        if number < articles:
            return Page(title(number), "Text.", names(OWN_CATEGORIES), number)
        if number < articles + categories:
            return Page(
                f"Things_of_the_{number - articles}th_kind_in_places", "", names(3), number, 14
            )
        return Page(title(number), id=number, redirect=title(number % articles))

    count = int(articles * (1 + CATEGORY_PAGES + REDIRECTS))
    for start in range(0, count, 20_000):
        write_shard(
            map(page, range(start, min(count, start + 20_000))),
            folder / f"pages/{start:09}.parquet",
        )
    write_manifest(folder / "pages", PAGES, {})
    with (folder / "links.sql").open("w") as file:
        file.write("CREATE TABLE `categorylinks` (\n`cl_from` int,\n`cl_to` blob\n);\n")
        for start in range(0, articles, 1000):
            rows = (
                f"({start + n // SQL_CATEGORIES},'{name}')"
                for n, name in enumerate(names(1000 * SQL_CATEGORIES))
            )
            file.write(f"INSERT INTO `categorylinks` VALUES {','.join(rows)};\n")


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--articles", type=int, nargs="+", default=[70_000, 700_000])
    for articles in arguments.parse_args().articles:
        with tempfile.TemporaryDirectory() as folder:
            write_pages(Path(folder), articles)
            for name, pattern in (("wikitext alone", "none"), ("with SQL", "*.sql")):
                seconds, memory = seconds_and_memory(sys.executable, "-c", BUILD, folder, pattern)
                show(f"{articles:,} articles", name, f"{seconds:.0f} s", f"{memory:.2f} GB")


if __name__ == "__main__":
    main()
