import shutil
from collections import Counter

import numpy as np
import pytest

from tests.helpers import fillers, page, write
from tests.test_wiki.helpers import build_test_index, labels, sql_table
from wiki.categories.noise import is_noise
from wikirescore import InputError, Labelling, build_index, label


def test_the_papers_example(german_index):
    result = label(german_index, ["Recherche für seine Kolumne", "Säule"])
    kolumne = result.sentences[0].words[3]
    säule = result.sentences[1].words[0]
    assert result.min_pages == 10
    assert kolumne.climb == (("Journalismus", 13),)
    assert säule.climb == (("Stütze (Bau)", 2), ("Bauwesen nach Bauteil", 15))
    assert (result.coverage, result.classes) == (2 / 5, 2)


def test_words_match_as_they_occur_in_mt_text(german_index):
    building = "Bauwesen nach Bauteil"
    assert labels(german_index, "kolumnen SÄULE sa\u0308ulen Glosse") == [
        "Journalismus",
        building,
        building,
        "Journalismus",
    ]
    assert labels(german_index, "Bogen") == [building]  # past its disambiguation page
    # A function word; a cycle and a birth year.
    assert labels(german_index, "für Einsiedler nirgends") == [None] * 3


def test_escaped_words_and_either_chinese_script():
    pages = [page("AT&T", "x [[Category:A]]"), *fillers("A", 2)]
    assert labels(build_test_index(pages), "at&amp;t") == ["A"]
    pages = [
        page("柏林", "x [[Category:歐洲首都]]"),
        page("倫敦", "x [[分类:欧洲首都]]"),
        page("巴黎", "x [[Category:欧洲首都]]"),
    ]
    assert labels(build_test_index(pages, "zh"), "柏林 伦敦 倫敦") == ["歐洲首都"] * 3


def test_redirect_chains_loops_and_redirected_categories():
    pages = [
        page("Aaa", "", redirect="Bbb"),
        page("Bbb", "#redirect: [[ccc#Part|x]]"),
        page("Ccc", "x [[Category:Old]]"),
        page("Category:Old", "{{Category redirect|New}}", 14),
        page("Ddd", "#REDIRECT [[Eee]]"),
        page("Eee", "#REDIRECT [[Ddd]]"),
        page("Fff", "#REDIRECT [[Nowhere]]"),
        *fillers("New", 2),
    ]
    assert labels(build_test_index(pages), "aaa bbb ccc ddd fff") == [
        "New",
        "New",
        "New",
        None,
        None,
    ]


@pytest.mark.parametrize(
    "text", ["__HIDDENCAT__", "{{Hidden category}}", "[[Category:Hidden categories]]"]
)
def test_hidden_categories_are_left_out(text):
    pages = [
        page("Cat", "x [[Category:Upkeep]] [[Category:Pets]]"),
        *fillers("Upkeep", 9),
        *fillers("Pets", 2),
    ]
    assert labels(build_test_index(pages), "cat") == ["Upkeep"]
    assert labels(build_test_index([*pages, page("Category:Upkeep", text, 14)]), "cat") == ["Pets"]


def test_noise_is_told_from_meaning():
    noise = [
        "1961 births",
        "Living people",
        "Physics stubs",
        "Articles with dead links",
        "2002 software",
        "Gestorben 1900",
        "Use dmy dates",
    ]
    meaningful = [
        "Particles",
        "Birth control",
        "Stubai Alps",
        "ISO 9000",
        "20th-century writers",
        "Mannheim",
        "Web pages design",
    ]
    assert all(map(is_noise, noise))
    assert not any(map(is_noise, meaningful))


def test_a_name_does_not_label_the_common_word():
    prose = "They saw the parade go by the parade ground in a parade of Zorbs."
    pages = [
        page("Parade (band)", "The band Parade sang. [[Category:Bands]]"),
        page("Zorb", "A Zorb. [[Category:Bands]]"),
    ]
    assert labels(build_test_index([*pages, *fillers("Bands", 3, prose)]), "parade zorb") == [
        None,
        "Bands",
    ]


def test_a_plain_title_beats_a_qualified_one():
    pages = [
        page("Column (periodical)", "A long text. [[Category:Press]]"),
        *fillers("Press", 3),
        *fillers("Building", 3),
    ]
    assert labels(build_test_index(pages), "columns") == ["Press"]
    pages.append(page("Column", "x [[Category:Building]]"))
    assert labels(build_test_index(pages), "columns") == ["Building"]


@pytest.mark.parametrize(
    ("prefer", "expected"), [("first", "B"), ("largest", "C"), ("smallest", "A")]
)
def test_the_choice_among_several_categories(prefer, expected):
    pages = [
        page("Cat", "x [[Category:B]][[Category:C]][[Category:A]]"),
        *fillers("A", 2),
        *fillers("B", 3),
        *fillers("C", 4),
    ]
    assert labels(build_test_index(pages, prefer=prefer), "cat") == [expected]


def test_the_threshold_follows_from_max_classes_without_the_dump():
    pages = [page(f"Category:C{size}", "[[Category:Top]]", 14) for size in (11, 12, 13)]
    pages += fillers("Top", 20)
    for word, size in (("Cat", 11), ("Dog", 12), ("Elk", 13)):
        pages += [page(word, f"x [[Category:C{size}]]"), *fillers(f"C{size}", size - 1)]
    assert labels(build_test_index(pages, min_pages=None), "cat dog elk") == ["C11", "C12", "C13"]
    write("wiki.xml", "gone")
    index = build_index("index", labelling=Labelling(max_classes=2))
    assert labels(index, "cat dog elk") == ["Top", "Top", "C13"]
    assert labels(index, "cat dog") == ["C11", "C12"]
    assert labels(build_index("index", labelling=Labelling(min_pages=23)), "cat") == [None]


@pytest.mark.parametrize("seed", range(3))
def test_the_climb_equals_a_breadth_first_search(seed):
    rng = np.random.default_rng(seed)
    words = [f"Q{a}{b}z" for a in "abcdef" for b in "abcdef"]
    categories = [f"C{n}" for n in range(40)]
    parents = {}
    pages = []
    for name in [*words, *categories]:
        drawn = rng.integers(40, size=rng.integers(3))
        parents[name] = {categories[n] for n in drawn} - {name}
        text = "x" + "".join(f"[[Category:{parent}]]" for parent in sorted(parents[name]))
        pages.append(page(name, text) if name in words else page(f"Category:{name}", text, 14))
    sizes = Counter(parent for names in parents.values() for parent in names)

    index = build_test_index(pages, min_pages=3, max_climb=2)
    for word, word_label in zip(words, labels(index, " ".join(words)), strict=True):
        level = {word}
        nearest_large = set()
        for _ in range(3):
            level = {parent for name in level for parent in parents[name]}
            nearest_large = {name for name in level if sizes[name] > 3}
            if nearest_large:
                break
        if nearest_large:
            assert word_label in nearest_large
            assert sizes[word_label] == max(sizes[name] for name in nearest_large)
        else:
            assert word_label is None


@pytest.mark.parametrize("layout", ["old", "new"])
def test_categories_that_templates_add(layout):
    pages = [
        page(word, "x {{Infobox}}", id=n) for n, word in enumerate(["Cat", "Dog", "Elk", "Fox"], 1)
    ]
    pages.append(page("Category:Upkeep", "{{Unknown template}}", 14, id=9))
    names = {7: r"Noah\'s_animals", 8: "Upkeep"}
    links = [(page_id, target) for page_id in (1, 2, 3, 4, 77) for target in (8, 7)]
    if layout == "old":
        rows = ",".join(
            rf"({page_id},'{names[target]}','?),(\\','page')" for page_id, target in links
        )
        sql = [sql_table("categorylinks", "cl_from cl_to cl_sortkey cl_type", rows)]
    else:
        rows = ",\n".join(f"({page_id},'?','page',{target})" for page_id, target in links)
        sql = [sql_table("categorylinks", "cl_from cl_sortkey cl_type cl_target_id", rows)]
        with pytest.raises(InputError, match="linktarget"):
            build_test_index(pages, sql=sql)
        rows = f"(6,0,'Cat'),(7,14,'{names[7]}'),(8,14,'Upkeep')"
        sql.append(sql_table("linktarget", "lt_id lt_namespace lt_title", rows))
    rows = "(9,'hiddencat',''),(4,'disambiguation',NULL)"
    sql.append(sql_table("page_props", "pp_page pp_propname pp_value", rows))
    assert labels(build_test_index(pages), "cat") == [None]
    assert labels(build_index("index", sql=sql), "cat fox") == ["Noah's animals", None]
    shutil.rmtree("index/categories")
    with pytest.raises(InputError, match="give --sql again"):
        build_index("index")
