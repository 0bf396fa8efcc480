"""Whether each decoder's real output, by its converted score, gives its own first choices."""

from benchmarks.support.common import parser, show
from rescoring.nbest.table import TOTAL
from wikirescore import Weights, read_nbest, rescore


def main():
    data = parser(__doc__).parse_args().data
    for path in sorted(data.glob("dialects/*")):
        if path.suffix in (".nbest", ".log"):
            table = read_nbest(path)
            same = (rescore(table, by=TOTAL).winners == table.first_choices()).all()
            show(
                path.name,
                table.reading.format,
                f"{len(table)} hypotheses",
                "same" if same else "DIFFERENT",
            )
    for half in ("dev", "test"):
        rescored = rescore(
            data / f"en-sw-moses/{half}.nbest.xz", Weights.load(data / "en-sw-moses/moses.ini")
        )
        leads = [f"{sum(change.contributions.values()):.1e}" for change in rescored.changes()]
        show(f"en-sw-moses {half} with its moses.ini", f"{len(leads)} first choices change", *leads)


if __name__ == "__main__":
    main()
