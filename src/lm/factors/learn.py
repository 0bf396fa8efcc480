"""Learning a lexicon from a training text."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec
import pyarrow as pa

from lm.corpus import Corpus
from lm.factors.clusters import cluster_words
from lm.factors.lexicon import COUNT_COLUMN, Labels, Lexicon, LexiconRules
from lm.factors.rare_words import choose_rare_classes
from lm.factors.suffixes import learn_suffix_rules
from lm.factors.tags import (
    TAGGER_MODELS,
    most_frequent_tags,
    tag_of,
    tag_sentences,
    tag_word,
    word_of,
)
from lm.settings import CLUSTER_COUNTS, Factoring
from rescoring.arrays import Ints
from rescoring.errors import InputError
from rescoring.runtime.progress import log
from wiki.index import Index

TAGGING_SAMPLE_WORDS = 300_000
WORDS_TAGGED_ALONE = 30_000  # the most frequent words get a tag even if the sample lacks them
CLUSTERING_SAMPLE_WORDS = 10_000_000
CLUSTERS_FOR_TAGS = 40


def settle(factoring: Factoring, factors: Collection[str], index: Index | None) -> Factoring:
    """Check that `factoring` and `index` suit a model with these `factors`.

    Returns `factoring` with its language lower-cased, or taken from the index if it had none.
    """
    if "category" in factors and index is None:
        raise InputError("the category factor needs --wiki INDEX; make one with build-wikicat")
    if factoring.tag_in_context and not _needs_tags(factoring, factors):
        raise InputError("--tag-in-context needs the pos factor, or categories on nouns")
    language = factoring.language
    if not language:
        language = index.language if index else None
    if language:
        language = language.lower()
    return msgspec.structs.replace(factoring, language=language)


def learn_lexicon(
    corpus: Corpus,
    factors: Collection[str],
    factoring: Factoring,
    index: Index | None,
    open_vocabulary: bool = False,
) -> tuple[Lexicon, Corpus]:
    """Label the words of a training text, and choose each factor's classes.

    Args:
        corpus: The training text.
        factors: The factors that the model reads or predicts.
        factoring: The vocabulary size, and how words get their tags and categories.
        index: The source of categories. The category factor and an open vocabulary need it.
        open_vocabulary: Whether OOV words get classes, and probabilities of their own.

    Returns:
        A lexicon with classes for `factors` and for "word", the most frequent first. And the
        corpus to use from then on, whose tokens have their categories in context.
    """
    word_counts = count_words(corpus)
    words = [word for word, _ in word_counts.most_common()]
    needed = [*factors, "category"] if open_vocabulary else factors
    lexicon = _label_words(corpus, words, needed, factoring, index)
    if index and "category" in factors:
        sense_labels = index.graph.sense_labels(index.graph.min_pages(words))
        lexicon = replace(lexicon, sense_labels=sense_labels)
        corpus = corpus.relabelled(lexicon.link)

    labels = lexicon.labels(corpus.tokens.words)
    classes = {}
    for factor in factors:
        label_counts = _count_labels(labels[factor], corpus.counts)
        classes[factor] = [label for label, _ in label_counts.most_common()]
    if index and "category" in factors and index.settings.labelling.min_pages is None:
        del classes["category"][index.settings.labelling.max_classes :]  # names add labels
    # Unless the singletons are left out, the model might never see the unknown word.
    repeated_words = [word for word in words if word_counts[word] > 1]
    classes["word"] = (repeated_words or words)[: factoring.vocabulary]
    if open_vocabulary:
        counts = [word_counts[word] for word in words]
        table = lexicon.training_words.append_column(COUNT_COLUMN, pa.array(counts, pa.int64()))
        lexicon = replace(lexicon, training_words=table)
        rare = slice(len(classes["word"]), None)
        categories = table["category"].to_pylist()
        classes["word"] += choose_rare_classes(words[rare], categories[rare], counts[rare])
    return lexicon.with_classes(classes), corpus


def count_words(corpus: Corpus) -> Counter[str]:
    """Return how often the corpus has each word, whatever its tags."""
    return _count_labels([word_of(token) for token in corpus.tokens.words], corpus.counts)


def _label_words(
    corpus: Corpus,
    words: list[str],
    factors: Collection[str],
    factoring: Factoring,
    index: Index | None,
) -> Lexicon:
    """Return a lexicon that labels the corpus's `words`, but has no classes yet."""
    label_maps: dict[str, dict[str, str]] = {}  # by factor, then by word
    for factor in factors:
        if factor in CLUSTER_COUNTS:
            label_maps[factor] = _learn_clusters(corpus, CLUSTER_COUNTS[factor])
    tag_origin = None
    if _needs_tags(factoring, factors):
        tag_origin, tags = _learn_tags(corpus, words, factoring)
        label_maps["pos"] = tags or _learn_clusters(corpus, CLUSTERS_FOR_TAGS)

    columns: dict[str, Labels] = {"word": list(words)}
    for factor, label_map in label_maps.items():
        columns[factor] = [label_map.get(word) for word in words]
    word_labels = None
    if index and "category" in factors:
        word_labels = index.word_labels(words)
    if word_labels:
        columns["category"] = word_labels.lookup(words)
        if not any(columns["category"]):
            log.warning("the index labels no word of the text; see why with wikirescore label")

    rules = LexiconRules(
        text=corpus.text,
        tags=tag_origin,
        tag_in_context=factoring.tag_in_context,
        categories_on=factoring.categories_on,
        endings={factor: learn_suffix_rules(labels) for factor, labels in label_maps.items()},
        classes={},
    )
    arrays = {factor: pa.array(labels, pa.string()) for factor, labels in columns.items()}
    return Lexicon(rules, pa.table(arrays), word_labels)


def _needs_tags(factoring: Factoring, factors: Collection[str]) -> bool:
    return "pos" in factors or ("category" in factors and factoring.categories_on == "nouns")


def _count_labels(labels: Sequence[str | None], counts: Ints) -> Counter[str]:
    """Sum the counts of the words that have each label."""
    label_counts: Counter[str] = Counter()
    for label, count in zip(labels, counts.tolist(), strict=True):
        if label is not None:
            label_counts[label] += count
    return label_counts


def _learn_clusters(corpus: Corpus, cluster_count: int) -> dict[str, str]:
    """Return the name of each frequent word's cluster."""
    sample = corpus.sample(CLUSTERING_SAMPLE_WORDS).rewritten(lambda token: [word_of(token)])
    return {word: str(cluster) for word, cluster in cluster_words(sample, cluster_count).items()}


def _learn_tags(
    corpus: Corpus, words: list[str], factoring: Factoring
) -> tuple[str, dict[str, str]]:
    """Return where the tags come from, and each word's most frequent tag if there are any."""
    is_tagged = tag_of(corpus.tokens.words[0]) is not None
    if is_tagged:
        origin = "user" if corpus.has_user_tags else "tagger"
        return origin, most_frequent_tags(corpus.tokens.words, corpus.counts)

    language = factoring.language
    if language not in TAGGER_MODELS:
        reason = f"no tagger for {language!r}" if language else "no --lang was given"
        log.info(f"{reason}, so {CLUSTERS_FOR_TAGS} word clusters stand in for tags")
        return "clusters", {}

    sample = tag_sentences(corpus.sample(TAGGING_SAMPLE_WORDS), language)
    sample_tags = most_frequent_tags(sample.words, sample.word_counts())
    other_tags = {}
    for word in words[:WORDS_TAGGED_ALONE]:
        if word not in sample_tags:
            other_tags[word] = tag_word(word, language, cased=not corpus.text.lowercase)
    return "tagger", other_tags | sample_tags
