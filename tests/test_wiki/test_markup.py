import random

import pytest

from wiki.markup import links
from wiki.markup.site import Site
from wiki.markup.wikitext import text_and_categories, without_opaque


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
        ("* [http://x.org a]\n#: [[wikt:b|b]] [c]\n; [d]", "a\nb [c]\n[d]"),
        ("!Kung is a language.\nb\n|x| is a size.", "!Kung is a language.\nb\n|x| is a size."),
        ("[[Media:a.jpg|b]] [[:File:c.jpg|d]] [[commons:File:e.jpg|f]]", "b d f"),
    ],
)
@pytest.mark.parametrize("tokenizer", ["c", "python"])
def test_text(source, text, tokenizer, monkeypatch):
    if tokenizer == "python":
        monkeypatch.setattr(links, "CTokenizer", None)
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


CAPTIONS = [
    "[[File:Mill.jpg|thumb|300px|The mill\nseen from the [[weir]]]]",
    "[[Image:a.png\n|thumb\n|x {{legend|y}}\n\n* x [1]\n]]",
    "[[ file : a.ogg|x\n[http://x.org y]]]",
    "[[File:a.png|x [[File:b.png|y\n[[z]]]] [[x|y]]\n]]",
    "[[File:a.png|x\n{|\n|y\n|}\n]]",
    "[[File:a.png|x [0, 1) or (0, 1] y]]",
    "[[Unlisted alias:a.JPG|thumb|x]]",
]
TABLE_STARTS = [
    "{| class=x",
    ":: {| {{style}}",
    "<center>{|",
    "{{Table start|x}}",
    "{{Table start}} class=x",
    "{{(!}} class=x",
    "{{{!}}",
    "<TABLE border=1>",
]
TABLE_ROWS = [
    "|-\n| rowspan=2|x\n| y",
    "|+ x\n!x\n!y\n|-\n|x||y",
    "|-\n| x\n* y\n\ny\n|-\n| x",
    "|-\n| x\n{{flag}}\ny\n|-\n{{row}}\n|-",
    "|-\n|\n{|\n|x\n|}\ny\n|x",
    "{{!}}-\n{{!}} x",
    "<tr><td>x</td>\n<TD>y</TD></tr>",
]
TABLE_ENDS = ["|}", " |}", "{{end}}", "{{!)}}", "{{!}}}", "</table>"]


@pytest.mark.parametrize("caption", CAPTIONS)
def test_a_caption_goes_however_it_is_written(caption):
    assert clean(f"a\n{caption}\nb {caption} c")[0] == "a\nb  c"


def test_a_caption_left_open_takes_only_its_line():
    assert clean("a\n[[File:x.jpg|thumb|y]\nb [[c]]\n== d ==\ne ]]")[0] == "a\nb c\nd\ne ]]"


def test_prose_stays_between_tables_that_templates_close_and_open():
    first = "{| class=wikitable\n|-\n| a || b\n{{end}}"
    second = "{{Table start}}\n|-\n| c || d\n|}"
    assert clean(f"One.\n{first}\nTwo.\n{second}\nThree.")[0] == "One.\nTwo.\nThree."


def test_prose_stays_after_a_table_that_is_never_closed():
    source = "a\n{| class=x\n|y\nb\n{|\n|y\n|}\nc"
    assert clean(source)[0] == "a\nb\nc"
    assert clean("a\n{|\n|y\n== b ==\nc\n|}\nd")[0] == "a\nb\nc\nd"


def test_tables_and_captions_in_any_order_leave_exactly_the_prose():
    rng = random.Random(0)
    for _ in range(3000):
        prose = [f"Prose {number}." for number in range(rng.randint(2, 6))]
        lines = [prose[0]]
        for sentence in prose[1:]:
            table = [rng.choice(part) for part in (TABLE_STARTS, TABLE_ROWS, TABLE_ENDS)]
            lines += table if rng.random() < 0.8 else [rng.choice(CAPTIONS)]
            lines.append(sentence)
        source = rng.choice(["\n", "\n\n"]).join(lines)
        assert clean(source)[0].split("\n") == prose, source


def test_deeply_nested_tables_around_long_prose_still_end():
    source = "\n{|" * 50_000 + "\n== a ==\n" + "b " * 200_000 + "\n|}" * 50_000
    assert clean(source)[0].count("b") == 200_000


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
        "[[File:a|",
        "[[File:a|[[b|[[c]]\n",
        "[[File:a|[b\n",
        "\n{{a}}\n|-\n==b==",
        "\n!a\nb",
        "<td>",
    ],
)
def test_endless_unclosed_markup_still_ends(unit):
    """At this size, anything quadratic would outlast the whole test run."""
    text, categories = clean("start\n" + unit * (400_000 // len(unit)) + "\nend [[Category:A]]")
    assert text.startswith("start")
    assert text.endswith("end")
    assert categories == ["A"]
