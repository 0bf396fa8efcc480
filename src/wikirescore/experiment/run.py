"""Building what an experiment lacks, trying its systems, and reporting on them."""

from contextlib import chdir
from pathlib import Path

from rescoring.options import files_of
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import MANIFEST, to_json
from rescoring.storage.outputs import REPORT, write_keeping_edits
from rescoring.storage.staging import locked
from rescoring.text.result_tables import latex_document, render_tables
from wiki.index import Index
from wikirescore.experiment.cache import cache_key, content_digest, read_cached, write_cached
from wikirescore.experiment.plan import BuildStep, Plan
from wikirescore.experiment.planner import Planner, read_document
from wikirescore.experiment.trials import Trials
from wikirescore.options.build_wikicat import IndexOptions
from wikirescore.options.train_lm import LstmOptions
from wikirescore.report.page import render_report
from wikirescore.report.results import Results

ONE_WAY = "Tuned on one list, and scored on the other."
BOTH_WAYS = "Tuned on each list and applied to the other; both outputs are scored together."
NOT_HELD_OUT = "The test list has the tuning list's sentences, so new text will gain less."


def run(experiment: AnyPath) -> Results:
    """Build, tune and compare all the systems of an experiment, and write its report.

    Running it again does only what is new. Meanwhile the working directory is the file's folder.

    Args:
        experiment: The experiment's TOML file.

    Returns:
        The report's figures, as results.json holds them.
    """
    path = Path(experiment)
    document = read_document(path)
    with chdir(path.parent):
        plan = Planner(document, path.name).plan()
        trials = Trials(plan)  # bad lists are refused before any training
        with locked(plan.out, plan.out):
            for step in plan.steps:
                _build(step)
            for system in plan.systems:
                trials.add(system)
            results = _write_report(path.stem, plan, trials)
    log.info(f"the report is {path.parent / plan.out / 'report.html'}")
    return results


def _build(step: BuildStep) -> None:
    """The file alone decides what is in `made`, so nothing earlier is kept there."""
    if isinstance(step.options, IndexOptions):  # an index knows what it lacks
        step.options.make(str(step.path), overwrite=True)
        return
    record = step.path.with_name(f"{step.path.name}.recipe.json")
    settings = {key: value for key, value in step.keys.items() if key != "device"}
    key = cache_key([step.section, settings], _dependencies(step))
    current = content_digest(step.path)
    if current is None or read_cached(record, key, str) != current:
        log.info(f"making {step.path}")
        step.options.make(str(step.path), overwrite=True)
        write_cached(record, key, content_digest(step.path))


def _dependencies(step: BuildStep) -> list[Path]:
    """Of an index, only the parts in use: adding a topic space changes no other model."""
    spaces = step.options.topic if isinstance(step.options, LstmOptions) else ()
    paths = []
    for path in map(Path, files_of(step.options)):
        if path.is_dir():
            parts = [path / name for name in ("pages", "categories", *spaces)]
            paths += [folder / MANIFEST for folder in (path, *parts)]
        else:
            paths.append(path)
    return paths


def _first_index(plan: Plan) -> Index | None:
    for step in plan.steps:
        if isinstance(step.options, IndexOptions):
            return Index(step.path)
        if step.keys.get("wiki"):
            return Index(step.keys["wiki"])
    return None


def _write_report(title: str, plan: Plan, trials: Trials) -> Results:
    method = BOTH_WAYS if plan.both_ways else ONE_WAY
    if not trials.is_held_out:
        method = NOT_HELD_OUT
        log.warning(method)
    outcomes = list(trials.outcomes.values())
    results, page = render_report(title, trials.lists, outcomes, method, _first_index(plan))
    files = {"report.html": page, "results.json": to_json(results)}
    files["tables.md"] = f"{render_tables(results.result_tables(), 'markdown')}\n".encode()
    files["tables.tex"] = f"{latex_document(results.result_tables())}\n".encode()
    for name, data in files.items():
        write_keeping_edits(plan.out / name, REPORT, [data])
    return results
