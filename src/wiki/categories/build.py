"""Building the category graph from the stored pages."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from rescoring.arrays import Bools, Ints, offsets_from_lengths
from rescoring.errors import InputError
from rescoring.kernels.jit import count_ids, kernel
from rescoring.text.tokens import Numbering
from wiki.articles import Pages
from wiki.categories.headwords import Usage, choose_headwords
from wiki.categories.noise import HIDDEN_PARENTS, is_noise
from wiki.dump.sql import SqlTables
from wiki.markup.site import ARTICLE, CATEGORY
from wiki.words import one_script

MAX_REDIRECT_HOPS = 8


def build_graph(pages: Pages, sql: SqlTables, language: str, folder: Path) -> None:
    table = pages.facts()
    namespaces = table["namespace"].to_numpy()
    excluded = table["excluded"].to_numpy() | np.isin(table["id"].to_numpy(), sql.excluded_pages())
    names = Numbering()
    category_rows = np.flatnonzero(namespaces == CATEGORY)
    own = np.full(len(table), -1, np.int32)  # the category that a category page describes
    own[category_rows] = names.ids(table["title"].take(category_rows).to_pylist())
    rows, categories = _links(pages, table, sql, names)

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
    of_pages = _lists(rows[kept], categories[kept], len(table), len(names))
    del rows, categories
    of_categories = of_pages.take(category_rows)
    children = own[category_rows][pc.list_parent_indices(of_categories).to_numpy()]

    graph = {
        "name": pa.array(list(names), pa.large_string()),
        "size": count_ids(of_pages.values.to_numpy(), len(names)).astype(np.int32),
        "parents": _lists(
            children, pc.list_flatten(of_categories).to_numpy(), len(names), len(names)
        ),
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
        "categories": of_pages.take(chosen_pages),
    }
    pq.write_table(pa.table(words), folder / "words.parquet", compression="zstd")


def _links(pages: Pages, table: pa.Table, sql: SqlTables, names: Numbering) -> tuple[Ints, Ints]:
    """Rows of the table and their categories, from the wikitext first and then from SQL."""
    rows, categories, first_row = [], [], 0
    for shard in pages.shards:  # as text, all shards' categories would take gigabytes
        lists = pages.read(shard, ["categories"])[0].combine_chunks()
        written = lists.flatten().dictionary_encode()
        rows.append((pc.list_parent_indices(lists).to_numpy() + first_row).astype(np.int32))
        categories.append(names.ids(written.dictionary.to_pylist())[written.indices.to_numpy()])
        first_row += len(lists)
    order = np.argsort(table["id"].to_numpy(), kind="stable").astype(np.int32)
    ids = table["id"].to_numpy()[order]
    matches = []
    for page_ids, linked in sql.category_links(names):
        found = np.searchsorted(ids, page_ids).clip(max=len(ids) - 1)
        is_known = ids[found] == page_ids
        matches.append(is_known.any())
        rows.append(order[found[is_known]])
        categories.append(linked[is_known])
    if matches and not any(matches):
        raise InputError(
            f"{sql.tables['categorylinks'][0].path}: has none of the dump's page ids; "
            "give the table of the same wiki, and a dump that holds ids"
        )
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


def _lists(owners: Ints, values: Ints, owner_count: int, value_count: int) -> pa.Array:
    offsets = offsets_from_lengths(count_ids(owners, owner_count))
    grouped = _group_distinct(owners, values, offsets, value_count)
    return pa.LargeListArray.from_arrays(offsets, grouped)


@kernel
def _group_distinct(owners: Ints, values: Ints, offsets: Ints, value_count: int) -> Ints:
    """Each owner's distinct values, in their own order. Shrinks `offsets` to fit them."""
    grouped, ends = np.empty(len(values), np.int32), offsets.copy()
    for link in range(len(owners)):
        grouped[ends[owners[link]]] = values[link]
        ends[owners[link]] += 1
    last_owners, count = np.full(value_count, -1), 0
    for owner in range(len(offsets) - 1):
        start, offsets[owner] = offsets[owner], count
        for value in grouped[start : ends[owner]]:
            if last_owners[value] != owner:
                last_owners[value], grouped[count] = owner, value
                count += 1
    offsets[-1] = count
    return grouped[:count]
