import random

import pytest

from rescoring.text.tokens import Numbering
from tests.helpers import page, write
from tests.test_wiki.helpers import build_test_index, sql_table
from wiki.dump.sql import SqlTables
from wikirescore import InputError

CREATE = "CREATE TABLE `categorylinks` (\n  `cl_from` int,\n  `cl_to` blob,\n  KEY (`cl_to`)\n);\n"
INSERT = "INSERT INTO `categorylinks` VALUES "


def links(*paths):
    names = Numbering()
    pairs = []
    for page_ids, categories in SqlTables(paths).category_links(names):
        titles = list(names)
        for page_id, category in zip(page_ids, categories, strict=True):
            pairs.append((page_id, titles[category]))
    return pairs


def linktarget(rows="(7,14,'Mammals'),(8,14,'Trees'),(9,14,'Instruments'),(10,0,'Oak')"):
    return sql_table("linktarget", "lt_id lt_namespace lt_title", rows)


def test_a_table_with_both_layouts_uses_whichever_column_is_filled():
    rows = "(1,'Mammals',NULL),(2,'',8),(3,'',9),(4,'Trees',8)"
    table = sql_table("categorylinks", "cl_from cl_to cl_target_id", rows)
    expected = [(1, "Mammals"), (2, "Trees"), (3, "Instruments"), (4, "Trees")]
    assert links(table, linktarget()) == expected
    with pytest.raises(InputError, match="linktarget.sql.gz to --sql"):
        links(table)


def test_mysql_8_marks_binary_strings_in_every_table():
    table = sql_table("categorylinks", "cl_from cl_sortkey cl_target_id", "(1,_binary 'W',7)")
    assert links(table, linktarget("(7,14,_binary 'Big_cats')")) == [(1, "Big cats")]
    props = sql_table("page_props", "pp_page pp_propname", "(4,_binary 'hiddencat'),(5,'x')")
    assert SqlTables([props]).excluded_pages().tolist() == [4]


@pytest.mark.parametrize(
    "statements",
    [
        INSERT + "(1,'A'),(2,'B');",
        INSERT + "\r\n(1, 'A'),\r\n('2', 'B');\r\n",
        INSERT + "(1,'A');\n" + INSERT + "(2,'B');",
        INSERT + "(1,0x41),(2,X'42');",
        "REPLACE INTO categorylinks VALUES (1,'A'),(2,'B');",
        "INSERT  IGNORE INTO \"categorylinks\" VALUES (1,'A'),(2,'B');",
        "INSERT INTO `categorylinks` (`cl_to`, `cl_from`) VALUES ('A',1),('B',2);",
    ],
)
def test_every_option_of_mysqldump_reads_alike(statements):
    assert links(write("table.sql", CREATE + statements)) == [(1, "A"), (2, "B")]


def test_any_title_survives_its_quoting():
    rng = random.Random(0)
    titles = ["".join(rng.choices("a'\"\\(),;é", k=rng.randint(1, 8))) for _ in range(500)]
    rows = []
    for number, title in enumerate(titles):
        escaped = title.replace("\\", "\\\\").replace("'", rng.choice(["''", "\\'"]))
        value = rng.choice([f"'{escaped}'", f"_binary '{escaped}'", f"0x{title.encode().hex()}"])
        rows.append(f"({number},{value})")
    assert links(write("table.sql", f"{CREATE}{INSERT}{','.join(rows)};")) == [*enumerate(titles)]


def test_a_table_may_come_in_parts():
    parts = [write(f"{n}.sql", f"{CREATE}{INSERT}({n},'A');") for n in (1, 2)]
    assert links(*parts) == [(1, "A"), (2, "A")]


@pytest.mark.parametrize(
    ("statements", "message"),
    [
        (INSERT + "\n(1,'A'),\n(2,'B',3),\n(4,'C');", "table.sql:8: expected a row of 2 values"),
        (INSERT + "(1,'A'),(2),(3,'C');", r"table.sql:6: expected a row of 2 values at \"\(2\)"),
        (INSERT + "(1,UNHEX('41'));", "table.sql:6: expected a row"),
        (INSERT + "(1,'A');\n(2,'B');", "table.sql:7: expected INSERT INTO"),
        (INSERT + "(1,'A'),\n(2,", "table.sql:7: the table is cut off"),
        (INSERT + "('x','A');", "an id is not a number"),
        (INSERT + "(1,''),(2,'');", "2 of its 2 rows name no known category"),
        ("INSERT INTO `page_props` VALUES (1,'A');", "table.sql:6: rows of another table"),
    ],
)
def test_a_row_that_does_not_parse_is_an_error(statements, message):
    with pytest.raises(InputError, match=message):
        links(write("table.sql", CREATE + statements))


def test_tables_from_another_wiki_are_refused():
    table = sql_table("categorylinks", "cl_from cl_target_id", "(5,7),(6,8),(7,99)")
    assert links(table, linktarget()) == [(5, "Mammals"), (6, "Trees")]
    with pytest.raises(InputError, match="from the same dump"):
        links(table, linktarget("(7,14,'Mammals')"))
    with pytest.raises(InputError, match="none of the dump's page ids"):
        build_test_index([page("Cat", "x", id=1)], sql=[table, linktarget()])
