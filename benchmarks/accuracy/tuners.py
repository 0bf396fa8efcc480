"""Every tuner, held out on every real list, with and without the cheap scorers.

All get the same columns and the same start: the decoder's own ranking.
"""

import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.support.common import parser, show, timed
from benchmarks.support.moses import Moses
from benchmarks.support.shared_lists import HALVES, NAMES, cheap_scorers, load_half, metric_of
from rescoring.nbest.table import best_rows
from rescoring.runtime.progress import log
from tuning.columns import make_problem
from tuning.methods.interpolation import interpolate_with_decoder
from tuning.methods.listnet import L2_PENALTY, fit_softmax
from tuning.registry import single_tuner_names
from tuning.tuners import tuner_named
from wikirescore import Matching, Tuning, score, set_threads, tune
from wikirescore.inputs.lists import checked

UNFINISHED = "listnet, unfinished"
# Beyond either, MERT takes many minutes. Moses's is then left out.
MOSES_MERT_ROWS = 100_000
MOSES_MERT_FEATURES = 20


class Half:
    def __init__(self, table, metric_name):
        if table.reading.systems:  # from the best of them, as `tune` starts
            table = tune(table, tuning=Tuning(folds=0)).table
        self.table, references = checked(table, (), Matching())
        self.metric = references.metric(metric_name)
        self.counts = references.counts(self.metric, self.table.tokens, self.table.offsets)
        self.problem, self.scaling = make_problem(
            self.table, self.counts, self.metric, Tuning(), None
        )

    def sums(self, scores):
        return self.counts[best_rows(scores, self.table.offsets)].sum(0, np.float64)


def own_tuners():
    tuners = {name: tuner_named(name) for name in single_tuner_names()}
    tuners[UNFINISHED] = lambda problem, _: interpolate_with_decoder(
        problem, fit_softmax(problem, L2_PENALTY)
    )
    return {name: lambda half, f=f: f(half.problem, Tuning()) for name, f in tuners.items()}


def moses_tuners(programs, half):
    """They get the scaled features and our own BLEU counts, which are in their files' order."""
    if not programs or half.metric.name != "BLEU":
        return {}

    def tuner(method):
        def run(half):
            with tempfile.TemporaryDirectory() as folder:
                moses = Moses(programs.resolve(), Path(folder))
                moses.write_problem(half.problem)
                return np.array(getattr(moses, method)(half.problem.start.tolist(), seed=1))

        return run

    is_small = len(half.table) <= MOSES_MERT_ROWS and len(half.problem.start) <= MOSES_MERT_FEATURES
    methods = ["kbmira", "mert"] if is_small else ["kbmira"]
    return {f"Moses {method}": tuner(method) for method in methods}


def held_out(halves, tuner):
    sums = 0
    for tuned_on, scored in (halves, halves[::-1]):
        weights = tuned_on.scaling.weights(tuner(tuned_on))
        sums += scored.sums(scored.table.weighted_sums(weights))
    return halves[0].metric.score(sums)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--index", help="of en-large, as one of the cheap scorers")
    arguments.add_argument("--moses", type=Path, help="a Moses folder, to compare with its tuners")
    arguments.add_argument("--only", nargs="+", choices=NAMES, default=NAMES)
    options = arguments.parse_args()
    log.disabled = True
    set_threads(1)
    shares, behind, seconds = defaultdict(dict), defaultdict(dict), defaultdict(float)
    for name in options.only:
        plain = [load_half(options.data, name, half) for half in HALVES]
        cheap = [score(table, cheap_scorers(name, options.index)) for table in plain]
        for case, tables in ((name, plain), (f"{name}, scorers", cheap)):
            halves = [Half(table, metric_of(name)) for table in tables]
            metric = halves[0].metric
            scores = {"decoder": held_out(halves, lambda half: half.problem.start)}
            oracle = metric.score(sum(half.sums(half.problem.sentence_scores) for half in halves))
            tuners = own_tuners() | moses_tuners(options.moses and options.moses / "bin", halves[0])
            for method, tuner in tuners.items():
                took, scores[method] = timed(lambda: held_out(halves, tuner))  # noqa: B023
                seconds[method] += took
            best = max(metric.sign * value for value in scores.values())
            for method, value in scores.items():
                shares[method][case] = (value - scores["decoder"]) / (oracle - scores["decoder"])
                behind[method][case] = best - metric.sign * value
            show(
                case,
                *(f"{method} {value:.2f}" for method, value in scores.items()),
                f"oracle {oracle:.2f}",
            )
    for method, own in shares.items():
        default = np.mean([shares["listnet"][case] for case in own])
        worst = max(own, key=behind[method].get)
        show(
            method,
            f"{np.mean(list(own.values())):.2%} of the gap in {len(own)} cases",
            f"listnet {default:.2%} in those",
            f"at worst {behind[method][worst]:.2f} behind, on {worst}",
            f"{seconds[method]:.1f} s",
        )


if __name__ == "__main__":
    main()
