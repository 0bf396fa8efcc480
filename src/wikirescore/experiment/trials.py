"""Tuning each system on one list, and trying it on the other."""

from argparse import Namespace
from pathlib import Path
from statistics import fmean

import numpy as np
from msgspec.structs import replace

from rescoring.checks.lists import have_same_sentences
from rescoring.errors import InputError
from rescoring.nbest.table import best_rows
from rescoring.runtime.progress import log
from rescoring.settings import Matching
from rescoring.storage.outputs import TRANSLATIONS, write_keeping_edits
from rescoring.weights.weights import Weights
from wikirescore.api.rescore import choose, plain_sum
from wikirescore.api.tune import TuningJob, tune_weights
from wikirescore.commands.options import input_files, read_list, settings
from wikirescore.commands.weights import tuning_of
from wikirescore.experiment.cache import recall, recipe, remember
from wikirescore.experiment.plan import Plan, System
from wikirescore.inputs.lists import checked
from wikirescore.inputs.scorers import LoadedScorer, load_scorers, with_scores
from wikirescore.inputs.settings import Scoring
from wikirescore.report.outcomes import Choices, Outcome, ScoredLists, models_of, weights_of

TUNE, TEST = 0, 1


class Trials:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.matching = plan, settings(Matching(), plan.tuning)
        tuning = checked(read_list(plan.tuning), plan.tuning.ref, self.matching)
        test = checked(read_list(plan.test, tuning[0].guesses()), plan.test.ref, self.matching)
        self.halves = [tuning, test]
        self.is_held_out = not have_same_sentences(tuning[0], test[0])
        Weights(dict.fromkeys(tuning[0].names, 1), origin=tuning[0].path).check(test[0])
        # For each list that is scored: the half that is tuned on, and that list.
        self.ways = [(TUNE, TEST), (TEST, TUNE)] if plan.both_ways else [(TUNE, TEST)]
        metric = tuning_of(plan.tuning).metric
        self.lists = ScoredLists.joined([self.halves[scored] for _, scored in self.ways], metric)
        self.lists_key = recipe(plan.both_ways, input_files(plan.tuning) + input_files(plan.test))
        self.outcomes: dict[str, Outcome] = {}

    def add(self, system: System) -> None:
        outcome = self._chosen(system) if system.choose else self._tried(system)
        self.outcomes[system.name] = replace(outcome, against=system.against)
        for number, (table, rows) in enumerate(
            zip(self.lists.tables, outcome.runs[0], strict=True)
        ):
            lines = table.texts(np.array(rows))
            name = ("test.txt", "tune.txt")[number]
            chunks = (f"{line}\n".encode() for line in lines)
            write_keeping_edits(self._folder(system.name) / name, TRANSLATIONS, chunks)

    def _folder(self, name: str) -> Path:
        return self.plan.out / "systems" / name

    def _tried(self, system: System) -> Outcome:
        table, folder = self.halves[TUNE][0], self._folder(system.name)
        scorers = [load_scorers(run.model, settings(Scoring(), run), table) for run in system.runs]
        records = [[entry.record for entry in loaded.values()] for loaded in scorers]
        options = [{k: v for k, v in vars(run).items() if not callable(v)} for run in system.runs]
        # A copy of the experiment has its models elsewhere, and their fingerprints are the same.
        contents = [[replace(record, path=None) for record in own] for own in records]
        key = recipe(
            [self.lists_key, options, contents, system.by], filter(None, [system.runs[0].start])
        )
        is_own_code = any(
            (r.name or "py:").startswith("py:") and not r.path for own in records for r in own
        )
        known = recall(folder / "outcome.json", key, Outcome)
        if known and not is_own_code and (folder / "weights.json").exists():
            return known
        log.info(f"trying {system.name}")
        runs = [
            self._run(system, run, loaded, is_first=number == 0)
            for number, (run, loaded) in enumerate(zip(system.runs, scorers, strict=True))
        ]
        estimates = zip(*(run.cross_validated for run in runs), strict=True)
        outcome = replace(
            runs[0], runs=[run.runs[0] for run in runs], cross_validated=list(map(fmean, estimates))
        )
        remember(folder / "outcome.json", key, outcome)
        return outcome

    def _run(
        self, system: System, options: Namespace, loaded: dict[str, LoadedScorer], is_first: bool
    ) -> Outcome:
        scoring, records = settings(Scoring(), options), {n: e.record for n, e in loaded.items()}
        tables = [with_scores(table, loaded, scoring) for table, _ in self.halves]
        start = Weights.load(options.start) if options.start else None
        choices: Choices = []
        without: dict[str, Choices] = {}
        estimates, found = [], []
        for tuned_on, scored in self.ways:
            table = tables[scored]
            if system.by:
                found.append(plain_sum(system.by, table, records))
            else:
                references = self.halves[tuned_on][1]
                tuned = tune_weights(
                    TuningJob(
                        tables[tuned_on],
                        references,
                        tuning_of(options),
                        start,
                        records,
                        self.matching,
                    )
                )
                found.append(tuned.weights)
                estimates.append(tuned.figures.cross_validated)
                for name in loaded if is_first and len(loaded) > 1 else ():
                    sums = table.weighted_sums(tuned.without(name, folds=0).weights.values)
                    without.setdefault(name, []).append(best_rows(sums, table.offsets).tolist())
            choices.append(choose(table, found[-1]).winners.tolist())
        if is_first:
            found[0].save(self._folder(system.name) / "weights.json")
        shown, known = weights_of(found[0], tables[TUNE]), [e for e in estimates if e is not None]
        return Outcome(system.name, [choices], shown, without, models_of(found[0]), known)

    def _chosen(self, system: System) -> Outcome:
        """For each list, the system that cross-validated best inside the other one."""
        candidates, sign = [self.outcomes[name] for name in system.choose], self.lists.metric.sign
        if not all(candidate.cross_validated for candidate in candidates):
            raise InputError(f"{system.name}: too few sentences to choose by cross-validation")
        best = [
            max(candidates, key=lambda candidate: sign * candidate.cross_validated[way])
            for way in range(len(self.ways))
        ]
        runs = [
            [one.runs[run % len(one.runs)][way] for way, one in enumerate(best)]
            for run in range(max(len(one.runs) for one in best))
        ]
        Weights.load(self._folder(best[0].name) / "weights.json").save(
            self._folder(system.name) / "weights.json"
        )
        names = " and ".join(dict.fromkeys(one.name for one in best))
        return replace(
            best[0],
            name=system.name,
            runs=runs,
            without=best[0].without if best[0] is best[-1] else {},
            cross_validated=[one.cross_validated[way] for way, one in enumerate(best)],
            note=f"Cross-validation chose {names}, of {len(candidates)}.",
        )
