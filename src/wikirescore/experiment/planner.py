"""An experiment's file, read and checked whole before any work starts."""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rescoring.errors import InputError
from rescoring.options import Settings, files_of, items_of
from rescoring.settings import Matching
from rescoring.storage.files import read_utf8
from rescoring.storage.outputs import check_not_an_input
from wikirescore.experiment.keys import (
    Keys,
    check_keys,
    flags_by_key,
    normalise_keys,
    settings_from_keys,
)
from wikirescore.experiment.plan import BuildOptions, BuildStep, Plan, SystemPlan
from wikirescore.inputs.scorer_registry import scorer_type_of, split_prefix
from wikirescore.inputs.settings import Scoring
from wikirescore.options.build_wikicat import IndexOptions
from wikirescore.options.lists import ListInputs
from wikirescore.options.nmt import NmtOptions
from wikirescore.options.train_lm import LstmOptions
from wikirescore.options.train_ngram import NgramOptions
from wikirescore.options.tune import TuneOptions

BUILD_SECTIONS: dict[str, type[BuildOptions]] = {
    "index": IndexOptions,
    "train-lm": LstmOptions,
    "train-ngram": NgramOptions,
    "nmt": NmtOptions,
}
KEYS_THAT_TAKE_A_NAME = ("wiki", "text", "init")
# How the lists are read and judged is the same for all systems. A model's language is its own.
LIST_KEYS = {"nbest", "ref", "metric", *flags_by_key(ListInputs), *flags_by_key(Matching)}
LIST_KEYS -= set(flags_by_key(Scoring))
LIST_FILE_KEYS = [
    key
    for key, flag in flags_by_key(TuneOptions).items()
    if key in LIST_KEYS and flag.option.is_file
]
NAME = re.compile(r"\w[\w+-]*")


def read_document(path: Path) -> Keys:
    """The tables of an experiment's file."""
    try:
        return normalise_keys(tomllib.loads(read_utf8(path).decode()), str(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not TOML: {error}") from error


class Planner:
    """Turns a file's tables into a plan. The working directory must be the file's folder."""

    def __init__(self, document: Keys, file_name: str) -> None:
        known = ("out", "both-ways", *BUILD_SECTIONS, "tune", "test", "systems")
        check_keys(document, known, file_name)
        out = document.get("out", f"{Path(file_name).stem}-results")
        if not isinstance(out, str):
            raise InputError(f"{file_name}: out must be text")
        self.both_ways = document.get("both-ways", False)
        if not isinstance(self.both_ways, bool):
            raise InputError(f"{file_name}: both-ways must be true or false")
        self.document = document
        self.file_name = file_name
        self.out = Path(out)
        self.built_paths: dict[str, list[str]] = {}  # by name: a path for each seed

    def plan(self) -> Plan:
        """The whole experiment. Raises InputError at the file's first fault."""
        steps = [step for section in BUILD_SECTIONS for step in self._build_steps(section)]
        tuning_keys = self._required_table("tune")
        test_files = self._required_table("test")
        check_keys(test_files, LIST_FILE_KEYS, self._where("test"))
        shared = {key: value for key, value in tuning_keys.items() if key not in LIST_FILE_KEYS}
        tuning = self._tune_options(tuning_keys, "tune")
        test = self._tune_options(shared | test_files, "test")

        systems: dict[str, SystemPlan] = {}
        for name, entry in self._named_tables(self.document.get("systems"), "systems").items():
            keys = normalise_keys(entry, name) if isinstance(entry, dict) else {"model": entry}
            systems[name] = self._system(name, keys, tuning_keys, systems)
        return Plan(self.out, self.both_ways, steps, tuning, test, list(systems.values()))

    def _where(self, section: str) -> str:
        return f"{self.file_name} [{section}]"

    def _required_table(self, section: str) -> Keys:
        if section not in self.document:
            raise InputError(
                f"{self.file_name}: has no [{section}] table; add one with nbest and ref"
            )
        keys = normalise_keys(self.document[section], self._where(section))
        check_keys(keys, flags_by_key(TuneOptions), self._where(section))
        if "nbest" not in keys and "systems" not in keys:
            raise InputError(f"{self._where(section)}: the key 'nbest' is required")
        return keys

    def _named_tables(self, tables: Any, section: str) -> Keys:
        """Their names become folders' names."""
        where = self._where(section)
        if not (isinstance(tables, dict) and tables):
            raise InputError(f"{where}: name at least one, as in [{section}.first]")
        for name in tables:
            if not NAME.fullmatch(name):
                raise InputError(
                    f"{where}: cannot use the name {name!r}; use letters, digits, - and +"
                )
        return tables

    def _build_steps(self, section: str) -> Iterator[BuildStep]:
        """A key outside the named tables applies to them all."""
        entries = normalise_keys(self.document.get(section, {}), self._where(section))
        if not entries:
            return
        shared = {key: value for key, value in entries.items() if not isinstance(value, dict)}
        tables = {key: value for key, value in entries.items() if isinstance(value, dict)}
        for name, table in self._named_tables(tables, section).items():
            where = self._where(f"{section}.{name}")
            if name in self.built_paths:
                raise InputError(f"{where}: the name is taken; choose another")
            steps = self._seeded_steps(section, name, shared | normalise_keys(table, where))
            self.built_paths[name] = [str(step.path) for step in steps]
            yield from steps

    def _seeded_steps(self, section: str, name: str, keys: Keys) -> list[BuildStep]:
        where = self._where(f"{section}.{name}")
        for key in KEYS_THAT_TAKE_A_NAME:
            if key in keys:
                keys[key] = self._resolve(keys[key], run=0)
        seeds = items_of(keys.pop("seeds", None))
        variants = [(f"{name}.{seed}", keys | {"seed": seed}) for seed in seeds] or [(name, keys)]
        steps = []
        for folder_name, variant in variants:
            options = settings_from_keys(BUILD_SECTIONS[section], variant, where)
            self._check_inputs(options, where)
            steps.append(BuildStep(section, self.out / "made" / folder_name, variant, options))
        return steps

    def _paths_of(self, name: Any) -> list[str]:
        """For each seed, the --model argument for an index or model that the file makes."""
        prefix, bare_name = split_prefix(str(name))
        if prefix not in ("", "inverse:"):
            return []
        return [prefix + path for path in self.built_paths.get(bare_name, [])]

    def _resolve(self, name: Any, run: int) -> Any:
        """This run's path for a name that the file makes. Any other name stays as it is."""
        paths = self._paths_of(name)
        return paths[run % len(paths)] if paths else name

    def _check_inputs(self, options: Settings, where: str) -> None:
        built = {path for paths in self.built_paths.values() for path in paths}
        for path in files_of(options):
            if path in built:
                continue
            if not Path(path).exists():
                raise InputError(f"{where}: there is no {path}; paths start from the file's folder")
            check_not_an_input(self.out, [path])

    def _tune_options(self, keys: Keys, section: str) -> TuneOptions:
        options = settings_from_keys(TuneOptions, keys, self._where(section))
        self._check_inputs(options, self._where(section))
        if options.tuning.prune:
            raise InputError(
                f"{self._where(section)}: systems share one list, so give depth, not prune"
            )
        return options

    def _system(
        self, name: str, keys: Keys, tuning_keys: Keys, earlier: dict[str, SystemPlan]
    ) -> SystemPlan:
        section = f"systems.{name}"
        where = self._where(section)
        by = [str(feature) for feature in items_of(keys.pop("by", None))]
        choose = [str(system) for system in items_of(keys.pop("choose", None))]
        against = str(keys.pop("against")) if "against" in keys else None
        for other in filter(None, [*choose, against]):
            if other not in earlier:
                raise InputError(f"{where}: no system {other!r} comes before it")
        for key in keys:
            if choose:
                raise InputError(f"{where}: {key} cannot be set here; set it for each choice")
            if key in LIST_KEYS:
                raise InputError(f"{where}: {key} cannot be set here; set it in [tune]")
        runs = self._runs(keys, tuning_keys, section)
        for other in choose:
            if earlier[other].by or earlier[other].runs[0].tuning.folds == 0:
                raise InputError(f"{where}: {other} is not cross-validated, so it cannot be chosen")
        return SystemPlan(name, runs, by, choose, against)

    def _runs(self, keys: Keys, tuning_keys: Keys, section: str) -> list[TuneOptions]:
        """One for each seed of the model that has the most."""
        models = [*items_of(tuning_keys.get("model")), *items_of(keys.get("model"))]
        run_count = 1
        for model in models:
            if paths := self._paths_of(model):
                run_count = max(run_count, len(paths))
            else:
                scorer_type_of(str(model))  # refuses a name that is no model's
        runs = []
        for run in range(run_count):
            run_models = [self._resolve(model, run) for model in models]
            runs.append(self._tune_options(tuning_keys | keys | {"model": run_models}, section))
        return runs
