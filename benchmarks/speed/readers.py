"""Reading a million candidates in each shape, against Moses's form of the same."""

import json
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from benchmarks.support.common import parser, show, side_by_side
from wikirescore import read_nbest

SENTENCES = 100_000
DEPTH = 10


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def shapes(data, folder):
    """Yields each shape's name, and what `read_nbest` is given. A real list is repeated."""
    real = read_nbest(data / "en-de-nmt/beam10.dev.nbest.xz")
    starts = np.resize(real.offsets[:-1][np.diff(real.offsets) == DEPTH], SENTENCES)
    chosen = (starts[:, None] + np.arange(DEPTH)).ravel()
    texts, scores = real.texts(chosen), real.totals[chosen].tolist()
    rows = [(n // DEPTH, n % DEPTH + 1, texts[n], scores[n]) for n in range(len(texts))]
    lines = (f"{n} ||| {text} ||| Score= {score} ||| {score}" for n, _, text, score in rows)
    yield "Moses", {"nbest": write_lines(folder / "moses", lines)}

    lists = [texts[n : n + DEPTH] for n in range(0, len(texts), DEPTH)]
    score_lists = np.reshape(scores, (-1, DEPTH)).tolist()
    yield "Python lists", {"nbest": lists, "scores": score_lists}
    dumps = partial(json.dumps, ensure_ascii=False)
    objects = [
        {"id": f"u{n}", "candidates": lists[n], "scores": score_lists[n]} for n in range(SENTENCES)
    ]
    yield "JSON Lines, by sentence", {"nbest": write_lines(folder / "a.jsonl", map(dumps, objects))}
    yield "A JSON array", {"nbest": write_lines(folder / "b.json", [dumps(objects)])}
    objects = [{"id": f"u{n}", "text": text, "score": score} for n, _, text, score in rows]
    yield (
        "JSON Lines, by candidate",
        {"nbest": write_lines(folder / "c.jsonl", map(dumps, objects))},
    )

    table = pa.Table.from_pylist(objects)
    yield "An Arrow table", {"nbest": table}
    pq.write_table(table, folder / "d.parquet")
    yield "Parquet", {"nbest": folder / "d.parquet"}
    pyarrow.csv.write_csv(table, folder / "e.csv")
    yield "CSV", {"nbest": folder / "e.csv"}
    lines = ["id\ttext\tscore", *(f"u{n}\t{text}\t{score}" for n, _, text, score in rows)]
    yield "TSV", {"nbest": write_lines(folder / "f.tsv", lines)}

    write_lines(folder / "kaldi/ac_cost", (f"u{n}-{k} {-score}" for n, k, _, score in rows))
    yield (
        "Kaldi",
        {"nbest": write_lines(folder / "kaldi/text", (f"u{n}-{k} {t}" for n, k, t, _ in rows))},
    )
    for rank in range(DEPTH):
        part, own = folder / f"espnet/{rank + 1}best_recog", rows[rank::DEPTH]
        write_lines(part / "text", (f"u{n} {text}" for n, _, text, _ in own))
        write_lines(part / "score", (f"u{n} tensor({score})" for n, _, _, score in own))
    yield "ESPnet", {"nbest": folder / "espnet"}
    yield (
        "Ten systems",
        {"systems": [write_lines(folder / f"system{k}", texts[k::DEPTH]) for k in range(DEPTH)]},
    )


def main():
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        readers = {name: partial(read_nbest, **given) for name, given in shapes(data, Path(folder))}
        for name, reader in readers.items():
            if len(reader()) != SENTENCES * DEPTH:
                raise SystemExit(f"{name} lost some candidates")
        times = side_by_side(readers)
    for name, seconds in times.items():
        show(name, f"{seconds:.2f} s", f"{seconds / times['Moses']:.1f}x Moses's time")


if __name__ == "__main__":
    main()
