"""Tuning each system on one list, and trying it on the other."""

from pathlib import Path
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from rescoring.checks.lists import have_same_sentences
from rescoring.errors import InputError
from rescoring.nbest.table import best_rows
from rescoring.options import items_of
from rescoring.runtime.progress import log
from rescoring.storage.outputs import TRANSLATIONS, write_keeping_edits
from rescoring.text.normalisation import one_line
from rescoring.weights.weights import Weights
from wikirescore.api.rescore import apply_weights
from wikirescore.api.tune import TuningJob, tune_weights
from wikirescore.experiment.cache import cache_key, read_cached, write_cached
from wikirescore.experiment.plan import Plan, SystemPlan
from wikirescore.inputs.hand_weights import weights_by_name
from wikirescore.inputs.lists import checked
from wikirescore.inputs.scorers import LoadedScorer, load_scorers, records_of, with_scores
from wikirescore.options.tune import TuneOptions
from wikirescore.printing import encode_lines
from wikirescore.report.outcomes import (
    Choices,
    Outcome,
    ScoredLists,
    models_of,
    reasons_for,
    weights_of,
)

TUNE = 0
TEST = 1
OUTPUT_FILES = ("test.txt", "tune.txt")  # for each direction

Scorers = dict[str, LoadedScorer]


class Trials:
    """An experiment's two checked lists, and the outcome of each system that has been added.

    Attributes:
        halves: The tuning list and the test list, each with its references.
        directions: For each list that is scored: the half that is tuned on, and that list's.
        lists: The scored lists, as the report takes them.
    """

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.matching = plan.tuning.matching
        tuning_list = plan.tuning.inputs.read(plan.tuning.nbest)
        tuning_list, tuning_references = checked(tuning_list, plan.tuning.ref, self.matching)
        test_list = plan.test.inputs.read(plan.test.nbest, tuning_list.guesses())
        test_list, test_references = checked(test_list, plan.test.ref, self.matching)
        Weights(dict.fromkeys(tuning_list.names, 1), origin=tuning_list.path).check(test_list)

        self.halves = [(tuning_list, tuning_references), (test_list, test_references)]
        self.is_held_out = not have_same_sentences(tuning_list, test_list)
        self.directions = [(TUNE, TEST), (TEST, TUNE)] if plan.both_ways else [(TUNE, TEST)]
        scored_halves = [self.halves[scored] for _, scored in self.directions]
        self.lists = ScoredLists.joined(scored_halves, plan.tuning.tuning.metric)
        self.lists_key = cache_key(plan.both_ways, plan.tuning.input_paths + plan.test.input_paths)
        self.outcomes: dict[str, Outcome] = {}

    def add(self, system: SystemPlan) -> None:
        """Find the system's outcome, and write its weights and its first run's translations."""
        outcome = self._choose_among(system) if system.choose else self._try(system)
        self.outcomes[system.name] = replace(outcome, against=system.against)
        for direction, table in enumerate(self.lists.tables):
            lines = table.texts(np.array(outcome.runs[0][direction]))
            path = self._folder(system.name) / OUTPUT_FILES[direction]
            write_keeping_edits(path, TRANSLATIONS, [encode_lines(map(one_line, lines))])

    def _folder(self, name: str) -> Path:
        return self.plan.out / "systems" / name

    def _try(self, system: SystemPlan) -> Outcome:
        tuning_list, _ = self.halves[TUNE]
        folder = self._folder(system.name)
        run_scorers = [load_scorers(run.model, run.scoring, tuning_list) for run in system.runs]
        key = self._outcome_key(system, run_scorers)
        cached = read_cached(folder / "outcome.json", key, Outcome)
        if (
            cached
            and cached.reasons
            and (folder / "weights.json").exists()
            and not _has_own_code(run_scorers)
        ):
            return cached

        log.info(f"trying {system.name}")
        runs = [
            self._run(system, options, scorers, is_first=number == 0)
            for number, (options, scorers) in enumerate(zip(system.runs, run_scorers, strict=True))
        ]
        estimates_by_direction = zip(*(run.cross_validated for run in runs), strict=True)
        outcome = replace(
            runs[0],
            runs=[run.runs[0] for run in runs],
            cross_validated=[fmean(estimates) for estimates in estimates_by_direction],
        )
        write_cached(folder / "outcome.json", key, outcome)
        return outcome

    def _outcome_key(self, system: SystemPlan, run_scorers: list[Scorers]) -> str:
        # A copy of the experiment has its models elsewhere, and their fingerprints are the same.
        records = [
            [replace(record, path=None) for record in records_of(scorers).values()]
            for scorers in run_scorers
        ]
        settings = [self.lists_key, system.runs, records, system.by]
        return cache_key(settings, items_of(system.runs[0].start))

    def _run(
        self, system: SystemPlan, options: TuneOptions, scorers: Scorers, is_first: bool
    ) -> Outcome:
        records = records_of(scorers)
        tables = [with_scores(table, scorers, options.scoring) for table, _ in self.halves]
        start = Weights.load(options.start) if options.start else None
        ablated_scorers = list(scorers) if is_first and len(scorers) > 1 else []
        weights: list[Weights] = []
        estimates: list[float] = []
        choices: Choices = []
        reasons = []
        without: dict[str, Choices] = {}
        for tuned_on, scored in self.directions:
            table = tables[scored]
            if system.by:
                weights.append(weights_by_name(dict.fromkeys(system.by, 1), table, records))
            else:
                _, references = self.halves[tuned_on]
                job = TuningJob(
                    tables[tuned_on], references, options.tuning, start, records, self.matching
                )
                tuned = tune_weights(job)
                weights.append(tuned.weights)
                if tuned.figures.cross_validated is not None:
                    estimates.append(tuned.figures.cross_validated)
                for name in ablated_scorers:
                    sums = table.weighted_sums(tuned.without(name, folds=0).weights.values)
                    without.setdefault(name, []).append(best_rows(sums, table.offsets).tolist())
            winners = apply_weights(table, weights[-1]).winners
            choices.append(winners.tolist())
            reasons.append(reasons_for(table, winners, weights[-1].values) if is_first else {})
        if is_first:
            weights[0].save(self._folder(system.name) / "weights.json")
        shown_weights = weights_of(weights[0], tables[TUNE])
        models = models_of(weights[0])
        return Outcome(
            system.name, [choices], shown_weights, without, models, estimates, reasons=reasons
        )

    def _choose_among(self, system: SystemPlan) -> Outcome:
        """For each list, the system that cross-validated best inside the other one."""
        candidates = [self.outcomes[name] for name in system.choose]
        if not all(candidate.cross_validated for candidate in candidates):
            raise InputError(f"{system.name}: too few sentences to choose by cross-validation")
        sign = self.lists.metric.sign
        chosen = [
            max(candidates, key=lambda candidate: sign * candidate.cross_validated[direction])
            for direction in range(len(self.directions))
        ]
        runs = []
        for run in range(max(len(outcome.runs) for outcome in chosen)):
            repeated = [outcome.runs[run % len(outcome.runs)] for outcome in chosen]
            runs.append([choices[direction] for direction, choices in enumerate(repeated)])
        weights = Weights.load(self._folder(chosen[0].name) / "weights.json")
        weights.save(self._folder(system.name) / "weights.json")
        names = " and ".join(dict.fromkeys(outcome.name for outcome in chosen))
        return replace(
            chosen[0],
            name=system.name,
            runs=runs,
            reasons=[outcome.reasons[direction] for direction, outcome in enumerate(chosen)],
            without=chosen[0].without if chosen[0] is chosen[-1] else {},
            cross_validated=[
                outcome.cross_validated[direction] for direction, outcome in enumerate(chosen)
            ],
            note=f"Cross-validation chose {names}, of {len(candidates)}.",
        )


def _has_own_code(run_scorers: list[Scorers]) -> bool:
    """A user's code can change unseen, so its outcome is never taken from the cache."""
    return any(record.identity for scorers in run_scorers for _, record in scorers.values())
