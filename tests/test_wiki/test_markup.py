import pytest

from wiki.dump.markup import text_and_categories, without_opaque
from wiki.dump.site import Site


def clean(source, language="en"):
    return text_and_categories(without_opaque(source), Site.of(language, {"Kategoreja": 14}))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("'''A''' [[b]]s and [[c (x)|d]]", "A bs and d"),
        ("a{{x|{{y|[[z]]}}|w}}b", "ab"),
        ("a<ref name=x/> b<ref name='y'>{{cite}} c</REF> d", "a b d"),
        ("a\n{| class=x\n|cell\n{|\n|inner\n|}\n|}\nb", "a\nb"),
        ("a [[File:x.jpg|thumb|A [[b|c]] [http://x.org d]]] e", "a  e"),
        ("[http://x.org label] and [http://x.org] [1]", "label and  [1]"),
        ("== Head ==\n* one\n#: two\n----\n__NOTOC__", "Head\none\ntwo"),
        ("a<br />b <small>c</small> 1 < 2 &amp; 3&nbsp;4", "a b c 1 < 2 & 3\u00a04"),
        ("a <!-- {{ --> b <nowiki>[[c]] ''d''</nowiki>", "a  b [[c]] ''d''"),
        ("[[de:Haus]] [[Star Trek: Voyager]] [[wikt:word|word]]", "Star Trek: Voyager word"),
        ("德国的-{zh-hans:州; zh-hant:邦}-是-{A|乙}--{H|zh-cn:甲}-", "德国的州是乙"),
        ("a {{unclosed b <ref>c", "a unclosed b c"),
        ("a <!-- never closed", "a"),
        ("a<table><td><table>b</table>c</table>d", "a  d"),
    ],
)
def test_text(source, text):
    assert clean(source) == (text, [])


@pytest.mark.parametrize(
    ("source", "categories"),
    [
        ("x[[Category:A]]", ["A"]),
        ("[[Category:A|key]] [[Category:A| ]]", ["A"]),
        ("[[ category : big_ \u200ehouses#top ]]", ["Big houses"]),
        ("[[Kategoreja:A]] [[Catégorie:B &amp; C]]", ["A", "B & C"]),
        ("{|\n| [[Category:A]]\n|}", ["A"]),
        ("<!-- [[Category:A]] --><nowiki>[[Category:B]]</nowiki> [[:Category:C]]", []),
        ("[[Category:{{year}} births]] <includeonly>[[Category:A]]</includeonly>", []),
    ],
)
def test_categories(source, categories):
    assert clean(source)[1] == categories


def test_an_alias_counts_only_in_its_own_edition():
    assert clean("[[CAT:甲]][[分類:乙]]", "zh") == ("", ["甲", "乙"])
    assert clean("[[CAT:A]]") == ("CAT:A", [])


@pytest.mark.parametrize(
    "unit",
    [
        "{{",
        "{{a|[[b|",
        "[[",
        "[[a:",
        "[[a:b|[",
        "[http://a ",
        "<ref>",
        "<ref ",
        "<a ",
        "\n{|",
        "-{",
        "__A",
        "[[a|" * 19 + "\n",
        "\n   ",
        "=",
        "&",
    ],
)
def test_endless_unclosed_markup_still_ends(unit):
    """At this size, anything quadratic would outlast the whole test run."""
    text, categories = clean("start\n" + unit * (400_000 // len(unit)) + "\nend [[Category:A]]")
    assert text.startswith("start") and text.endswith("end") and categories == ["A"]
