"""Labels for names of several words, and for a word's sense in its sentence."""

import pytest

import wikirescore as wr
from lm.factors.tags import category_of
from lm.model import Model
from tests.helpers import fillers, page, table_of_texts, write
from tests.test_wiki.helpers import build_test_index
from wiki.categories.phrases import hash_phrase

PROSE = "They saw the police, and then the police came. She was in the city."
PAGES = [
    page("New York", "A city on the Hudson. [[Category:America]]"),
    page("York", "A city on the Ouse. [[Category:Europe]]"),
    page("United States", "A federation. [[Category:America]]"),
    page("Hugo Chávez", "A president. [[Category:America]]"),
    page("Fly", "An insect; a fly has wings. [[Category:Insects]]"),
    page("The Police", "A band with a drummer and a singer. [[Category:Bands]]"),
    page("Mercury (planet)", "A planet in orbit near the Sun, with craters. [[Category:Space]]"),
    page("Mercury (element)", "A toxic metal in thermometers. [[Category:Chemistry]]"),
    *(
        filler
        for category in ("America", "Europe", "Insects", "Bands", "Space", "Chemistry")
        for filler in fillers(category, 3, PROSE)
    ),
]


def labels_in(index, sentence):
    words = wr.label(index, sentence).sentences[0].words
    return {word.word: word.label for word in words if word.label}


@pytest.mark.parametrize("spell", [str, str.lower])
def test_names_of_several_words(spell):
    index = build_test_index(PAGES)
    found = labels_in(index, spell("She flew from New York to the United States."))
    assert found == dict.fromkeys(spell("New York United States").split(), "America")
    assert labels_in(index, spell("In York, flies met Hugo Chavez.")) == {
        spell("York"): "Europe",
        "flies": "Insects",
        spell("Hugo"): "America",
        spell("Chavez"): "America",
    }
    assert labels_in(index, spell("We will fly, said the police.")) == {}


def test_the_sentence_chooses_the_sense():
    index = build_test_index(PAGES)
    assert labels_in(index, "mercury is toxic") == {"mercury": "Chemistry"}
    assert labels_in(index, "craters on mercury") == {"mercury": "Space"}


def test_link_anchors_choose_the_sense_and_add_names():
    assert labels_in(build_test_index(PAGES), "mercury and quicksilver") == {"mercury": "Space"}
    links = "[[mercury_(element)|mercury]] or [[Mercury (element)|quicksilver]]. " * 3
    index = build_test_index([*PAGES, page("Alchemy", links)])
    expected = {"mercury": "Chemistry", "quicksilver": "Chemistry"}
    assert labels_in(index, "mercury and quicksilver") == expected


def test_a_phrase_has_one_hash_however_it_is_tokenised():
    spellings = ["St. John's-Wood", "st . john &apos;s @-@ wood", "ST. JOHN ’S - WOOD"]
    assert len({hash_phrase(phrase, "en") for phrase in spellings}) == 1
    assert hash_phrase("a part", "en") != hash_phrase("apart", "en")
    assert hash_phrase("紐約 市", "zh") == hash_phrase("纽约市", "zh")


def test_a_models_labels_depend_only_on_the_prefix_and_the_list():
    build_test_index(PAGES)
    write("text", ["we saw new york .", "mercury is toxic .", "craters on mercury ."] * 5)
    small = wr.Architecture(embedding=4, layers=(4,))
    options = {"wiki": "index", "architecture": small, "training": wr.Training(epochs=1)}
    wr.train_lm("text", "lm", factors=["word", "category"], **options)
    lexicon = Model.load("lm").lexicon
    assert set(lexicon.rules.classes["category"]) == {"America", "Chemistry", "Space"}

    table = table_of_texts(
        ["new york .", "new ones .", "york ."],
        ["mercury is toxic .", "mercury is here ."],
        ["mercury is here ."],
    )
    tokens = lexicon.tokens_of(table)
    found = [[category_of(token) for token in line.split(" ")[:2]] for line in tokens.lines()]
    assert found == [
        [None, "America"],
        [None, None],
        ["Europe", None],
        ["Chemistry", None],
        ["Chemistry", None],
        ["Space", None],
    ]


def test_a_capital_within_a_sentence_is_no_common_noun():
    prose = "It is a bell that a bell ringer rings, and a bell tolls."
    pages = [page("Bell", "A bell is of bronze. [[Category:Music]]"), *fillers("Music", 3, prose)]
    index = build_test_index(pages)
    assert labels_in(index, "She heard a bell today.") == {"bell": "Music"}
    assert labels_in(index, "She joined Bell today.") == {}
