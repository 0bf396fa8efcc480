import numpy as np

from rescoring.metrics.bleu import Bleu
from rescoring.text.tokens import Tokens
from tests.helpers import table_of, write
from tuning.columns import make_problem
from tuning.settings import Tuning


def simulated_list(seed, sentences=60, depth=12, signal=1.0, sparse=0):
    """Writes `list` and `ref`. Good0 sees a hypothesis's errors; the decoder sees them far less."""
    rng, lines, references = np.random.default_rng(seed), [], []
    for number in range(sentences):
        words = [f"w{n}" for n in rng.integers(200, size=12)]
        rows = []
        for _ in range(rng.integers(1, depth + 1)):
            wrong = rng.random(12) < 0.25
            text = " ".join(
                np.where(wrong, [f"x{n}" for n in rng.integers(max(1, sparse), size=12)], words)[
                    : rng.integers(11, 13)
                ]
            )
            total, good = (
                rng.normal() - 0.2 * wrong.sum(),
                100 * (rng.normal() - signal * wrong.sum()),
            )
            fired = "".join(
                f" has_{word}= 1" for word in sorted(set(text.split())) if sparse and word[0] == "x"
            )
            features = f"LM0= {total:.4f} Good0= {good:.4f} "
            features += f"Noise0= {rng.normal():.4f} {rng.normal():.4f}{fired}"
            rows.append((-total, f"{number} ||| {text} ||| {features} ||| {total:.4f}"))
        lines += [line for _, line in sorted(rows)]
        references.append(" ".join(words))
    write("ref", references)
    return table_of(lines), Tokens.from_lines(references)


def simulated_problem(seed, **options):
    table, references = simulated_list(seed, **options)
    counts = Bleu().counts(table.tokens, table.offsets, [references])
    return make_problem(table, counts, Bleu(), Tuning(), None)[0]
