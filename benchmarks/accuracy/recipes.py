"""The experiments in benchmarks/experiments: what Wikipedia adds, and the whole product."""

import shutil
from pathlib import Path

from benchmarks.support.common import parser, run, wikirescore

FILES = Path(__file__).parents[1] / "experiments"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, default=Path("work"), help="kept, to resume from")
    names = sorted(path.stem for path in FILES.glob("*.toml"))
    arguments.add_argument("--only", choices=names)
    options = arguments.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    if not (options.work / "data").exists():
        (options.work / "data").symlink_to(options.data.resolve())
    for name in [options.only] if options.only else names:
        print(run(*wikirescore("run", shutil.copy(FILES / f"{name}.toml", options.work))))


if __name__ == "__main__":
    main()
