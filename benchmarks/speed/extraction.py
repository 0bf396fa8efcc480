"""Text and categories from real markup, against wikiextractor (pip install it) and gensim."""

import bz2
import re
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import mwparserfromhell
from mwparserfromhell.nodes import Tag, Wikilink

from benchmarks.support.common import SCRIPTS, parser, run, show, side_by_side
from benchmarks.support.dumps import real_markup, write_repeated
from rescoring.runtime.threads import thread_count
from wiki.dump.mediawiki import read_site
from wiki.markup.wikitext import DROPPED_TAGS, LANGUAGE_PREFIX, text_and_categories, without_opaque

OURS = """
import sys
from pathlib import Path
from wiki.dump.extract import extract, site_of
dumps = [Path(sys.argv[1])]
extract(dumps, site_of(dumps, None), Path(sys.argv[2]))
"""
# WikiCorpus opens only bz2, so it is given open() for a plain file. Its text is not even stored.
GENSIM = """
import sys
from gensim.corpora import wikicorpus
if not sys.argv[1].endswith(".bz2"):
    wikicorpus.bz2.BZ2File = lambda path: open(path, "rb")
corpus = wikicorpus.WikiCorpus(sys.argv[1], int(sys.argv[2]), dictionary={})
sum(1 for _ in corpus.get_texts())
"""


def full_parse(code, site):
    """The text by mwparserfromhell's whole tree, without the elements that the product drops."""
    for node in code.nodes:
        if isinstance(node, Tag):
            if node.contents and str(node.tag).strip().lower() not in (*DROPPED_TAGS, "table"):
                yield from full_parse(node.contents, site)
            yield " " * (str(node.tag) in ("br", "li", "dd", "dt"))
        elif isinstance(node, Wikilink):
            prefix, colon, _ = str(node.title).partition(":")
            if not (
                colon
                and (
                    site.namespace(prefix) or (LANGUAGE_PREFIX.fullmatch(prefix) and not node.text)
                )
            ):
                yield from full_parse(node.text or node.title, site)
        else:
            yield mwparserfromhell.wikicode.Wikicode([node]).strip_code(collapse=False)


def agreement(path):
    site, shared, total = read_site(path, None), 0, 0
    for page in ElementTree.fromstring(bz2.decompress(path.read_bytes())).iterfind("{*}page"):
        if page.findtext("{*}ns") == "0" and page.find("{*}redirect") is None:
            source = page.findtext(".//{*}text")
            full = "".join(full_parse(mwparserfromhell.parse(source, skip_style_tags=True), site))
            texts = text_and_categories(without_opaque(source), site)[0], re.sub("''+", "", full)
            ours, theirs = (Counter(re.findall(r"\w+", text)) for text in texts)
            shared, total = shared + (ours & theirs).total(), total + (ours | theirs).total()
    return shared, total


def main():
    data, cores = parser(__doc__).parse_args().data, thread_count()
    counts = [agreement(source) for source in real_markup(data)]
    counts.append(tuple(map(sum, zip(*counts, strict=True))))
    for name, (shared, total) in zip(("enwiki", "ltgwiki", "both"), counts, strict=True):
        show(name, f"{shared / total:.1%} of the words agree with a full parse")
    with tempfile.TemporaryDirectory() as name:
        plain, out = (
            write_repeated(real_markup(data), Path(name, "dump.xml"), 22),
            Path(name, "out"),
        )
        Path(name, "dump.xml.bz2").write_bytes(bz2.compress(plain.read_bytes()))

        def afresh(*words):
            shutil.rmtree(out, ignore_errors=True)
            run(*words)

        for path in (plain, Path(name, "dump.xml.bz2")):
            commands = {
                "ours": lambda p=path: afresh(sys.executable, "-c", OURS, p, out),
                "wikiextractor": lambda p=path: afresh(
                    SCRIPTS / "wikiextractor",
                    p,
                    "--no-templates",
                    "-q",
                    "--processes",
                    cores,
                    "-o",
                    out,
                ),
                "gensim": lambda p=path: afresh(sys.executable, "-c", GENSIM, p, cores),
            }
            times = side_by_side(commands, 1)
            show(
                f"{path.suffix}, {plain.stat().st_size / 1e6:.0f} MB of XML",
                *(f"{tool} {t:.1f} s" for tool, t in times.items()),
                f"{min(times['wikiextractor'], times['gensim']) / times['ours']:.1f}x",
            )


if __name__ == "__main__":
    main()
