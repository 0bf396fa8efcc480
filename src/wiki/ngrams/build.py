"""Building an index's n-gram part from its stored pages."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from rescoring.arrays import Ints, blocks, offsets_from_lengths
from rescoring.kernels.jit import count_ids, kernel
from rescoring.runtime.progress import progress
from rescoring.storage.npy import append_rows
from rescoring.text.tokens import Numbering, Tokens
from wiki.articles import Pages
from wiki.dump.pages import headword
from wiki.markup.site import ARTICLE
from wiki.ngrams.build_trie import build_trie
from wiki.ngrams.postings import Postings
from wiki.ngrams.tokeniser import is_punctuation, tokenise
from wiki.ngrams.trie import COUNT, NAME_FLAG, Trie, find_child
from wiki.ngrams.vocabulary import BOUNDARY, MAX_WORDS, RESERVED_WORDS, UNKNOWN, write_vocabulary

BLOCK_WORDS = 1 << 24
# A title whose last word has a capital, or is in a script without any, and perhaps a qualifier.
NAME_TITLE = r"^[^(]*(?: \p{Lu}[^ (]*|\p{Lo})(?: ?[(（].*)?$"


def build_ngrams(pages: Pages, language: str, folder: Path) -> None:
    """Write the vocabulary, the postings and both tries of `pages` into `folder`."""
    text_path = folder / "text.npy"
    words, article_offsets = _write_text(pages, language, text_path)
    text = np.asarray(np.load(text_path, mmap_mode="r+"))
    words = _number_by_frequency(text, words)
    counts = count_ids(text, len(words))
    write_vocabulary(words, counts, folder)

    is_word = np.array([not is_punctuation(word) for word in words])
    is_term = is_word.copy()
    is_term[[BOUNDARY, UNKNOWN]] = False
    postings = Postings.build(text, article_offsets, is_term)
    for field, array in postings._asdict().items():
        np.save(folder / Postings.file_name(field), array)
    np.save(folder / "article-lengths.npy", np.diff(article_offsets).astype(np.int32))
    del postings

    word_ids = {word: number for number, word in enumerate(words)}
    with progress("counting n-grams", len(text) + int(counts[is_word].sum()), " words") as bar:
        for punctuated in (True, False):
            path_of = partial(_trie_path, folder, punctuated)
            trie = build_trie(text, counts, is_word | punctuated, path_of, bar.update)
            values = [np.load(path_of(f"values{order}"), mmap_mode="r+") for order in (2, 3, 4)]
            for names in _names(pages, language, punctuated):
                ids = np.array([word_ids.get(word, -1) for word in names.words], np.int32)
                _flag_names(trie, ids[names.ids], names.offsets, *map(np.asarray, values))
    del text
    text_path.unlink()


def _trie_path(folder: Path, punctuated: bool, field: str) -> Path:
    return folder / Trie.file_name(punctuated, field)


def _write_text(pages: Pages, language: str, path: Path) -> tuple[list[str], Ints]:
    """Write all the sentences as word ids. Returns the words, and where each article starts."""
    vocabulary = Numbering()
    vocabulary.ids(RESERVED_WORDS)
    article_lengths = []
    with (
        append_rows(path, np.int32) as append,
        progress("splitting words", len(pages.shards), " shards") as bar,
    ):
        append([BOUNDARY])
        for shard in pages.shards:
            sentences, first_sentences = pages.read_sentences(shard)
            sentences = tokenise(sentences, language)
            ids = vocabulary.ids(sentences.words)[sentences.ids]
            append(np.insert(ids, sentences.offsets[1:], BOUNDARY))
            article_lengths.append(np.diff(sentences.offsets[first_sentences] + first_sentences))
            bar.update()
    return list(vocabulary), 1 + offsets_from_lengths(np.concatenate(article_lengths))


def _number_by_frequency(text: Ints, words: list[str]) -> list[str]:
    """Renumber the text in place, and return the words that keep an id of their own."""
    counts = count_ids(text, len(words))
    counts[: len(RESERVED_WORDS)] = len(text)
    kept = np.argsort(-counts, kind="stable")[:MAX_WORDS]
    new_ids = np.full(len(words), UNKNOWN, np.int32)
    new_ids[kept] = np.arange(len(kept))
    for block in blocks(len(text), BLOCK_WORDS):
        text[block] = new_ids[text[block]]
    return [words[number] for number in kept.tolist()]


def _names(pages: Pages, language: str, punctuated: bool) -> Iterator[Tokens]:
    """Yield the titles of articles and redirects that are names, a shard at a time."""
    for shard in pages.shards:
        table = pages.read(shard, ["title", "namespace"])
        titles = table["title"].filter(pc.equal(table["namespace"], ARTICLE))
        names = titles.filter(pc.match_substring_regex(titles, NAME_TITLE)).to_pylist()
        yield tokenise(Tokens.from_lines(map(headword, names)), language, punctuated)


@kernel
def _flag_names(
    trie: Trie, ids: Ints, offsets: Ints, values2: Ints, values3: Ints, values4: Ints
) -> None:
    """Flag the n-gram of each name that has two to four tokens, and that the articles use."""
    for name in range(len(offsets) - 1):
        words = ids[offsets[name] : offsets[name + 1]]
        if not 2 <= len(words) <= 4:
            continue
        node = find_child(trie.children1, trie.words2, words[0], words[1])
        values = values2
        if len(words) > 2:
            node = find_child(trie.children2, trie.words3, node, words[2])
            values = values3
        if len(words) > 3:
            node = find_child(trie.children3, trie.words4, node, words[3])
            values = values4
        if node >= 0:
            values[node, COUNT] |= NAME_FLAG
