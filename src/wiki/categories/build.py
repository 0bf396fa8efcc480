"""Building the category graph from the stored pages."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rescoring.arrays import Bools, Ints, offsets_of
from rescoring.tokens import Numbering
from wiki.articles import Pages
from wiki.categories.headwords import Usage, choose_headwords
from wiki.categories.noise import HIDDEN_PARENTS, is_noise
from wiki.dump.site import ARTICLE, CATEGORY
from wiki.dump.sql import SqlTables
from wiki.words import one_script

MAX_REDIRECT_HOPS = 8


def build_graph(pages: Pages, sql: SqlTables, language: str, folder: Path) -> None:
    table = pages.without_text()
    namespaces = table["namespace"].to_numpy()
    excluded = table["excluded"].to_numpy() | np.isin(table["id"].to_numpy(), sql.excluded_pages())
    names = Numbering()
    category_rows = np.flatnonzero(namespaces == CATEGORY)
    own = np.full(len(table), -1, np.int32)  # the category that a category page describes
    own[category_rows] = names.ids(table["title"].take(category_rows).to_pylist())
    rows, categories = _links(table, sql, names)

    same = _merged_categories(table, category_rows, own, names, language)
    hidden = np.array([is_noise(name) for name in names], bool)
    hidden[own[category_rows[excluded[category_rows]]]] = True
    under_hidden = np.isin(categories, [names.get(name, -1) for name in HIDDEN_PARENTS])
    hidden[own[rows[under_hidden & (own[rows] >= 0)]]] = True
    hidden[same[hidden]] = True
    own[category_rows] = same[own[category_rows]]
    categories = same[categories]
    is_member = ~excluded & table["redirect"].is_null().to_numpy()
    is_member[category_rows] &= ~hidden[own[category_rows]]
    kept = is_member[rows] & ~hidden[categories] & (own[rows] != categories)
    rows, categories = _distinct(rows[kept], categories[kept])

    of_categories = own[rows] >= 0
    graph = {
        "name": pa.array(list(names), pa.large_string()),
        "size": np.bincount(categories, minlength=len(names)).astype(np.int32),
        "parents": _lists(own[rows[of_categories]], categories[of_categories], len(names)),
    }
    pq.write_table(pa.table(graph), folder / "categories.parquet", compression="zstd")
    articles = _follow_redirects(table, namespaces == ARTICLE)
    articles[excluded[articles]] = -1
    chosen = list(
        choose_headwords(table, namespaces == ARTICLE, articles, Usage(pages, language), language)
    )
    chosen_pages = pa.array([word.page if word.page >= 0 else None for word in chosen], pa.int64())
    words = {
        "key": pa.array([word.key for word in chosen], pa.large_string()),
        "title": table["title"].take(chosen_pages),
        "refusal": pa.array([word.refusal for word in chosen], pa.string()),
        "categories": _lists(rows, categories, len(table)).take(chosen_pages),
    }
    pq.write_table(pa.table(words), folder / "words.parquet", compression="zstd")


def _links(table: pa.Table, sql: SqlTables, names: Numbering) -> tuple[Ints, Ints]:
    """Rows of the table and their categories, from the wikitext first and then from SQL."""
    written = pc.list_flatten(table["categories"]).combine_chunks().dictionary_encode()
    rows = [pc.list_parent_indices(table["categories"]).to_numpy().astype(np.int32)]
    categories = [names.ids(written.dictionary.to_pylist())[written.indices.to_numpy()]]
    order = np.argsort(table["id"].to_numpy(), kind="stable").astype(np.int32)
    ids = table["id"].to_numpy()[order]
    for page_ids, linked in sql.category_links(names):
        found = np.searchsorted(ids, page_ids).clip(max=len(ids) - 1)
        rows.append(order[found[ids[found] == page_ids]])
        categories.append(linked[ids[found] == page_ids])
    return np.concatenate(rows), np.concatenate(categories)


def _merged_categories(
    table: pa.Table, category_rows: Ints, own: Ints, names: Numbering, language: str
) -> Ints:
    """The category that stands for each: its redirect's target, or its twin in another script."""
    targets = table["redirect"].take(category_rows).to_pylist()
    redirects = {own[row]: names[to] for row, to in zip(category_rows, targets, strict=True) if to}
    first_spellings: dict[str, int] = {}
    same = [first_spellings.setdefault(one_script(name, language), n) for name, n in names.items()]
    redirects = {same[source]: same[to] for source, to in redirects.items()}
    return np.array([redirects.get(number, number) for number in same], np.int32)


def _follow_redirects(table: pa.Table, is_article: Bools) -> Ints:
    """The row where each row's redirects end, or -1 for a broken chain or a loop."""
    titles = pc.if_else(is_article, table["title"], None)
    is_redirect = table["redirect"].is_valid().to_numpy()
    targets = pc.index_in(table["redirect"], value_set=titles, skip_nulls=True).fill_null(-1)
    step = np.append(np.where(is_redirect, targets.to_numpy(), np.arange(len(table))), -1)
    rows = step[:-1]
    for _ in range(MAX_REDIRECT_HOPS):
        rows = step[rows]
    return np.where(is_redirect[rows], -1, rows)


def _distinct(rows: Ints, categories: Ints) -> tuple[Ints, Ints]:
    """Drop repeated links, keeping each page's own order."""
    _, first = np.unique(rows.astype(np.int64) << 32 | categories, return_index=True)
    first.sort()
    return rows[first], categories[first]


def _lists(owners: Ints, values: Ints, count: int) -> pa.Array:
    offsets = offsets_of(np.bincount(owners, minlength=count))
    return pa.LargeListArray.from_arrays(offsets, values[np.argsort(owners, kind="stable")])
