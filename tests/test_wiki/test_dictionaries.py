"""WordNet and dictd files as encyclopedias. The entries here are made up."""

import gzip
from pathlib import Path

import pytest

import wikirescore as wr
from tests.helpers import dump, fillers, page, write
from wiki.dump.dictd import DIGITS

LICENCE = "  1 A licence, as each file starts with.  "
DATA = [
    "00000100 03 n 01 creature 0 000 | a living thing  ",
    "00000200 05 n 01 wolfkind 0 001 @ 00000100 n 0000 | wolves and their kin  ",
    '00000300 05 n 02 hound 0 hunting_dog 0 001 @ 00000200 n 0000 | it barks; "hounds bark"  ',
    "00000400 18 n 02 rascal 0 hound 1 001 @ 00000500 n 0000 | a dishonest swindler or cheat  ",
    "00000500 18 n 01 person 0 001 @ 00000100 n 0000 | a human  ",
    "00000600 18 n 01 Ada_Quill 0 001 @i 00000500 n 0000 | a writer  ",
]
INDEX = [
    "ada_quill n 1 1 @ 1 0 00000600  ",
    "creature n 1 0 1 1 00000100  ",
    "hound n 2 1 @ 2 1 00000300 00000400  ",
    "hunting_dog n 1 1 @ 1 0 00000300  ",
    "person n 1 1 @ 1 1 00000500  ",
    "rascal n 1 1 @ 1 0 00000400  ",
    "wolfkind n 1 1 @ 1 0 00000200  ",
]
ENTRIES = {
    ("00-database-short",): "A tiny dictionary\n",
    (
        "quern",
        "querns",
    ): "Quern \\Quern\\, n. [From somewhere.]\n   A hand mill for\n   {grain}.\n\n",
    ("quern",): "Quern, v. To grind café beans.\n",
}


def write_wordnet(end="\n"):
    Path("wordnet").mkdir()
    write("wordnet/data.noun", end.join([LICENCE, *DATA, ""]))
    write("wordnet/index.noun", end.join([LICENCE, *INDEX, ""]))


def write_dictd():
    def base64(number):
        return bytes([DIGITS[number // 64], DIGITS[number % 64]]).decode()

    data, lines = b"", []
    for headwords, text in ENTRIES.items():
        lines += [f"{w}\t{base64(len(data))}\t{base64(len(text.encode()))}" for w in headwords]
        data += text.encode()
    write("tiny.dict.dz", gzip.compress(data))
    write("tiny.index", sorted(lines))


def build(*sources, min_pages=1):
    labelling = wr.Labelling(min_pages=min_pages)
    return wr.build_index("index", sources, topics=(), labelling=labelling, overwrite=True)


def climbs(index, sentence):
    words = wr.label(index, sentence).sentences[0].words
    return {word.word: [name for name, _ in word.climb] for word in words if word.label}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_wordnets_hypernyms_are_the_graph(end):
    write_wordnet(end)
    index = build("wordnet")
    assert climbs(index, "the hounds") == {"hounds": ["wolfkind.n.01", "creature.n.01"]}
    assert climbs(index, "that hound is a dishonest cheat") == {"hound": ["person.n.01"]}
    assert climbs(index, "ada quill") == {"ada": ["person.n.01"], "quill": ["person.n.01"]}


@pytest.mark.parametrize("name", ["tiny.index", "tiny.dict.dz"])
def test_a_dictd_headword_has_all_its_entries(name):
    write_dictd()
    lines = [line for block in build(name).sentences() for line in block.lines()]
    assert lines == ["Quern , n. A hand mill for grain.", "Quern, v. To grind café beans."]
    assert wr.label("index", "querns").sentences[0].words[0].article == "Quern"


def test_several_sources_make_one_index():
    write_wordnet()
    write_dictd()
    write("wiki.xml", dump([page("Oboe", "Reeds. [[Category:Music]]"), *fillers("Music", 3)]))
    index = build("wordnet", "tiny.index", "wiki.xml")
    assert climbs(index, "oboe rascal") == {"oboe": ["Music"], "rascal": ["person.n.01"]}
    write("list", ["0 ||| reeds grain swindler zither ||| F= 0"])
    assert wr.score("list", "index").column("Wiki0.unknown") == 1


@pytest.mark.parametrize(
    ("file", "content", "source", "message"),
    [
        ("wordnet/data.noun", "00000100 03 n zz", "wordnet", "data.noun:1: not a line of WordNet"),
        ("wordnet/index.noun", INDEX[0], "wordnet", "do not agree"),
        ("tiny.index", "quern 12", "tiny.index", "tiny.index:1: expected a headword"),
        ("tiny.index", "quern\tA\tZZZ", "tiny.index", "past the dictionary's end"),
        ("tiny.dict.dz", "text", "tiny.index", "tiny.dict.dz: damaged"),
        ("alone.index", "a\tA\tB", "alone.index", "needs both"),
    ],
)
def test_a_damaged_dictionary_gets_one_message(command, file, content, source, message):
    write_wordnet()
    write_dictd()
    write(file, content)
    status, _, error = command("build-wikicat", "index", "--dump", source, "--quiet")
    assert (status, error.count("\n"), Path("index").exists()) == (2, 1, False)
    assert message in error


def test_sources_in_different_languages_are_refused():
    write_wordnet()
    write("wiki.xml", dump([page("Oboe", "Ein Instrument.")], "de"))
    with pytest.raises(wr.InputError, match="in de and en"):
        build("wiki.xml", "wordnet")
