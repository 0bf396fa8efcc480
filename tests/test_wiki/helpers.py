"""Small indexes and SQL tables for the tests of the wiki package."""

import gzip
import shutil

from tests.helpers import dump, write
from wikirescore import Labelling, build_index


def build_test_index(pages, language="en", sql=(), min_pages=2, **labelling):
    """Build a new index of these pages, without topics."""
    shutil.rmtree("index", ignore_errors=True)
    source = write("wiki.xml", dump(pages, language))
    settings = Labelling(min_pages=min_pages, **labelling)
    return build_index("index", source, sql=sql, topics=(), labelling=settings)


def labels(index, text):
    """Return the label of each word of the text."""
    words = text.split()
    return index.word_labels(words).lookup(words)


def sql_table(name, columns, rows):
    """Write a table as mysqldump does. Each "?" in the rows becomes a byte that is not UTF-8."""
    lines = [
        f"CREATE TABLE `{name}` (",
        *(f"  `{column}` blob," for column in columns.split()),
        "  PRIMARY KEY (`x`)",
        ");",
        f"INSERT INTO `{name}` VALUES {rows};\n",
    ]
    data = "\n".join(lines).encode().replace(b"?", b"\xff")
    return write(f"{name}.sql.gz", gzip.compress(data))
