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
from wiki.categories.headwords import Headword, WordUsage, choose_headwords, one_word_titles
from wiki.categories.noise import HIDDEN_PARENTS, is_disambiguation_category, is_noise
from wiki.categories.senses import build_senses
from wiki.dump.sql import SqlTables
from wiki.markup.site import ARTICLE, CATEGORY
from wiki.words import unify_script

MAX_REDIRECT_HOPS = 8


def build_graph(pages: Pages, sql: SqlTables, language: str, folder: Path) -> None:
    """Write the category graph, as categories.parquet, words.parquet and senses.parquet.

    Args:
        pages: The cleaned pages.
        sql: The SQL tables that add to their categories. There may be none.
        language: The language of the pages.
        folder: Where the files go.
    """
    metadata = pages.read_metadata()
    namespaces = metadata["namespace"].to_numpy()
    is_excluded_by_sql = np.isin(metadata["id"].to_numpy(), sql.excluded_pages())
    is_excluded = metadata["excluded"].to_numpy() | is_excluded_by_sql

    names = Numbering()
    category_rows = np.flatnonzero(namespaces == CATEGORY)
    # The category that each page describes, or -1 for an article.
    described = np.full(len(metadata), -1, np.int32)
    described[category_rows] = names.ids(metadata["title"].take(category_rows).to_pylist())
    link_rows, link_categories = _read_links(pages, metadata, sql, names)

    canonical = _canonical_categories(metadata, category_rows, described, names, language)
    is_hidden = np.array([is_noise(name) for name in names], bool)
    excluded_category_rows = category_rows[is_excluded[category_rows]]
    is_hidden[described[excluded_category_rows]] = True
    is_hidden[_children_of_hidden_parents(link_rows, link_categories, described, names)] = True
    is_hidden[canonical[is_hidden]] = True

    lists_senses = np.array([is_disambiguation_category(name) for name in names], bool)
    listing_rows = link_rows[lists_senses[link_categories]]

    described[category_rows] = canonical[described[category_rows]]
    link_categories = canonical[link_categories]
    can_be_member = ~is_excluded & metadata["redirect"].is_null().to_numpy()
    can_be_member[category_rows] &= ~is_hidden[described[category_rows]]
    is_kept = can_be_member[link_rows] & ~is_hidden[link_categories]
    is_kept &= described[link_rows] != link_categories  # no category is its own parent
    page_categories = _group_into_lists(
        link_rows[is_kept], link_categories[is_kept], len(metadata), len(names)
    )
    del link_rows, link_categories, is_kept

    _write_categories(names, page_categories, category_rows, described, folder)
    is_article = namespaces == ARTICLE
    target_rows = _follow_redirects(metadata, is_article)
    target_rows[is_excluded[target_rows]] = -1
    target_rows[~is_article] = -1
    usage = WordUsage(pages, language)
    words = list(one_word_titles(metadata, target_rows, usage, language))
    _write_words(list(choose_headwords(words, usage)), metadata, page_categories, folder)

    # Without its template, a disambiguation page is still known by its category.
    target_rows[np.isin(target_rows, listing_rows)] = -1
    words = [word for word in words if target_rows[word.page] >= 0]
    senses = build_senses(pages, metadata, target_rows, words, usage, language)
    senses = senses.append_column("title", metadata["title"].take(senses["page"]))
    senses = senses.append_column("categories", page_categories.take(senses["page"]))
    pq.write_table(senses.drop_columns("page"), folder / "senses.parquet", compression="zstd")


def _write_categories(
    names: Numbering, page_categories: pa.Array, category_rows: Ints, described: Ints, folder: Path
) -> None:
    parent_lists = page_categories.take(category_rows)
    children = described[category_rows][pc.list_parent_indices(parent_lists).to_numpy()]
    parents = pc.list_flatten(parent_lists).to_numpy()
    columns = {
        "name": pa.array(list(names), pa.large_string()),
        "size": count_ids(page_categories.values.to_numpy(), len(names)).astype(np.int32),
        "parents": _group_into_lists(children, parents, len(names), len(names)),
    }
    pq.write_table(pa.table(columns), folder / "categories.parquet", compression="zstd")


def _write_words(
    headwords: list[Headword], metadata: pa.Table, page_categories: pa.Array, folder: Path
) -> None:
    rows = pa.array([word.page if word.page >= 0 else None for word in headwords], pa.int64())
    columns = {
        "key": pa.array([word.key for word in headwords], pa.large_string()),
        "title": metadata["title"].take(rows),
        "refusal": pa.array([word.refusal for word in headwords], pa.string()),
        "categories": page_categories.take(rows),
    }
    pq.write_table(pa.table(columns), folder / "words.parquet", compression="zstd")


def _read_links(
    pages: Pages, metadata: pa.Table, sql: SqlTables, names: Numbering
) -> tuple[Ints, Ints]:
    """Return each category link's page row and category: the wikitext's first, then SQL's."""
    rows = []
    categories = []
    first_row = 0
    for shard in pages.shards:  # as text, all shards' categories would take gigabytes
        name_lists = pages.read(shard, ["categories"])[0].combine_chunks()
        rows.append((pc.list_parent_indices(name_lists).to_numpy() + first_row).astype(np.int32))
        encoded_names = name_lists.flatten().dictionary_encode()
        numbers = names.ids(encoded_names.dictionary.to_pylist())
        categories.append(numbers[encoded_names.indices.to_numpy()])
        first_row += len(name_lists)

    rows_by_id = np.argsort(metadata["id"].to_numpy(), kind="stable").astype(np.int32)
    sorted_ids = metadata["id"].to_numpy()[rows_by_id]
    batch_has_match = []
    for page_ids, sql_categories in sql.category_links(names):
        positions = np.searchsorted(sorted_ids, page_ids).clip(max=len(sorted_ids) - 1)
        is_known = sorted_ids[positions] == page_ids
        batch_has_match.append(is_known.any())
        rows.append(rows_by_id[positions[is_known]])
        categories.append(sql_categories[is_known])
    if batch_has_match and not any(batch_has_match):
        raise InputError(
            f"{sql.tables['categorylinks'][0].path}: has none of the dump's page ids; "
            "give the table of the same wiki, and a dump that holds ids"
        )
    return np.concatenate(rows), np.concatenate(categories)


def _canonical_categories(
    metadata: pa.Table, category_rows: Ints, described: Ints, names: Numbering, language: str
) -> Ints:
    """Return the category that stands for each: its redirect's target, or its first spelling.

    Spellings differ where a wiki has the same name in two scripts.
    """
    target_names = metadata["redirect"].take(category_rows).to_pylist()
    redirects = {}
    for row, target_name in zip(category_rows, target_names, strict=True):
        if target_name:
            redirects[described[row]] = names[target_name]

    number_of_unified_name: dict[str, int] = {}
    first_spellings = []
    for name, number in names.items():
        unified_name = unify_script(name, language)
        first_spellings.append(number_of_unified_name.setdefault(unified_name, number))

    redirects = {
        first_spellings[source]: first_spellings[target] for source, target in redirects.items()
    }
    return np.array([redirects.get(number, number) for number in first_spellings], np.int32)


def _children_of_hidden_parents(
    link_rows: Ints, link_categories: Ints, described: Ints, names: Numbering
) -> Ints:
    """Return the categories that are directly under one of HIDDEN_PARENTS."""
    hidden_parents = [names.get(name, -1) for name in HIDDEN_PARENTS]
    children = described[link_rows[np.isin(link_categories, hidden_parents)]]
    return children[children >= 0]


def _follow_redirects(metadata: pa.Table, is_article: Bools) -> Ints:
    """Return the row where each row's redirects end, or -1 for a broken chain or a loop."""
    titles = pc.if_else(is_article, metadata["title"], None)
    is_redirect = metadata["redirect"].is_valid().to_numpy()
    targets = pc.index_in(metadata["redirect"], value_set=titles, skip_nulls=True).fill_null(-1)
    next_rows = np.where(is_redirect, targets.to_numpy(), np.arange(len(metadata)))
    next_rows = np.append(next_rows, -1)  # so that -1 leads to -1
    rows = next_rows[:-1]
    for _ in range(MAX_REDIRECT_HOPS):
        rows = next_rows[rows]
    return np.where(is_redirect[rows], -1, rows)


def _group_into_lists(groups: Ints, values: Ints, group_count: int, value_count: int) -> pa.Array:
    """Return a list of distinct values for each group. `values[i]` belongs to `groups[i]`."""
    offsets = offsets_from_lengths(count_ids(groups, group_count))
    grouped = _group_distinct(groups, values, offsets, value_count)
    return pa.LargeListArray.from_arrays(offsets, grouped)


@kernel
def _group_distinct(groups: Ints, values: Ints, offsets: Ints, value_count: int) -> Ints:
    """Return each group's distinct values, in their given order. Shrinks `offsets` to fit them."""
    grouped = np.empty(len(values), np.int32)
    ends = offsets.copy()
    for link in range(len(groups)):
        grouped[ends[groups[link]]] = values[link]
        ends[groups[link]] += 1

    last_group_of_value = np.full(value_count, -1)
    count = 0
    for group in range(len(offsets) - 1):
        start = offsets[group]
        offsets[group] = count
        for value in grouped[start : ends[group]]:
            if last_group_of_value[value] != group:
                last_group_of_value[value] = group
                grouped[count] = value
                count += 1
    offsets[-1] = count
    return grouped[:count]
