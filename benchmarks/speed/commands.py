"""Every command and its Python call, start-up included, on a small input and on a large one.

The inputs are French, which no setting was tuned on. The lists and the encyclopedia are simulated
from real sentences. The steps after `score` find its scores in the cache.
"""

import csv
import json
import re
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from benchmarks.support.common import SCRIPTS, parser, seconds_and_memory, show
from rescoring.storage.files import read_lines
from wikirescore.simulation import simulated_list


class Size(NamedTuple):
    articles: int
    text_lines: int
    sentences: int
    depth: int
    pairs: int


SIZES = {"small": Size(100, 300, 20, 10, 100), "large": Size(150_000, 250_000, 5_000, 100, 29_000)}
SYSTEMS = [f"system{n}" for n in range(5)]
TINY = "nmt.PRESETS['tiny']"
# In order: each makes what later ones need. The third value is removed before each run.
STEPS = [
    ("build-wikicat index --dump wiki.jsonl --lang fr --no-ngrams", "wr.build_index('index', 'wiki.jsonl', language='fr', ngrams=False)", "index"),
    ("label index ref", "wr.label('index', open('ref').readlines())", ""),
    ("train-lm text --wiki index --pretrain 0 --epochs 1 --out lm", "wr.train_lm('text', 'lm', wiki='index', pretrain=0, training=wr.Training(epochs=1))", "lm"),
    ("train-ngram text --out arpa", "wr.train_ngram('text', 'arpa')", ""),
    ("check list --ref ref --model lm", "wr.check('list', 'ref', 'lm')", ""),
    ("score list --model lm --out scored", "wr.write_nbest(wr.score('list', 'lm'), 'scored')", "cache"),
    ("tune list --ref ref --model lm", "wr.tune('list', 'ref', 'lm').weights.save('weights.json')", ""),
    ("rescore list --out best", "wr.rescore('list').translations", ""),
    ("rescore list --ref ref --wiki index --report page", "wr.write_html(wr.rescore('list'), 'page', refs='ref', wiki='index')", ""),
    ("evaluate best --ref ref --nbest list", "wr.evaluate('best', 'ref', nbest='list')", ""),
    ("export list --weights decoder.json --to moses", "wr.export('list', 'decoder.json')", ""),
    ("run e.toml", "wr.run('e.toml')", "e-results"),
    ("build-wikicat ngrams --dump wiki.jsonl --lang fr --topics none", "wr.build_index('ngrams', 'wiki.jsonl', language='fr', topics=())", "ngrams"),
    ("tune list --ref ref --model ngrams --out -", "wr.tune('list', 'ref', 'ngrams')", "cache"),
    ("rescore list --by mbr:chrf", "wr.rescore('list', by='mbr:chrf').translations", "cache"),
    ("rescore list.jsonl --by consensus", "wr.rescore('list.jsonl', by='consensus').translations", "cache"),
    ("rescore list.csv --by consensus", "wr.rescore('list.csv', by='consensus').translations", "cache"),
    ("rescore list.jsonl --by consensus --stream", "import json; r = wr.Reranker('consensus'); [r.rerank(json.loads(line)['candidates']) for line in open('list.jsonl')]", ""),
    (f"tune --systems {' '.join(SYSTEMS)} --ref ref --model mbr:chrf --out -", f"wr.tune(systems={SYSTEMS}, refs='ref', models='mbr:chrf')", "cache"),
    ("perplexity text --model arpa", "wr.perplexity('text', 'arpa')", ""),
    ("nmt train --source en --target fr --preset tiny --epochs 1 --out nmt", f"nmt.train(nmt.Data(source='en', target='fr'), 'nmt', recipe=replace({TINY}, training=replace({TINY}.training, epochs=1)))", "nmt"),
    ("nmt translate nmt input", "nmt.translate('nmt', 'input')", ""),
]  # fmt: skip
IMPORTS = (
    "import wikirescore as wr; from wikirescore import nmt; from msgspec.structs import replace"
)
EXPERIMENT = """
tune = { nbest = "list", ref = "ref" }
test = { nbest = "list", ref = "ref" }
systems = { lm = "lm", both = ["lm", "consensus"] }
"""


def write_inputs(data, folder, size):
    def write(name, lines):
        (folder / name).write_text("".join(f"{line}\n" for line in lines))

    rng, news = np.random.default_rng(0), read_lines(data / "parallel/news.train.fr.xz")
    stock = " ".join(news).split()
    nouns = sorted({word.title() for word in stock if word.isalpha() and len(word) > 4})

    def sentences(count, lines=news):
        return [lines[row] for row in rng.integers(len(lines), size=count)]

    def entry(n):
        title = nouns[n] if n < len(nouns) else f"{nouns[n % len(nouns)]} {n}"
        category = f"Groupe {rng.integers(1 + size.articles // 50)}x"
        return json.dumps(
            {"title": title, "text": " ".join(sentences(8)), "categories": [category]}
        )

    write("wiki.jsonl", map(entry, range(size.articles)))
    write("text", sentences(size.text_lines))
    references = sentences(size.sentences, [line for line in news if len(line.split()) > 11])
    lists = [list(simulated_list(line.split(), stock, rng, size.depth)) for line in references]
    write("list", (f"{n} ||| {row}" for n, rows in enumerate(lists) for row in rows))
    write("ref", references)
    candidates = [[row.split(" ||| ")[0] for row in rows] for rows in lists]
    write("list.jsonl", (json.dumps({"candidates": texts}) for texts in candidates))
    with (folder / "list.csv").open("w", newline="") as file:
        rows = ((n, text) for n, texts in enumerate(candidates) for text in texts)
        csv.writer(file).writerows([("id", "text"), *rows])
    for name in SYSTEMS:
        write(name, (texts[rng.integers(len(texts))] for texts in candidates))
    for language in ("en", "fr"):
        write(language, read_lines(data / f"parallel/multi30k.train.{language}.xz")[: size.pairs])
    write("input", read_lines(folder / "en")[: 2 * size.sentences])
    write("e.toml", [EXPERIMENT])
    weights = {"kind": "wikirescore weights file", "format": 1, "weights": {"Score": 1}}
    write("decoder.json", [json.dumps(weights)])


def measure(folder, words, stale):
    if stale:
        shutil.rmtree(folder / stale, ignore_errors=True)
    # check's status is 1 when it finds something to say.
    lenient = ("sh", "-c", '"$@" >/dev/null || [ $? = 1 ]', "sh") if "check" in words else ()
    cache = f"WIKIRESCORE_CACHE={folder / 'cache'}"
    return seconds_and_memory("env", cache, *lenient, *words, cwd=folder)


def written(seconds, memory):
    return f"{seconds:.1f} s, {memory:.1f} GB" if seconds >= 0.5 else f"{seconds:.2f} s"


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    arguments.add_argument(
        "--once-above",
        type=float,
        default=float("inf"),
        help="seconds; a slower command is not timed again through Python",
    )
    arguments.add_argument("--only", default="", help="a pattern that the commands to time have")
    options = arguments.parse_args()
    show("--help", written(*measure(Path.cwd(), [SCRIPTS / "wikirescore", "--help"], "")))
    for name in options.sizes:
        with TemporaryDirectory() as where:
            write_inputs(options.data, Path(where), SIZES[name])
            show(name, SIZES[name], f"{len(read_lines(Path(where, 'list'))):,} hypotheses")
            for line, call, stale in STEPS:
                if not re.search(options.only, line):
                    continue
                costs = [measure(Path(where), [SCRIPTS / "wikirescore", *line.split()], stale)]
                if costs[0][0] <= options.once_above:
                    program = [sys.executable, "-c", f"{IMPORTS}; {call}"]
                    costs.append(measure(Path(where), program, stale))
                show(line, *(written(*cost) for cost in costs))


if __name__ == "__main__":
    main()
