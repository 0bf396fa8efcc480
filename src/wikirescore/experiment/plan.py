"""An experiment's file, read and checked whole before any work starts."""

import re
import tomllib
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rescoring.errors import InputError
from rescoring.storage.files import read_utf8
from rescoring.storage.outputs import check_not_an_input
from wikirescore.commands import index, models, nmt, weights
from wikirescore.experiment.keys import Keys, check_keys, options_of, tidy
from wikirescore.inputs.scorers import scorer_type

MAKERS = {
    "index": index.build_wikicat,
    "train-lm": models.train_lm,
    "train-ngram": models.train_ngram,
    "nmt": nmt.train,
}
LIST_FILES = ("nbest", "ref", "source", "columns")
# How the lists are read and judged is the same for all systems.
LIST_KEYS = (
    *(*LIST_FILES, "format", "per-sentence", "first-id", "depth"),
    *("shards", "order", "costs", "tokenised", "no-tokenised", "subwords", "trust-inputs"),
    *("tokenize", "lowercase", "unescape", "no-unescape", "metric"),
)
INPUTS = (
    *(*LIST_FILES, "start", "dump", "sql", "text", "wiki", "target", "valid-source"),
    *("valid-target", "source-graph", "target-graph", "source-vectors", "target-vectors"),
)
NAME = re.compile(r"\w[\w+-]*")


@dataclass(frozen=True)
class Step:
    """Making an index or a model."""

    kind: str
    path: Path
    keys: Keys
    options: Namespace
    make: Callable[[], object]


@dataclass(frozen=True)
class System:
    name: str
    runs: list[Namespace]  # tune's options, for each seed of its models
    by: list[str]
    choose: list[str]
    against: str | None


@dataclass(frozen=True)
class Plan:
    out: Path
    both_ways: bool
    steps: list[Step]
    tuning: Namespace
    test: Namespace
    systems: list[System]


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def input_paths(keys: Keys) -> list[str]:
    return [str(path) for key in INPUTS for path in listed(keys.get(key, []))]


def read_document(path: Path) -> Keys:
    try:
        return tidy(tomllib.loads(read_utf8(path).decode()), str(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not TOML: {error}") from error


class Planner:
    """Paths are relative to the working directory, which must be the file's."""

    def __init__(self, document: Keys, name: str) -> None:
        self.document, self.name = document, name
        check_keys(document, ("out", "both-ways", *MAKERS, "tune", "test", "systems"), name)
        for key, kind in (("out", str), ("both-ways", bool)):
            if not isinstance(document.get(key, kind()), kind):
                raise InputError(
                    f"{name}: {key} must be {'text' if kind is str else 'true or false'}"
                )
        self.out = Path(document.get("out", f"{Path(name).stem}-results"))
        self.made: dict[str, list[str]] = {}  # by name: its path for each seed

    def plan(self) -> Plan:
        steps = [step for kind in MAKERS for step in self._steps(kind)]
        tuning, test = (self._table(section) for section in ("tune", "test"))
        check_keys(test, LIST_FILES, f"{self.name} [test]")
        test = {key: value for key, value in tuning.items() if key not in LIST_FILES} | test
        halves = [self._tune_options(tuning, "tune"), self._tune_options(test, "test")]
        systems: dict[str, System] = {}
        for name, value in tidy_names(
            self.document.get("systems"), f"{self.name} [systems]"
        ).items():
            keys = tidy(value, name) if isinstance(value, dict) else {"model": value}
            systems[name] = self._system(name, keys, tuning, systems)
        both_ways = self.document.get("both-ways", False)
        return Plan(self.out, both_ways, steps, halves[0], halves[1], list(systems.values()))

    def _table(self, section: str) -> Keys:
        if section not in self.document:
            raise InputError(f"{self.name}: has no [{section}] table; add one with nbest and ref")
        return tidy(self.document[section], f"{self.name} [{section}]")

    def _steps(self, kind: str) -> Iterator[Step]:
        """A key outside the named tables applies to them all."""
        section = tidy(self.document.get(kind, {}), f"{self.name} [{kind}]")
        shared = {key: value for key, value in section.items() if not isinstance(value, dict)}
        named = {key: value for key, value in section.items() if key not in shared}
        for name, own in tidy_names(named, f"{self.name} [{kind}]").items() if section else ():
            where = f"{self.name} [{kind}.{name}]"
            if name in self.made:
                raise InputError(f"{where}: the name is taken; choose another")
            keys, paths = shared | tidy(own, where), []
            for key in keys.keys() & {"wiki", "text"}:
                keys[key] = self._path(keys[key], 0)
            for seed in listed(keys.pop("seeds", None)) or [None]:
                seeded = keys if seed is None else keys | {"seed": seed}
                path = self.out / "made" / (name if seed is None else f"{name}.{seed}")
                fixed = {"index" if kind == "index" else "out": str(path)}
                options = options_of(MAKERS[kind], seeded, where, **fixed)
                options.overwrite = True  # the file alone decides what is in `made`
                self._check_inputs(seeded, where)
                paths.append(str(path))
                yield Step(kind, path, seeded, options, options.prepared(options))
            self.made[name] = paths

    def _path(self, name: Any, run: int) -> Any:
        """Of the index or model with that name. Any other name stays as it is."""
        prefix = "inverse:" if str(name).startswith("inverse:") else ""
        paths = self.made.get(str(name).removeprefix(prefix))
        return prefix + paths[run % len(paths)] if paths else name

    def _check_inputs(self, keys: Keys, where: str) -> None:
        made = {path for paths in self.made.values() for path in paths}
        for path in set(input_paths(keys)) - made:
            if not Path(path).exists():
                raise InputError(f"{where}: there is no {path}; paths start from the file's folder")
            check_not_an_input(self.out, [path])

    def _tune_options(self, keys: Keys, section: str) -> Namespace:
        where = f"{self.name} [{section}]"
        options = options_of(weights.tune, keys, where, out="-", wiki="")
        self._check_inputs(keys, where)
        weights.tuning_of(options)
        return options

    def _system(self, name: str, keys: Keys, tuning: Keys, earlier: dict[str, System]) -> System:
        where = f"{self.name} [systems.{name}]"
        by, choose = (list(map(str, listed(keys.pop(key, [])))) for key in ("by", "choose"))
        against = str(keys.pop("against")) if "against" in keys else None
        for other in filter(None, [*choose, against]):
            if other not in earlier:
                raise InputError(f"{where}: no system {other!r} comes before it")
        for key in keys.keys() & (keys.keys() if choose else set(LIST_KEYS)):
            place = "for each choice" if choose else "in [tune]"
            raise InputError(f"{where}: {key} cannot be set here; set it {place}")
        names = [*listed(tuning.get("model", [])), *listed(keys.get("model", []))]
        for model in names:
            if self._path(model, 0) == model and not str(model).startswith("py:"):
                scorer_type(str(model))
        seeds = max(
            (len(self.made.get(str(m).removeprefix("inverse:"), ".")) for m in names), default=1
        )
        runs = [
            self._tune_options(
                tuning | keys | {"model": [self._path(m, run) for m in names]}, f"systems.{name}"
            )
            for run in range(seeds)
        ]
        for other in choose:
            if earlier[other].by or earlier[other].runs[0].folds == 0:
                raise InputError(f"{where}: {other} is not cross-validated, so it cannot be chosen")
        return System(name, runs, by, choose, against)


def tidy_names(table: Any, where: str) -> Keys:
    """Names become folders' names."""
    if not (isinstance(table, dict) and table):
        raise InputError(
            f"{where}: name at least one, as in {where.rpartition(' ')[2][:-1]}.first]"
        )
    for name in table:
        if not NAME.fullmatch(name):
            raise InputError(f"{where}: cannot use the name {name!r}; use letters, digits, - and +")
    return table
