import bz2
import json
import shutil
from pathlib import Path

import pytest

from tests.helpers import dump, fillers, page, write
from wiki.articles import Pages
from wiki.dump import extract, mediawiki
from wikirescore import Index, InputError, Retrieval, build_index, label

PAGES = fillers("A", 60, "Some text.")


def titles(index="index"):
    return Pages(Path(index, "pages")).read_metadata()["title"].to_pylist()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(mediawiki, "CHUNK_BYTES", 1000)


def test_multistream_files_and_several_parts_are_read_whole(monkeypatch):
    monkeypatch.setattr(extract, "MIN_BYTES_FOR_PROCESSES", 0)
    header, _, rest = dump(PAGES[:40]).partition("<page>")
    streams = [header, *f"<page>{rest}".splitlines(keepends=True)]
    write("a.xml.bz2", b"".join(bz2.compress(stream.encode()) for stream in streams))
    write("b.xml", "\ufeff" + dump(PAGES[40:]).replace("\n", "\r\n"))
    build_index("index", ["a.xml.bz2", "b.xml"], topics=())
    assert titles() == [f"A {n} x" for n in range(60)]


def test_old_exports_history_and_other_namespaces():
    old = "<page><title>{}</title><revision><text>was</text></revision>"
    old += "<revision><text>{}</text></revision></page>"
    pages = [old.format("Cat", "is"), old.format("Category:Pets", ""), page("Talk:Cat", "chat", 1)]
    index = build_index("index", write("wiki.xml", dump(pages)), topics=())
    assert titles() == ["Cat", "Pets"]
    assert [line for part in index.sentences() for line in part.lines()] == ["is"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.xml", dump(PAGES)[:-200], r"a.xml:\d+: the dump is cut off"),
        ("a.xml", dump(PAGES).removesuffix("</mediawiki>\n"), "cut off"),
        ("a.xml.bz2", bz2.compress(dump(PAGES).encode())[:-30], "cut off"),
        (
            "a.xml.bz2",
            bz2.compress(dump(PAGES * 9)[:-200].encode()) + bz2.compress(b"x" * 99)[:-9],
            "cut off",
        ),
        (
            "a.xml",
            dump([PAGES[0], "<page><title>a & b</title></page>"]),
            "a.xml:5: not well-formed",
        ),
        ("a.xml", dump(["<page>" + "<a>" * 500 + "</a>" * 500 + "</page>"]), "Excessive depth"),
        (
            "a.xml",
            '<!DOCTYPE x [<!ENTITY e "boom">]>' + dump(["<page><title>&e;</title></page>"]),
            "not well-formed",
        ),
        ("a.xml", dump(PAGES).encode("utf-16"), "not UTF-8"),
        ("a.xml", "<html>Not result</html>", "not a MediaWiki"),
        ("a.xml", dump([]), "holds no articles"),
        ("a.jsonl", '{"text": "a"}\n{"title": "b"}', "a.jsonl:2: .*text"),
    ],
    ids=range(11),
)
def test_a_bad_dump_is_an_error_and_leaves_the_earlier_index(name, content, message):
    build_index("index", write("good.xml", dump(PAGES)), topics=())
    with pytest.raises(InputError, match=message):
        build_index("index", write(name, content), topics=())
    assert len(titles()) == 60
    assert sorted(path.name for path in Path().iterdir()) == sorted([name, "good.xml", "index"])


def test_an_interrupted_build_resumes(small_chunks, monkeypatch):
    written = []
    write_shard = extract.write_shard

    def write_until_interrupted(pages, path):
        if len(written) == 3 and not resumed:
            raise KeyboardInterrupt
        write_shard(pages, path)
        written.append(path.name)

    monkeypatch.setattr(extract, "write_shard", write_until_interrupted)
    monkeypatch.setattr("rescoring.runtime.threads._limit", 1)
    resumed = False
    source = write("wiki.xml", dump(PAGES * 20))
    with pytest.raises(KeyboardInterrupt):
        build_index("index", source, topics=())
    with pytest.raises(InputError, match="does not exist"):
        Index("index")
    resumed = True
    build_index("index", source, topics=())
    assert len(titles()) == 1200
    assert len(written) == len(set(written)) > 10


@pytest.mark.parametrize(
    "file", ["categories/words.parquet", "terms/idf.npy", "lsa/vectors.npy", "lsa/manifest.json"]
)
def test_a_damaged_part_is_named_and_can_be_built_again(german_index, file):
    shutil.copytree(german_index.path, "index")
    write(f"index/{file}", Path("index", file).read_bytes()[:-9])
    with pytest.raises(InputError, match=f"index/{Path(file).parent}: damaged"):
        label("index", ["Säule"])
    shutil.rmtree(Path("index", file).parent)
    build_index("index", topics=["lsa"])
    assert label("index", ["Säule"]).sentences[0].articles


def test_running_again_adds_only_what_is_missing():
    source = write("wiki.xml", dump([page(f"T{n}", f"alpha{'s' * n} beta") for n in range(5)]))
    index = build_index("index", source, topics=["tfidf"])
    before = {path: path.stat().st_mtime_ns for path in Path("index").glob("*/*")}
    with pytest.raises(InputError, match="--topics lsa"):
        index.retriever(Retrieval())
    assert build_index("index", source).spaces == ["tfidf", "lsa"]
    assert before == {path: path.stat().st_mtime_ns for path in before}


@pytest.mark.parametrize("form", ["jsonl", "folder"])
def test_a_chinese_dictionary_with_short_unsegmented_entries(form):
    entries = {
        "猫": "猫是一种动物，捕捉老鼠。",
        "钢琴": "鋼琴是演奏音樂的樂器。",
        "河": "河流进入大海。",
    }
    if form == "jsonl":
        source = write(
            "d.jsonl",
            [json.dumps({"title": title, "text": text}) for title, text in entries.items()],
        )
    else:
        source = Path("d")
        source.mkdir()
        for title, text in entries.items():
            write(source / f"{title}.txt", text)
    result = label(build_index("index", source, language="zh"), ["我喜欢音乐", "老鼠 很 小"])
    assert [sentence.articles[0][0] for sentence in result.sentences] == ["钢琴", "猫"]
