import pytest

from tests.helpers import dump, fillers, page, write
from tests.test_wiki.helpers import build_test_index, labels, sql_table
from wiki.dump.mediawiki import read_site
from wiki.markup.site import ARTICLE, FILE, Site
from wiki.words import stop_words


@pytest.mark.parametrize(
    ("code", "language", "alias", "stop_word"),
    [
        ("nb", "nb", "Bilde", "og"),
        ("no", "no", "Bilde", "og"),
        ("yue", "yue", "图像", "的"),
        ("zh-yue", "yue", "图像", "的"),
        ("zh-Hant-TW", "zh", "图像", "的"),
        ("simple", "simple", "Image", "the"),
        ("de-x-formal", "de", "Bild", "und"),
    ],
)
def test_an_edition_is_recognised_by_its_name_or_its_language(code, language, alias, stop_word):
    site = read_site(write("wiki.xml", dump([], code)), None)
    assert site.language == language
    assert site.namespace(alias) == FILE
    assert stop_word in stop_words(site.language)


def test_another_editions_alias_is_part_of_a_title():
    assert Site.of("en", {}).namespace("Bilde") == ARTICLE


def test_norwegian_function_words_get_no_label():
    pages = [page(word, "x [[Kategori:Ord]]") for word in ("Og", "Er", "Hund")]
    assert labels(build_test_index(pages, "nb"), "og er hund") == [None, None, "Ord"]


# As MediaWiki's Language::ucfirst has them, with Wikimedia's overrides.
@pytest.mark.parametrize(
    ("language", "written", "stored"),
    [
        ("ka", "ძაღლები", "ძაღლები"),
        ("en", "ძაღლები", "ძაღლები"),
        ("tr", "inekler", "İnekler"),
        ("tr", "ışık", "Işık"),
        ("az", "it", "İt"),
        ("en", "iron", "Iron"),
        ("de", "ß", "ß"),
        ("hy", "և", "և"),
        ("hr", "ǆep", "Ǆep"),
        ("hr", "ǅep", "ǅep"),
        ("el", "ᾳ", "ᾼ"),
        ("ru", "ёж", "Ёж"),
        ("en", "ⅳ", "ⅳ"),
    ],
)
def test_first_letters(language, written, stored):
    assert Site.of(language, {}).normalise_title(written) == stored


def test_a_georgian_category_is_the_same_in_the_dump_and_in_sql():
    pages = [
        page("მგელი", "x {{box}}", id=5),
        page("Category:ძაღლები", "[[Category:ცხოველები]]", 14, id=6),
        *fillers("ცხოველები", 2),
    ]
    sql = [sql_table("categorylinks", "cl_from cl_to", "(5,'ძაღლები')")]
    assert labels(build_test_index(pages, "ka", sql), "მგელი") == ["ცხოველები"]


def test_turkish_words_find_titles_with_either_capital_i():
    pages = [page(word, "x [[Category:A]]") for word in ("İnek", "Işık", "Iowa")]
    assert labels(build_test_index(pages, "tr"), "inek İnek ışık Işık iowa") == ["A"] * 5
