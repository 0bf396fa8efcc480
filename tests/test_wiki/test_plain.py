import bz2
import html
import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.helpers import write
from wiki.dump import plain
from wiki.dump.extract import extract, site_of
from wikirescore import InputError

ARTICLES = {"Otter": "It swims.\nOften.", 'AT&T "Labs"': "1 < 2 & 3", "C#": ""}


def extract_columns(dump, *columns):
    dumps = [Path(dump)]
    extract(dumps, site_of(dumps, "en"), Path("shards"))
    shards = [
        pq.read_table(shard, columns=[*columns]) for shard in sorted(Path("shards").glob("*"))
    ]
    return [tuple(row.values()) for shard in shards for row in shard.to_pylist()]


def write_files(files):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        write(name, content)


def as_doc(number, title, text):
    """As wikiextractor 3.1 writes an article by default, and below with --json."""
    start = f'<doc id="{number}" url="https://x.org/wiki?curid={number}" title="{title}">'
    return f"{start}\n{title}\n\n{text}\n\n</doc>\n"


def as_json(number, title, text):
    fields = {"id": str(number), "revid": "9", "url": "x", "title": title, "text": text}
    return json.dumps(fields) + "\n"


@pytest.mark.parametrize("form", [as_doc, as_json])
@pytest.mark.parametrize("layout", ["folder", "compressed", "large files", "one file"])
def test_wikiextractors_output_is_read_as_articles(form, layout, monkeypatch):
    expected = [(number, *article) for number, article in enumerate(ARTICLES.items(), 1)]
    parts = []
    for number, title, text in expected:
        parts.append(form(number, html.escape(title), html.escape(text, quote=False)))
    files = {"out/AA/wiki_00": parts[0] + parts[1], "out/AB/wiki_00": parts[2]}
    if layout == "compressed":
        files = {f"{name}.bz2": bz2.compress(text.encode()) for name, text in files.items()}
    elif layout == "large files":
        monkeypatch.setattr(plain, "CHUNK_BYTES", 150)
        monkeypatch.setattr("rescoring.storage.files.BLOCK_BYTES", 20)
    elif layout == "one file":
        files = {"out": "".join(parts)}
    write_files(files)
    assert extract_columns("out", "id", "title", "text") == expected


def test_wikiextractors_links_leave_their_text():
    write("wiki_00", as_doc(1, "A", 'An &lt;a href="sea%20otter"&gt;otter&lt;/a&gt;.'))
    assert extract_columns("wiki_00", "text") == [("An otter.",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_doc(1, "A", "a") + as_doc(2, "B", "b")[:-9], "wiki_00:7: expected <doc"),
        (as_doc(1, "A", "a")[:-7] + as_doc(2, "B", "b"), "wiki_00:1: expected <doc"),
        (as_json(1, "A", "a") + as_json(2, "B", "b")[:-9], "wiki_00:2: .*truncated"),
        ("One article.\n\n\nAnother.\n", "without --text"),
    ],
)
def test_damaged_output_is_an_error(content, message):
    write_files({"out/AA/wiki_00": content})
    with pytest.raises(InputError, match=message):
        extract_columns("out", "title")


def test_a_folder_is_read_without_its_hidden_files_and_names_what_it_skips(caplog):
    write_files(
        {
            ".in/.git/index": b"DIRC\x9c\xff",
            ".in/cities/.ipynb_checkpoints/Paris.txt": "Old.",
            ".in/cities/._Paris.txt": b"\0\5",
            ".in/cities/Paris.txt": "A city.",
            ".in/config.json": '{"a": 1}',
            ".in/more.jsonl": '{"title": "Oak", "text": "A tree."}',
            ".in/set_notation.txt": "{1, 2} is a set.",
        }
    )
    assert extract_columns(".in", "title", "text") == [
        ("Paris", "A city."),
        ("Oak", "A tree."),
        ("set notation", "{1, 2} is a set."),
    ]
    assert "skipped 1 of its files, such as config.json" in caplog.text


@pytest.mark.parametrize(
    "entry",
    [
        {"title": "Oak", "text": "a < b", "categories": ["Trees"], "category": 7},
        {"title": "Oak", "text": "a < b", "category": ["Trees"]},
        {"title": "Oak", "text": "a < b", "category": "Trees"},
        {"title": "Oak", "text": "a < b", "categories": "Category:trees"},
        {"Title": "Oak", "Text": "a < b", "Categories": ["Trees"]},
        {"headword": "oak", "definition": "a < b", "category": "Trees"},
    ],
)
def test_json_fields_under_their_other_names(entry, caplog):
    write("a.jsonl", json.dumps(entry))
    assert extract_columns("a.jsonl", "title", "text", "categories") == [
        ("Oak", "a < b", ["Trees"])
    ]
    assert not caplog.text


def test_fields_that_may_hold_what_is_missing_are_named(caplog):
    write("a.jsonl", '{"id": 1, "lemma": "Oak", "text": "a", "tags": ["Trees"]}')
    assert extract_columns("a.jsonl", "title") == [("a.jsonl line 1",)]
    assert "no title and no categories, and these fields are not read: lemma, tags" in caplog.text


def test_a_cirrussearch_dump():
    lines = []
    for namespace, title in [(0, "Oak"), (14, "Trees"), (2, "A user")]:
        entry = {"namespace": namespace, "title": title, "text": "a", "category": ["Plants"]}
        lines += ['{"index": {"_id": "1"}}', json.dumps(entry)]
    assert extract_columns(write("cirrus.json", lines), "title", "namespace", "categories") == [
        ("Oak", 0, ["Plants"]),
        ("Trees", 14, ["Plants"]),
    ]
