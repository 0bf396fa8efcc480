"""From a text to an ARPA file, over words or another factor."""

from pathlib import Path

from lm.corpus import Corpus
from lm.factors.learn import learn_lexicon, settle
from lm.factors.tags import word_of
from lm.ngram.arpa import arpa_chunks
from lm.ngram.kneser_ney import SPECIAL_WORDS, estimate
from lm.ngram.scorer import ARPA, FACTOR_NGRAMS, FactorSettings, as_classes
from lm.settings import FACTORS, Factoring
from rescoring.errors import InputError, check_choice
from rescoring.storage.files import AnyPath, is_stream, write_atomically
from rescoring.storage.folders import write_manifest
from rescoring.storage.outputs import ARPA_MODEL, check_output_file, check_output_folder
from rescoring.storage.staging import publish, publish_file, workspace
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
    """Returns the number of n-grams of each order.

    Over words the model is one ARPA file. Over another factor it is a folder, which also holds
    the tables that label text.
    """
    check_choice("factor", factor, FACTORS)
    if not 2 <= order <= MAX_ORDER:
        raise InputError(f"cannot train order {order}; KenLM reads orders 2 to {MAX_ORDER}")
    factoring = settle(factoring, [factor], index)
    inputs = [source, *([index.path] if index else [])]
    if is_stream(out):
        raise InputError(f"{out}: a model needs a name of its own, such as text.arpa")
    if factor == "word":
        check_output_file(out, ARPA_MODEL, inputs, overwrite)
    else:
        check_output_folder(out, FACTOR_NGRAMS, inputs)
    with workspace(out, [order, factor, factoring]) as folder:
        corpus = Corpus.read(source, factoring, folder / "ids")
        if factor == "word":
            # The format keeps these words for itself.
            tokens = corpus.tokens.rewritten(
                lambda w: [] if word_of(w) in SPECIAL_WORDS else [word_of(w)]
            )
            orders = estimate(tokens, order)
            staged = folder / "model" / out.name  # whose ending chooses the compression
            write_atomically(staged, arpa_chunks(orders, tokens.words))
            publish_file(staged, out, ARPA_MODEL, overwrite)
        else:
            lexicon = learn_lexicon(corpus, [factor], factoring, index)
            tokens = as_classes(corpus.tokens, lexicon, factor)
            orders = estimate(tokens, order)
            write_atomically(folder / "model" / ARPA, arpa_chunks(orders, tokens.words))
            lexicon.save(folder / "model")
            write_manifest(folder / "model", FACTOR_NGRAMS, FactorSettings(factor))
            publish(folder / "model", out, FACTOR_NGRAMS, overwrite)
    return [len(grams.words) for grams in orders]
