"""Feeds each parser damaged inputs, under a memory cap and with numba's bounds checks on.

Anything but a result or an InputError is a failure; its input is printed.
"""

import json
import os
import random
import resource
import sys
import tempfile
import traceback
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp()  # cached kernels have no checks

import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.support.common import parser, show
from kgnmt.graph.triples import read_graph
from lm.ngram.arpa_repair import repair_arpa
from rescoring.checks.lists import list_problems
from rescoring.formats.readers import json_lines
from rescoring.formats.writing import list_lines
from rescoring.runtime.progress import log
from rescoring.scorers.columns import read_columns
from rescoring.text.tokens import Numbering
from wiki.dump.mediawiki import read_site, xml_chunks
from wiki.dump.plain import FilesChunk
from wiki.dump.sql import SqlTables
from wiki.markup.site import Site
from wiki.markup.wikitext import text_and_categories, without_opaque
from wikirescore import InputError, Reading, Reranker, Weights, read_nbest, set_threads
from wikirescore.api.stream import answer_lines

MEMORY_CAP = 4 << 30
SITE = Site.of("en", {})
PIECES = [
    *r"""||| | = : _ - . e e-05 nan inf 1e999 99999999999999999999 0 7 @@ ▁ ## Ġ |0-1| [ ] [[ ]] {{
    }} {| |} < > <!-- --> <ref> </page> <page> & &#0; " ' \ \ud800 ( ) , ; { } null true
    Category: WordScores= F0= unnamed= é 猫""".split(),
    *" \t\r\n\0\u2028\ufeff",
]
MARKUP = (
    "'''A''' [[b|c]] {{d|{{e}}}}<ref>f</ref>\n{|\n|g\n|}\n[[File:h.jpg|i [[j]] [http://k l]]]\n"
    "== m ==\n<nowiki>n</nowiki> -{zh-hans:o}- [[Category:P|q]]\n{{r}}\n|-\n!s\n{{t}}\n<table><td>u"
)
TABLE = "CREATE TABLE `{0}` (\n  `{1}` int,\n  `{2}` blob\n);\nINSERT INTO `{0}` VALUES (1,'a\\'b'),\n(2,_binary 'c'),(3,0x64);\n"


def nbest(path, per_sentence=2):
    table = read_nbest(path, reading=Reading(per_sentence=per_sentence))
    list(list_problems(table, needs_order=True))
    return (
        table.guesses(),
        table.tokens,
        table.texts(table.first_choices()[:9]),
        list(list_lines(table)),
    )


def named(path):
    json_lines.LARGE_BYTES = 0 if path.stat().st_size % 2 else 1 << 20  # both its parsers
    return nbest(path, per_sentence=None)


def beside(folder, name, **others):
    """Reads the input as one file of a speech list's folder."""

    def parse(path):
        place = path.with_name(name + "-list") / folder
        place.mkdir(parents=True, exist_ok=True)
        for other, text in others.items():
            (place / other).write_text(text)
        (place / name).write_bytes(path.read_bytes())
        return named(path.with_name(name + "-list"))

    return parse


def parquet(objects):
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_pylist(objects), sink, compression="none", store_schema=False)
    return sink.getvalue().to_pybytes()


def stream(path):
    for line in answer_lines(Reranker(weights={"Score": 1, "consensus": 1}), path, top=2):
        json.loads(line)


def sql(path):
    tables = SqlTables([path])
    return list(tables.category_links(Numbering())), tables.excluded_pages()


def columns(path):
    if not hasattr(columns, "table"):
        path.with_name("list").write_text("0 ||| a ||| 1\n0 ||| b ||| 2\n")
        columns.table = read_nbest(path.with_name("list"))
    return read_columns(path, columns.table, "File0")


PARSERS = {
    "barred lists": (
        nbest,
        "0 ||| a b ||| LM0= -1.5 TM0= 1 2e-05 w_a= 1 ||| -3 ||| 0-0\n1||| c|X ||| LM0= 2 TM0= 3 4 ||| 5 ||| 1-1\n",
        "0 ||| a@@ b ||| 0.2 3\n0 ||| ▁c ||| 0.4 1\n",
        "0 ||| a ||| 0-0 ||| WordScores= -1 -2 ||| F0=-2 ||| -1\n",
        "0 ||| a ||| 0-0 R= -1 ||| F0= -2 ||| -3\n1 ||| ▁b <0xC3> ||| 1-1 R= 2 ||| F0= 1 ||| 0\n0 ||| c |0-0,wa=0-0 ,x= 1| ||| R= 3 ||| F0= 1 ||| 4",
    ),
    "JSON lists": (
        nbest,
        '{"score": 1, "scores": [[1], [2]], "sentence_id": 1, "translation": "a", "translations": ["a", ""]}\n',
        '{"id": 0, "text": "a", "score": 1, "features": {"x": [1]}, "y": 2}\n{"hypotheses": [{"text": "b", "score": 2, "features": {"x": 3}}]}\n',
        '{"hypotheses": ["a", "b"], "scores": [1, 2]}\n',
    ),
    "named JSON": (
        named,
        '{"id": "a", "source": "s", "candidates": ["a", "b"], "scores": [1, 2], "references": ["r"]}\n{"id": "b", "candidates": [], "scores": []}\n',
        '[\n {"utt": 7, "hyp": "a", "cost": 1, "rank": 2, "ref": "r"},\n {"utt": 7, "hyp": "b", "cost": 2, "rank": 1}\n]',
        '[[["a", 1], ["b", 2]], [["c", 3]]]',
        '{"nbest": ["a", "b"], "features": {"x": [1, 2], "y_z": [[1, 2], [3, 4]]}}\n',
    ),
    "CSV": (
        named,
        'id,text,score,source\r\n1,"a, ""b""",-1.5,s\r\n,"c\nd",2,\r\n,,,\r\n',
        'sep=;\nutt;hyp;cost;ref1\na; "b";1,5;r\n',
        'src\tmt\trank\ns\t"a" b\t2\ns\tc\t1\n',
    ),
    "Parquet": (
        named,
        parquet([{"id": "a", "text": "b", "score": 1.5, "features": {"x": 1}}] * 2),
        parquet([{"id": 0, "candidates": ["a", "b"], "scores": [1, 2], "reference": "r"}]),
    ),
    "Kaldi": (named, "u-1-1 a b\nu-1-2\nv-1 c\n"),
    "Kaldi's costs": (beside(".", "ac_cost", text="u-1 a\nu-2 b\n"), "u-2 1.5\nu-1 2e-05\n"),
    "ESPnet's texts": (beside("1best_recog", "text", score="u 1\nv 2\n"), "u a b\nv\n"),
    "ESPnet's scores": (
        beside("1best_recog", "score", text="u a\nv b\n"),
        "u tensor(-1.5)\nv tensor(-2., device='cuda:0')\n",
    ),
    "streams": (
        stream,
        '{"id": "a", "source": "s", "candidates": ["a", "b"], "scores": [1, 2]}\n[["a", 1]]\n',
    ),
    "logs": (
        nbest,
        "H-1\t-1\ta\nD-1\t-1\ta\nP-1\t-1 -2\nH-0\t-2\tb\nP-0\t-1\n",
        "a\t-1\nb\t-2\n",
        "s\ta ||| 0-0\t-1\t1\ns\tb ||| 0-0\t-2\t1\n",
        "-1 ||| a ||| -1\n-2 ||| b ||| 0\n",
    ),
    "weights": (
        Weights.load,
        "[weight]\nLM0= 0.5\nTM0= 1 x\n[weight-l]\n1\n",
        "[feature]\nP name=TM0 tuneable-components=1,0\n[weight]\nTM0= 1 2\n[weight-file]\n",
        "A 1\n# b\nC=2\n",
        '{"kind": "wikirescore weights file", "format": 1, "weights": {"a": 1}, "scorers": {"b": {"kind": "c", "fingerprint": null, "path": "d"}}}',
    ),
    "ARPA files": (
        lambda path: list(repair_arpa(path)),
        "\\data\\\nngram 1=2\nngram 2=1\n\\1-grams:\n-1 a 0\n-2 b\n\\2-grams:\n-1 a b\n\\end\\\n",
    ),
    "columns": (columns, "a\tb\n1\t2\n3\t4\n"),
    "markup": (
        lambda path: text_and_categories(
            without_opaque(path.read_text(errors="ignore").replace("\0", "")), SITE
        ),
        MARKUP,
    ),
    "XML dumps": (
        lambda path: [list(chunk.pages()) for chunk, _ in xml_chunks(path, read_site(path, None))],
        '<mediawiki xml:lang="en"><siteinfo><namespace key="14">K</namespace></siteinfo><page><title>K:A</title><ns>14</ns><id>1</id><revision><text>#REDIRECT [[B]]</text></revision></page><page><title>C</title><revision><text>[[K:D]]</text></revision></page></mediawiki>',
    ),
    "JSON articles": (
        lambda path: list(FilesChunk([path], SITE).pages()),
        '{"text": "a"}\n{"title": "Category:a", "text": "b", "categories": ["c"]}\n',
        '{"index": {}}\n{"name": "a", "text": "b", "category": "c", "namespace": 0, "id": 1, "revid": 2}\n',
    ),
    "wikiextractor": (
        lambda path: list(FilesChunk([path], SITE).pages()),
        '<doc id="1" url="a" title="B">\nB\n\nc &amp; d\n</doc>\n<doc id="2" title="E">\n</doc>\n',
    ),
    "graphs": (
        lambda path: read_graph([path]),
        'tail\thead\trelation\na\t"b"\tc\n<d>\te\tlabel\n',
        '<http://a/b\\"> <http://a/c> <http://a/d> .\n_:e <http://www.w3.org/2000/01/rdf-schema#label> "f"@en .\n',
    ),
    "SQL tables": (
        sql,
        TABLE.format("categorylinks", "cl_from", "cl_to"),
        TABLE.format("page_props", "pp_page", "pp_propname"),
    ),
}


def damaged(text, rng):
    data = text if isinstance(text, bytes) else text.encode()
    for _ in range(rng.choice([1, 1, 2, 5])):
        start = rng.randrange(len(data) + 1)
        end = start + rng.choice([0, 0, 1, 3, 20, len(data)])
        piece = rng.choice(
            [
                b"",
                rng.choice(PIECES).encode(),
                rng.choice(PIECES).encode() * 3,
                data[rng.randrange(len(data) + 1) :][:30],
                rng.randbytes(1),
            ]
        )
        if isinstance(text, bytes) and rng.random() < 0.9:  # its offsets must mostly hold
            end = start + len(piece)
        data = data[:start] + piece + data[end:]
    return data


def main():
    arguments = parser(__doc__, data=False)
    arguments.add_argument("--cases", type=int, default=100_000)
    arguments.add_argument("--only", nargs="+", choices=PARSERS, default=PARSERS)
    options, failed = arguments.parse_args(), False
    resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
    set_threads(1)
    log.disabled = True
    with tempfile.TemporaryDirectory() as folder:
        for name in options.only:
            (parse, *samples), rng, path = PARSERS[name], random.Random(0), Path(folder, "input")
            refused, failures = 0, {}
            for _ in range(options.cases):
                path.unlink(missing_ok=True)
                path.write_bytes(data := damaged(rng.choice(samples), rng))
                try:
                    parse(path)
                except InputError:
                    refused += 1
                except Exception as error:
                    failures.setdefault(
                        str(traceback.extract_tb(error.__traceback__)[-1]),
                        (repr(error)[:200], data),
                    )
            show(
                name,
                f"{options.cases:,} cases",
                f"{refused:,} refused",
                f"{len(failures)} kinds of failure",
                *failures.items(),
            )
            failed |= bool(failures)
    sys.exit(failed)


if __name__ == "__main__":
    main()
