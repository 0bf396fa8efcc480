"""The experiments in benchmarks/experiments: what Wikipedia adds, and the whole product."""

import shutil
from pathlib import Path

from benchmarks.support.common import parser, run, wikirescore
from rescoring.storage.files import read_lines, write_atomically

FILES = Path(__file__).parents[1] / "experiments"
NEWS_LINES = 40_000  # 1M words, so that two dozen models train in under an hour


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, default=Path("work"), help="kept, to resume from")
    names = sorted(path.stem for path in FILES.glob("*.toml"))
    arguments.add_argument("--only", choices=names)
    options = arguments.parse_args()
    lines = read_lines(options.data / "fr-en-news/news.en.xz")[:NEWS_LINES]
    write_atomically(options.work / "news.part.en", [f"{line}\n".encode() for line in lines])
    if not (options.work / "data").exists():
        (options.work / "data").symlink_to(options.data.resolve())
    for name in [options.only] if options.only else names:
        print(run(*wikirescore("run", shutil.copy(FILES / f"{name}.toml", options.work))))


if __name__ == "__main__":
    main()
