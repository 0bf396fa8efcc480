"""Every article that a word or phrase can mean, with how likely that is before any context.

A sense's prior is in units of one cue: a word of its article that the sentence has too. The linker
takes a sense only if the prior and the cues add up to more than 0.
"""

import math
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex

from rescoring.arrays import Bools, Ints
from rescoring.text.tokens import Tokens
from wiki.articles import Pages
from wiki.categories.headwords import (
    FUNCTION_WORD,
    MIN_USES_TO_JUDGE,
    NAME,
    SAMPLE_BYTES,
    SPECIAL_SENSE,
    Candidate,
    WordUsage,
)
from wiki.categories.phrases import MAX_PHRASE_TOKENS, PhraseFinder, hash_phrase
from wiki.dump.pages import headword
from wiki.editions import capitalise
from wiki.words import match_key

PLAIN_TITLE = 2.5
REDIRECT = 2.0
QUALIFIED_TITLE = 0.5
NEEDS_A_CUE = -0.5  # a common word that is mostly an adjective, or whose title has a qualifier
DOUBTFUL = {SPECIAL_SENSE: -1.5, NAME: -2.5}  # by why the word alone is refused
UNATTESTED_NAME = -10  # makes a name of everyday words doubtful, until articles are seen to use it
NAMED_AFTER = 0.3  # a work with a qualifier is usually named after something else
ANCHOR = 3.0  # if all the links with this anchor lead to the article
SURNAME = 0.7  # if every use of the word is in this full name
MIN_UNACCENTED_LETTERS = 6  # a shorter word without its accents is often another word
MIN_LINKS = 2
MIN_LINK_FRACTION = 0.05  # of an anchor's uses in text, unless it is a title too
LINK_SAMPLE_BYTES = 1 << 28
CUE_CHARACTERS = 1500  # of an article's start
MAX_CUES = 40
MAX_SENSES = 12  # of one phrase

ACCENT = regex.compile(r"\p{Mn}")
WORK = regex.compile(r"\b(?:album|band|book|film|game|magazine|newspaper|novel|series|song)\)$")
CUE = regex.compile(r"\p{Han}{2}|\p{L}{3,}")
EDGE_PUNCTUATION = ",.;:!?\"'()"


class Sense(NamedTuple):
    """One meaning of a phrase.

    Attributes:
        hash: The phrase's hash.
        page: The article's row.
        prior: How likely it is before any context.
        is_name: Whether it is always written with a capital.
        is_common: Whether it is a common noun that seldom has one.
    """

    hash: int
    page: int
    prior: float
    is_name: bool
    is_common: bool = False


def build_senses(
    pages: Pages,
    metadata: pa.Table,
    target_rows: Ints,
    words: Iterable[Candidate],
    usage: WordUsage,
    language: str,
) -> pa.Table:
    """Return the senses, sorted by phrase and then by falling prior, with their cues.

    Args:
        pages: The cleaned pages.
        metadata: A row for each page.
        target_rows: The row of the article that each page leads to, or -1.
        words: The one-word titles.
        usage: How the encyclopedia uses words.
        language: The language of the pages.
    """
    lengths = metadata["characters"].to_numpy()
    senses = _to_array(_word_senses(words, usage, language))
    phrases = _to_array(_phrase_senses(metadata, target_rows, usage, language))
    anchors = _count_anchors(pages, metadata, target_rows, language)
    anchor_hashes = np.fromiter(anchors, np.int64, len(anchors))
    uses = _count_uses(pages, np.concatenate([phrases["hash"], anchor_hashes]), language)

    lower_uses, capital_uses = uses[:, : len(phrases)]
    # "The Police" and "Last Year" are titles, but seldom what those words mean.
    phrases["prior"][phrases["is_name"] & (lower_uses > capital_uses)] = DOUBTFUL[NAME]
    is_attested = (capital_uses > 1 + lower_uses) & (phrases["prior"] < DOUBTFUL[NAME])
    phrases["prior"][is_attested] -= UNATTESTED_NAME
    phrases["prior"] = phrases["prior"].clip(min=DOUBTFUL[NAME])
    surnames = _to_array(_surname_senses(phrases, capital_uses, metadata, usage, language))
    titles = np.concatenate([senses["hash"], phrases["hash"]])
    is_title = np.isin(anchor_hashes, titles)
    linked = _to_array(_anchor_senses(anchors, uses[:, len(phrases) :], is_title))
    senses = np.concatenate([senses, phrases, surnames, linked])
    senses["prior"] += 0.01 * np.log1p(lengths[senses["page"]])  # the longer article wins a tie
    senses = _best_senses(senses)

    is_alone = _is_first(senses["hash"]) & _is_first(senses["hash"][::-1])[::-1]
    needs_cues = ~is_alone | (senses["prior"] <= 0)
    cues = _read_cues(pages, set(senses["page"][needs_cues].tolist()), usage, language)
    columns = {name: np.ascontiguousarray(senses[name]) for name in Sense._fields}
    return pa.table(columns | {"cues": [cues.get(page, "") for page in senses["page"].tolist()]})


def _to_array(senses: Iterable[Sense]) -> np.ndarray:
    types = zip(Sense._fields, (np.int64, np.int32, np.float32, bool, bool), strict=True)
    return np.fromiter(senses, list(types))


def _title_prior(is_qualified: bool, is_redirect: bool) -> float:
    if is_qualified:
        return QUALIFIED_TITLE
    return REDIRECT if is_redirect else PLAIN_TITLE


def _spellings(
    phrase: str, page: int, prior: float, is_name: bool, language: str
) -> Iterator[Sense]:
    """Foreign names often lose their accents."""
    yield Sense(hash_phrase(phrase, language), page, prior, is_name)
    if is_name and not phrase.isascii():
        bare = ACCENT.sub("", unicodedata.normalize("NFD", phrase))
        if bare.isascii() and (" " in bare or len(bare) >= MIN_UNACCENTED_LETTERS):
            yield Sense(hash_phrase(bare, language), page, prior - 1, is_name)


def _word_senses(words: Iterable[Candidate], usage: WordUsage, language: str) -> Iterator[Sense]:
    for word in words:
        if word.refusal != FUNCTION_WORD:
            prior = _title_prior(word.is_qualified, word.is_redirect)
            is_frequent = usage.counts[word.key] >= MIN_USES_TO_JUDGE
            if is_frequent and (word.is_qualified or not usage.ends_phrases(word.key)):
                prior = NEEDS_A_CUE
            prior = DOUBTFUL.get(word.refusal or "", prior)
            # "Sun" is written as a name, but "sun" means it too.
            is_either = (
                not word.refusal and usage.counts[word.key] > usage.counts[word.key.title()] / 3
            )
            is_name = word.is_name and not is_either
            for sense in _spellings(word.key, word.page, prior, is_name, language):
                yield sense._replace(is_common=not word.is_name and usage.is_mostly_lower(word.key))


def _phrase_senses(
    metadata: pa.Table, target_rows: Ints, usage: WordUsage, language: str
) -> Iterator[Sense]:
    has_space = pc.match_substring(metadata["title"], " ").to_numpy()
    rows = np.flatnonzero(has_space & (target_rows >= 0))
    for row, scalar in zip(rows.tolist(), metadata["title"].take(rows), strict=True):
        title = scalar.as_py()
        phrase = headword(title)
        words = phrase.split()
        if not 2 <= len(words) <= MAX_PHRASE_TOKENS:
            continue
        keys = [match_key(word, language) for word in words]
        is_name = words[-1][0].isupper() and len(words[-1]) > 1
        prior = _title_prior(phrase != title, target_rows[row] != row)
        prior -= NAMED_AFTER * bool(WORK.search(title))
        # "New" is on stop lists, but unlike "The" it often starts a name within a sentence.
        starts_names = usage.counts[words[0]] > usage.counts[keys[0]] / 5
        is_cut_off = keys[-1] in usage.function_words
        if is_cut_off or (keys[0] in usage.function_words and not starts_names):
            prior = DOUBTFUL[NAME]
        elif is_name and all(map(usage.is_mostly_lower, keys)):
            prior += UNATTESTED_NAME
        yield from _spellings(phrase, target_rows[row], prior, is_name, language)


def _surname_senses(
    phrases: np.ndarray, uses: Ints, metadata: pa.Table, usage: WordUsage, language: str
) -> Iterator[Sense]:
    """A name's last word stands for it as far as that word is used for nothing else."""
    is_used = phrases["is_name"] & (uses > 0) & (phrases["prior"] > 0)
    titles = metadata["title"].take(phrases["page"][is_used]).to_pylist()
    for title, page, count in zip(titles, phrases["page"][is_used], uses[is_used], strict=True):
        *first_words, last_word = headword(title).split() or [""]
        key = match_key(last_word, language)
        is_full_name = 1 <= len(first_words) <= 2 and all(w[0].isupper() for w in first_words)
        if is_full_name and usage.counts[key] == 0 and usage.counts[last_word] > count:
            prior = SURNAME + math.log(count / usage.counts[last_word]) / 2
            yield Sense(hash_phrase(key, language), page, prior, True)


def _count_anchors(
    pages: Pages, metadata: pa.Table, target_rows: Ints, language: str
) -> dict[int, Counter[int]]:
    """Return, by an anchor's hash, how many links in a sample lead to each article."""
    links: Counter[str] = Counter()
    for shard in pages.sample_shards(LINK_SAMPLE_BYTES):
        links.update(pages.read_links(shard))
    parts = [link.partition("|") for link in links]
    titles = [capitalise(" ".join(t.replace("_", " ").split()), language) for t, _, _ in parts]
    known = pc.if_else(target_rows >= 0, metadata["title"], None)
    rows = pc.index_in(pa.array(titles, known.type), value_set=known, skip_nulls=True).to_pylist()
    anchors: dict[int, Counter[int]] = defaultdict(Counter)
    for (target, _, anchor), row, count in zip(parts, rows, links.values(), strict=True):
        if row is not None and any(map(str.isalpha, anchor or target)):
            anchors[hash_phrase(anchor or target, language)][target_rows[row]] += count
    return anchors


def _anchor_senses(
    anchors: dict[int, Counter[int]], uses: Ints, is_title: Bools
) -> Iterator[Sense]:
    for number, (anchor, targets) in enumerate(anchors.items()):
        lower_uses, capital_uses = uses[:, number]
        total = targets.total()
        if is_title[number] or total >= MIN_LINK_FRACTION * (lower_uses + capital_uses):
            for page, count in targets.items():
                if count >= MIN_LINKS:
                    prior = ANCHOR + math.log(count / total)
                    yield Sense(anchor, page, prior, capital_uses > 2 * lower_uses)


def _count_uses(pages: Pages, hashes: Ints, language: str) -> Ints:
    """Return how often a sample has each phrase: ending in lower case, and with a capital."""
    distinct, positions = np.unique(hashes, return_inverse=True)
    finder = PhraseFinder(distinct, language)
    uses = np.zeros((2, len(distinct)), np.int64)
    for shard in pages.sample_shards(SAMPLE_BYTES):
        tokens: Tokens = pages.read_articles(shard)[1]
        tokens = tokens.rewritten(lambda word: [word.strip(EDGE_PUNCTUATION) or word])
        phrases, _ = finder.find(tokens)
        has_capital = np.array([word[0].isupper() for word in tokens.words], np.int64)[tokens.ids]
        np.add.at(uses, (has_capital[phrases >= 0], phrases[phrases >= 0]), 1)
    return uses[:, positions]


def _is_first(sorted_values: Ints) -> Bools:
    return np.diff(sorted_values, prepend=-1) != 0


def _best_senses(senses: np.ndarray) -> np.ndarray:
    """Keep each article's best prior for a phrase, and each phrase's MAX_SENSES best articles."""
    senses = senses[np.lexsort((-senses["prior"], senses["page"], senses["hash"]))]
    senses = senses[_is_first(senses["hash"]) | _is_first(senses["page"])]
    senses = senses[np.lexsort((-senses["prior"], senses["hash"]))]
    places = np.arange(len(senses)) - np.searchsorted(senses["hash"], senses["hash"])
    return senses[places < MAX_SENSES]


def _read_cues(pages: Pages, rows: set[int], usage: WordUsage, language: str) -> dict[int, str]:
    """Return the most telling words at the start of each of these pages, joined by spaces."""
    cues = {}
    first_row = 0
    for shard in pages.shards:
        texts = pages.read(shard, ["text"])["text"]
        for row in filter(rows.__contains__, range(first_row, first_row + len(texts))):
            start = texts[row - first_row].as_py()[:CUE_CHARACTERS]
            counts = Counter(CUE.findall(match_key(start, language)))
            words = [word for word in counts if word not in usage.possible_function_words]
            words.sort(key=lambda word: -counts[word] / math.log(5 + usage.counts[word]))
            cues[row] = " ".join(words[:MAX_CUES])
        first_row += len(texts)
    return cues
