"""How well language models predict a text."""

import math
from itertools import pairwise

import msgspec
import numpy as np

from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.scorers.protocol import IsLanguageModel, TokenScores
from rescoring.settings import Reading
from wikirescore.inputs.arguments import as_list
from wikirescore.inputs.in_memory import table_of_lines
from wikirescore.inputs.scorers import Model, Models, load_scorer
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.texts import Texts, load_text

END_OF_SENTENCE = "</s>"


class WordScore(msgspec.Struct, frozen=True, gc=False):
    """One token as the model reads it, its natural log-probability, and whether it is OOV."""

    word: str
    log_prob: float
    oov: bool


class Perplexity(msgspec.Struct, frozen=True, omit_defaults=True):
    """One model's figures on a text. Every count of tokens or words includes the sentences' ends.

    Attributes:
        model: The model, as it was named.
        perplexity: For each of the model's own tokens, with OOVs.
        without_oov: The same with the OOV tokens left out.
        per_word: For each word between spaces, which suits models that split text differently.
        oov_rate: The share of the tokens that are OOV, not counting the ends.
        log_prob: The whole text's natural log-probability.
        tokens, oov_tokens, sentences: Their numbers.
        words: Each sentence's scores, if they were asked for.
    """

    model: str
    perplexity: float
    without_oov: float
    per_word: float
    oov_rate: float
    log_prob: float
    tokens: int
    oov_tokens: int
    sentences: int
    words: list[list[WordScore]] | None = None


def perplexity(
    text: Texts,
    models: Models,
    *,
    words: bool = False,
    reading: Reading | None = None,
    scoring: Scoring | None = None,
) -> list[Perplexity]:
    """Measure each model's perplexity and OOV rate. Blank lines are skipped.

    Args:
        text: A file with one sentence per line, or a list of sentences.
        models: Indexes, LSTMs, n-gram models or causal hf: models.
        words: Whether the result has each word's score.
        reading: How the text is written, where that should not be inferred.
        scoring: The device, and the models' own settings.

    Returns:
        The figures of each model.
    """
    scoring = scoring or Scoring()
    model_list: list[Model] = as_list(models)
    if not model_list:
        raise InputError("no model; name at least one with --model")
    if scoring.skip_normaliser:
        raise InputError("a perplexity needs the normaliser; leave out --skip-normaliser")
    table = table_of_lines(load_text(text, "the text"), reading or Reading())
    results = []
    for model in model_list:
        scorer = load_scorer(model, scoring).scorer
        if not isinstance(scorer, IsLanguageModel):
            raise InputError(
                f"{model}: gives no probability of a text; name an index, an LSTM, an n-gram "
                "model or a causal hf: model"
            )
        results.append(_figures(str(model), scorer.token_scores(table), table, words))
    return results


def _figures(model: str, scores: TokenScores, table: Table, with_words: bool) -> Perplexity:
    tokens, log_probs, is_oov_word = scores
    # An end follows each sentence's tokens.
    ids = np.insert(tokens.ids, tokens.offsets[1:], len(tokens.words))
    is_oov = np.append(is_oov_word, False)[ids]
    log_prob = float(log_probs.sum(dtype=np.float64))
    oov_count = int(is_oov.sum())
    sentences = None
    if with_words:
        names = np.array([*tokens.words, END_OF_SENTENCE], object)[ids].tolist()
        flat = list(map(WordScore, names, log_probs.tolist(), is_oov.tolist()))
        offsets = (tokens.offsets + np.arange(len(tokens) + 1)).tolist()
        sentences = [flat[start:end] for start, end in pairwise(offsets)]
    return Perplexity(
        model=model,
        perplexity=_exp(-log_prob / len(ids)),
        without_oov=_exp(-log_probs[~is_oov].mean(dtype=np.float64)),
        per_word=_exp(-log_prob / (len(table.tokens.ids) + len(table))),
        oov_rate=oov_count / max(1, len(tokens.ids)),
        log_prob=log_prob,
        tokens=len(ids),
        oov_tokens=oov_count,
        sentences=len(tokens),
        words=sentences,
    )


def _exp(value: float) -> float:
    return math.exp(value) if value < 700 else math.inf
