"""Learning a lexicon from a training text."""

from collections import Counter
from collections.abc import Collection
from functools import cache

import msgspec
import pyarrow as pa

from lm.corpus import Corpus
from lm.factors.clusters import cluster_words
from lm.factors.endings import learn_endings
from lm.factors.lexicon import Labels, Lexicon, Rules
from lm.factors.tags import (
    TAGGER_MODELS,
    in_context,
    most_frequent_tags,
    tag_alone,
    tag_of,
    word_of,
)
from lm.settings import CLUSTER_COUNTS, Factoring
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.runtime.progress import log
from wiki.index import Index

TAGGED_WORDS, WORDS_TAGGED_ALONE = 300_000, 30_000
CLUSTERED_WORDS = 10_000_000
CLUSTERS_FOR_TAGS = 40


def settle(factoring: Factoring, factors: Collection[str], index: Index | None) -> Factoring:
    """Check the settings against the factors, and fill in the language."""
    if "category" in factors and index is None:
        raise InputError("the category factor needs --wiki INDEX; make one with build-wikicat")
    if factoring.tag_in_context and not _needs_tags(factoring, factors):
        raise InputError("--tag-in-context needs the pos factor, or categories on nouns")
    language = factoring.language or (index.language if index else None)
    return msgspec.structs.replace(factoring, language=language and language.lower())


def _needs_tags(factoring: Factoring, factors: Collection[str]) -> bool:
    return "pos" in factors or ("category" in factors and factoring.categories_on == "nouns")


def learn_lexicon(
    corpus: Corpus, factors: Collection[str], factoring: Factoring, index: Index | None
) -> Lexicon:
    uses = _uses(list(map(word_of, corpus.tokens.words)), corpus.counts)
    words = [word for word, _ in uses.most_common()]

    @cache
    def clusters(count: int) -> dict[str, str]:
        sample = corpus.sample(CLUSTERED_WORDS).rewritten(lambda token: [word_of(token)])
        return {word: str(number) for word, number in cluster_words(sample, count).items()}

    tables = {
        factor: clusters(CLUSTER_COUNTS[factor]) for factor in factors if factor in CLUSTER_COUNTS
    }
    origin = None
    if _needs_tags(factoring, factors):
        origin, tags = _tags(corpus, words, factoring)
        tables["pos"] = tags or clusters(CLUSTERS_FOR_TAGS)
    columns: dict[str, Labels] = {"word": list(words)}
    columns |= {factor: list(map(table.get, words)) for factor, table in tables.items()}
    word_labels = index.word_labels(words) if index and "category" in factors else None
    if word_labels:
        columns["category"] = word_labels.lookup(words)
        if not any(columns["category"]):
            log.warning("the index labels no word of the text; see why with wikirescore label")

    endings = {factor: learn_endings(table) for factor, table in tables.items()}
    rules = Rules(
        corpus.text, origin, factoring.tag_in_context, factoring.categories_on, endings, {}
    )
    seen = pa.table({name: pa.array(labels, pa.string()) for name, labels in columns.items()})
    lexicon = Lexicon(rules, seen, word_labels)
    labels = lexicon.labels(corpus.tokens.words)
    classes = {
        f: [name for name, _ in _uses(labels[f], corpus.counts).most_common()] for f in factors
    }
    # Without a rare word left out, the model would never learn the unknown word.
    repeated = [word for word in words if uses[word] > 1]
    return lexicon.with_classes(classes | {"word": (repeated or words)[: factoring.vocabulary]})


def _uses(labels: Labels | list[str], counts: Ints) -> Counter[str]:
    uses: Counter[str] = Counter()
    for label, count in zip(labels, counts.tolist(), strict=True):
        if label is not None:
            uses[label] += count
    return uses


def _tags(corpus: Corpus, words: list[str], factoring: Factoring) -> tuple[str, dict[str, str]]:
    """Where the tags come from, and each word's most frequent one."""
    if tag_of(corpus.tokens.words[0]):
        origin = "user" if corpus.has_own_tags else "tagger"
        return origin, most_frequent_tags(corpus.tokens.words, corpus.counts)
    language = factoring.language
    if language not in TAGGER_MODELS:
        reason = f"no tagger for {language!r}" if language else "no --lang was given"
        log.info(f"{reason}, so {CLUSTERS_FOR_TAGS} word clusters stand in for tags")
        return "clusters", {}
    sample = in_context(corpus.sample(TAGGED_WORDS), language)
    tags = most_frequent_tags(sample.words, sample.word_counts())
    cased = not corpus.text.lowercase
    return "tagger", {
        w: tag_alone(w, language, cased) for w in words[:WORDS_TAGGED_ALONE] if w not in tags
    } | tags
