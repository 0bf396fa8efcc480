"""Building what an experiment lacks, trying its systems, and reporting on them."""

from contextlib import chdir
from pathlib import Path

from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import MANIFEST, to_json
from rescoring.storage.outputs import REPORT, write_keeping_edits
from rescoring.storage.staging import locked
from rescoring.text.result_tables import render_tables
from wiki.index import Index
from wikirescore.experiment.cache import content, recall, recipe, remember
from wikirescore.experiment.plan import Plan, Planner, Step, input_paths, read_document
from wikirescore.experiment.trials import Trials
from wikirescore.report.page import render_report
from wikirescore.report.results import Results

METHODS = {
    False: "Tuned on one list, and scored on the other.",
    True: "Tuned on each list and applied to the other; both outputs are scored together.",
}
NOT_HELD_OUT = "The test list has the tuning list's sentences, so new text will gain less."


def run(experiment: AnyPath) -> Results:
    """Run an experiment's file. While it runs, the working directory is the file's folder."""
    path = Path(experiment)
    document = read_document(path)
    with chdir(path.parent):
        plan = Planner(document, path.name).plan()
        trials = Trials(plan)  # bad lists are refused before any training
        with locked(plan.out, plan.out):
            for step in plan.steps:
                _make(step)
            for system in plan.systems:
                trials.add(system)
            results = _report(path.stem, plan, trials)
    log.info(f"the report is {path.parent / plan.out / 'report.html'}")
    return results


def _make(step: Step) -> None:
    """An index knows what it lacks. A model is made again only if it or its recipe has changed."""
    if step.kind == "index":
        step.make()
        return
    note = step.path.with_name(f"{step.path.name}.recipe.json")
    key = recipe([step.kind, {k: v for k, v in step.keys.items() if k != "device"}], _inputs(step))
    if (made := content(step.path)) is None or recall(note, key, str) != made:
        log.info(f"making {step.path}")
        step.make()
        remember(note, key, content(step.path))


def _inputs(step: Step) -> list[str | Path]:
    """Adding a topic space to an index changes no model that does not use it."""
    paths: list[str | Path] = []
    for path in map(Path, input_paths(step.keys)):
        spaces = getattr(step.options, "topic", None) or ()
        parts = [path / name for name in ("pages", "categories", *spaces)]
        manifests = [folder / MANIFEST for folder in (path, *parts)]
        paths += manifests if path.is_dir() else [path]
    return paths


def _report(title: str, plan: Plan, trials: Trials) -> Results:
    indexes = (step.path if step.kind == "index" else step.keys.get("wiki") for step in plan.steps)
    index = next(map(Index, filter(None, indexes)), None)
    outcomes, method = list(trials.outcomes.values()), METHODS[plan.both_ways]
    if not trials.is_held_out:
        method = NOT_HELD_OUT
        log.warning(method)
    results, page = render_report(title, trials.lists, outcomes, method, index)
    files = {"report.html": page, "results.json": to_json(results)}
    for name, style in (("tables.md", "markdown"), ("tables.tex", "latex")):
        files[name] = f"{render_tables(results.result_tables(), style)}\n".encode()
    for name, data in files.items():
        write_keeping_edits(plan.out / name, REPORT, [data])
    return results
