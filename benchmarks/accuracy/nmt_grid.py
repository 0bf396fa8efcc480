"""Six knowledge-graph systems and the reasoning table, on the news and Multi30k data together."""

from pathlib import Path

from benchmarks.support.common import parser, run, wikirescore
from rescoring.storage.files import read_utf8, write_atomically

SYSTEMS = "transformer,rc,multitask,rnn+word,rnn+word+el-kge,rnn+word+semkge"
SETS = ("news", "multi30k")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--work", type=Path, default=Path("work"), help="kept, to resume from")
    arguments.add_argument("--preset", default="tiny")
    arguments.add_argument("--epochs", default=4)
    arguments.add_argument("--threads", default=2)
    arguments.add_argument("--only", choices=("compare", "reason"))
    options = arguments.parse_args()
    text, graphs, work = options.data / "parallel", options.data / "kg", options.work / "nmt-grid"
    shared = ["--preset", options.preset, "--epochs", options.epochs, "--threads", options.threads]
    shared += ["--tables", "markdown", "--source-graph", graphs / "triples.fr.tsv.xz"]
    compared = ["--systems", SYSTEMS, "--target-graph", graphs / "triples.en.tsv.xz"]
    compared += ["--words", 10_000]
    for side, language in (("source", "fr"), ("target", "en")):
        parts = (read_utf8(text / f"{name}.train.{language}.xz") for name in SETS)
        write_atomically(work / f"train.{language}", parts)
        shared += [f"--{side}", work / f"train.{language}"]
        compared += [f"--test-{side}", *(text / f"{name}.test.{language}.xz" for name in SETS)]
    for command, own in (("compare", compared), ("reason", [])):
        if options.only in (None, command):
            print(run(*wikirescore("nmt", command, *shared, *own, "--out", work / command)))


if __name__ == "__main__":
    main()
