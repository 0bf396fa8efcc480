"""Training an n-gram model over words or another factor."""

from pathlib import Path

from lm.corpus import Corpus
from lm.factors.learn import learn_lexicon, settle
from lm.factors.tags import word_of
from lm.ngram.arpa import format_arpa
from lm.ngram.kneser_ney import SPECIAL_WORDS, estimate_kneser_ney
from lm.ngram.scorer import ARPA_FILE, FACTOR_NGRAMS, FactorNgramSettings, words_to_classes
from lm.settings import FACTORS, Factoring
from rescoring.errors import InputError, check_choice
from rescoring.storage.files import AnyPath, is_stream, write_atomically
from rescoring.storage.folders import write_manifest
from rescoring.storage.outputs import ARPA_MODEL, check_output_file, check_output_folder
from rescoring.storage.staging import publish, publish_file, workspace
from rescoring.text.tokens import Tokens
from wiki.index import Index

MAX_ORDER = 6  # the most that kenlm reads, unless it is built for more


def train_ngrams(
    source: AnyPath,
    out: Path,
    order: int,
    factor: str,
    factoring: Factoring,
    index: Index | None,
    overwrite: bool,
) -> list[int]:
    """Train a Kneser-Ney model and write it.

    Args:
        source: A text file with one sentence per line, or an index, whose articles are read.
        out: Over words, the ARPA file to write. Over another factor, the folder to write, which
            also holds the lexicon that labels text.
        order: The length of the longest n-grams.
        factor: What the n-grams are made of, such as "word" or "category".
        factoring: How the text is preprocessed and labelled.
        index: The source of categories and of the default language, if any.
        overwrite: Whether an existing model at `out` may be replaced.

    Returns:
        The number of n-grams of each order.
    """
    check_choice("factor", factor, FACTORS)
    if not 2 <= order <= MAX_ORDER:
        raise InputError(f"cannot train order {order}; KenLM reads orders 2 to {MAX_ORDER}")
    factoring = settle(factoring, [factor], index)
    inputs = [source]
    if index:
        inputs.append(index.path)
    if is_stream(out):
        raise InputError(f"{out}: a model needs a name of its own, such as text.arpa")
    if factor == "word":
        check_output_file(out, ARPA_MODEL, inputs, overwrite)
    else:
        check_output_folder(out, FACTOR_NGRAMS, inputs)

    with workspace(out, [order, factor, factoring]) as folder:
        corpus = Corpus.read(source, factoring, folder / "ids")
        staging = folder / "model"
        if factor == "word":
            tokens = corpus.tokens.rewritten(_drop_tag_and_special_words)
            staged_file = staging / out.name  # whose suffix chooses the compression
            ngram_counts = _estimate_and_write(tokens, order, staged_file)
            publish_file(staged_file, out, ARPA_MODEL, overwrite)
        else:
            lexicon, corpus = learn_lexicon(corpus, [factor], factoring, index)
            tokens = words_to_classes(corpus.tokens, lexicon, factor)
            ngram_counts = _estimate_and_write(tokens, order, staging / ARPA_FILE)
            lexicon.save(staging)
            write_manifest(staging, FACTOR_NGRAMS, FactorNgramSettings(factor))
            publish(staging, out, FACTOR_NGRAMS, overwrite)
    return ngram_counts


def _drop_tag_and_special_words(token: str) -> list[str]:
    """Return the token's word, or nothing if the ARPA format reserves that word."""
    word = word_of(token)
    return [] if word in SPECIAL_WORDS else [word]


def _estimate_and_write(tokens: Tokens, order: int, path: Path) -> list[int]:
    """Write a model of `tokens` as an ARPA file, and return the number of n-grams of each order."""
    tables = estimate_kneser_ney(tokens, order)
    write_atomically(path, format_arpa(tables, tokens.words))
    return [len(table) for table in tables]
