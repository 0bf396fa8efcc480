import numpy as np

from rescoring.metrics.bleu import Bleu
from rescoring.text.tokens import Tokens
from tests.helpers import table_of, write
from tuning.columns import make_problem
from tuning.settings import Tuning

SENTENCE_LENGTH = 12


def simulated_hypothesis(rng, words, signal, sparse):
    """Return the decoder's score of a corrupted copy of the words, and its line without the id."""
    is_wrong = rng.random(SENTENCE_LENGTH) < 0.25
    wrong_words = [f"x{n}" for n in rng.integers(max(1, sparse), size=SENTENCE_LENGTH)]
    length = rng.integers(SENTENCE_LENGTH - 1, SENTENCE_LENGTH + 1)
    hypothesis = np.where(is_wrong, wrong_words, words)[:length].tolist()
    total = rng.normal() - 0.2 * is_wrong.sum()
    good = 100 * (rng.normal() - signal * is_wrong.sum())
    features = f"LM0= {total:.4f} Good0= {good:.4f} Noise0= {rng.normal():.4f} {rng.normal():.4f}"
    if sparse:
        for word in sorted(set(hypothesis)):
            if word.startswith("x"):
                features += f" has_{word}= 1"
    return total, f"{' '.join(hypothesis)} ||| {features} ||| {total:.4f}"


def simulated_list(seed, sentences=60, depth=12, signal=1.0, sparse=0):
    """Write `list` and `ref`, and return the table and the references.

    Good0 sees a hypothesis's errors; the decoder sees them far less. `sparse` is the number of
    different wrong words, each with its own sparse feature.
    """
    rng = np.random.default_rng(seed)
    lines = []
    references = []
    for sentence_id in range(sentences):
        words = [f"w{n}" for n in rng.integers(200, size=SENTENCE_LENGTH)]
        list_size = rng.integers(1, depth + 1)
        hypotheses = [simulated_hypothesis(rng, words, signal, sparse) for _ in range(list_size)]
        lines += [f"{sentence_id} ||| {line}" for _, line in sorted(hypotheses, reverse=True)]
        references.append(" ".join(words))
    write("ref", references)
    return table_of(lines), Tokens.from_lines(references)


def simulated_problem(seed, **options):
    table, references = simulated_list(seed, **options)
    counts = Bleu().counts(table.tokens, table.offsets, [references])
    return make_problem(table, counts, Bleu(), Tuning(), None)[0]
