"""The same candidates, saved in every shape that the readers take."""

import csv
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tests.helpers import write


def rows_of(lists, scores):
    return [
        {"id": f"utt-{number}a", "text": text, "score": score}
        for number, pair in enumerate(zip(lists, scores, strict=True))
        for text, score in zip(*pair, strict=True)
    ]


def objects_of(lists, scores):
    pairs = enumerate(zip(lists, scores, strict=True))
    return [{"id": f"s{n}", "candidates": texts, "scores": values} for n, (texts, values) in pairs]


def moses(lists, scores):
    rows = rows_of(lists, scores)
    line = "{0} ||| {text} ||| Score= {score} ||| {score}"
    return write("list.nbest", [line.format(row["id"][4:-1], **row) for row in rows])


def delimited(lists, scores, name="list.csv", **dialect):
    with open(name, "w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, ["id", "text", "score"], **dialect)
        writer.writeheader()
        writer.writerows(rows_of(lists, scores))
    return name


def parquet(objects):
    pq.write_table(pa.Table.from_pylist(objects), "list.parquet")
    return "list.parquet"


def espnet(lists, scores):
    folder = Path("decode")
    for path in [*folder.glob("**/text"), *folder.glob("**/score")]:
        path.unlink()
    for number, pair in enumerate(zip(lists, scores, strict=True)):
        for rank, (text, score) in enumerate(zip(*pair, strict=True), 1):
            part = folder / f"output.{9 + number // 3}" / f"{rank}best_recog"
            part.mkdir(parents=True, exist_ok=True)
            for name, value in (("text", text), ("score", f"tensor({score}, device='cuda:0')")):
                with (part / name).open("a") as file:
                    file.write(f"utt-{number}a {value}\n")
    return folder


SHAPES = {
    "JSON Lines of sentences": lambda *c: write("a.jsonl", list(map(json.dumps, objects_of(*c)))),
    "JSON Lines of rows": lambda *c: write("b.jsonl", list(map(json.dumps, rows_of(*c)))),
    "a JSON array": lambda *c: write("c.json", json.dumps(objects_of(*c), indent=1)),
    "CSV": delimited,
    "CSV all in quotes": lambda *c: delimited(*c, quoting=csv.QUOTE_ALL, delimiter=";"),
    "TSV": lambda *c: delimited(*c, name="list.tsv", delimiter="\t"),
    "Parquet of rows": lambda *c: parquet(rows_of(*c)),
    "Parquet of sentences": lambda *c: parquet(objects_of(*c)),
    "ESPnet": espnet,
    "objects": objects_of,
    "pairs": lambda lists, scores: [
        list(zip(*p, strict=True)) for p in zip(lists, scores, strict=True)
    ],
    "an Arrow table": lambda *c: pa.Table.from_pylist(rows_of(*c)),
    "columns": lambda *c: pa.Table.from_pylist(rows_of(*c)).to_pydict(),
}
