"""Large dumps, made by repeating real pages under distinct titles."""

import bz2
import re
from pathlib import Path

from gensim.test.utils import datapath

from wiki.articles import Pages
from wikirescore.commands.demo import EXCERPT


def real_markup(data):
    return [Path(datapath(EXCERPT)), data / "wiki/ltgwiki.xml.bz2"]


def write_repeated(sources, path, copies):
    texts = [bz2.decompress(source.read_bytes()) for source in sources]
    pages = b"".join(text[text.index(b"  <page>") : text.rindex(b"</mediawiki>")] for text in texts)
    with path.open("wb") as file:
        file.write(texts[0][: texts[0].index(b"  <page>")])
        for copy in range(copies):
            mark = bytes([97 + copy % 26, 97 + copy // 26 % 26, 97 + copy // 676])
            file.write(
                re.sub(
                    rb"<id>(?=\d)",
                    b"<id>%d" % (copy + 1),
                    pages.replace(b"</title>", mark + b"</title>"),
                )
            )
        file.write(b"</mediawiki>\n")
    return path


def articles_of(index):
    """Each stored article's title and text, as JSON Lines would have them."""
    pages = Pages(index.path / "pages")
    for shard in pages.shards:
        yield from (row for row in pages.read(shard, ["title", "text"]).to_pylist() if row["text"])
