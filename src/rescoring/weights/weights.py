"""Weights by feature name, and the weights.json that stores them."""

import json
import math
import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from rescoring.errors import InputError, check_choice
from rescoring.formats.features import label_of
from rescoring.nbest.column import Column
from rescoring.nbest.table import RANK, Table
from rescoring.settings import METRICS, Matching, Reading
from rescoring.storage.files import AnyPath, is_stream, open_input, read_utf8, write_atomically
from rescoring.storage.folders import FolderKind, Header, to_json
from rescoring.storage.outputs import WEIGHTS_FILE, check_output_file
from rescoring.weights.decoder_weights import by_column, filled_lines, parse_labelled
from rescoring.weights.moses_ini import MosesIni

WEIGHTS = FolderKind("wikirescore weights file", 1, "wikirescore tune")


class ScorerRecord(msgspec.Struct, frozen=True):
    """Enough to load a scorer again and to see that it has not changed."""

    kind: str
    fingerprint: str | None
    path: str | None = None  # a model's file or folder
    name: str | None = None  # or a built-in's name; with neither, only its user can supply it
    settings: dict[str, Any] = {}
    identity: tuple[str, ...] = ()  # tells a user's own scorers apart


class WeightsFile(Header):
    weights: dict[str, float]
    sparse_weights: dict[str, float] = {}
    scorers: dict[str, ScorerRecord] = {}
    reading: Reading = Reading()
    matching: Matching = Matching()
    metric: str = "bleu"


@dataclass(frozen=True)
class Weights:
    values: Mapping[str, float]
    sparse: frozenset[str] = frozenset()  # features that a list may lack
    scorers: Mapping[str, ScorerRecord] = field(default_factory=dict)
    reading: Reading = Reading()  # how the tuning list was read
    matching: Matching = Matching()  # and compared with its references
    metric: str = "bleu"  # that they were tuned for
    origin: str = field(default="the weights", compare=False)
    files: tuple[str, ...] = field(default=(), compare=False)  # that they came from

    def check(self, table: Table) -> None:
        """Refuse a list whose features are not the weighted ones. Needs no scorer's columns."""
        for name, value in self.values.items():
            if not math.isfinite(value):
                raise InputError(f"{self.origin}: the weight of {name} is {value}; mend it")
        if {self.reading.order, table.reading.order} == {"total", "cost"}:
            raise InputError(
                f"{table.path}: its totals run the other way from the tuning list's, as costs do "
                "from log-probabilities; negate them, or tune on a list like this one"
            )
        remedy = "tune on a list with the same features and --columns"
        present = [name for name in table.names if Column.named(name).scorer not in self.scorers]
        weighted = [name for name in self.values if Column.named(name).scorer not in self.scorers]
        have, need = Counter(map(label_of, present)), Counter(map(label_of, weighted))
        for name in present:
            label = label_of(name)
            # On a short list, a sparse feature that tuning never saw can be in every row.
            unseen = "_" in label and not need[label] and any("_" in other for other in self.sparse)
            if not unseen and (have[label] != need[label] or name not in self.values):
                raise InputError(
                    f"{self.origin}: {need[label] or 'no'} weight(s) for the {have[label]} "
                    f"value(s) of {label} in {table.path}; {remedy}"
                )
        known = {*present, *table.derived_names, *table.features.sparse_names, *self.sparse}
        for name in weighted:
            if name not in known and self.values[name]:
                raise InputError(
                    f"{table.path}: has no {label_of(name)}, which {self.origin} weighs; {remedy}"
                )

    def check_scored(self, table: Table) -> None:
        """Refuse scorers' columns that are not the weighted ones, as when --source was left out."""
        for name in sorted(self.values.keys() - set(table.names)):
            if Column.named(name).scorer in self.scorers and self.values.get(name):
                raise InputError(
                    f"{self.origin}: weighs {name}, which its model did not give; "
                    "give --source, as to tune"
                )

    @property
    def model_paths(self) -> list[str]:
        return [record.path for record in self.scorers.values() if record.path]

    @property
    def input_paths(self) -> list[str]:
        """All that is read to apply these weights."""
        return [*self.files, *self.model_paths]

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Write the file. An earlier one stays beside it, as NAME.previous.json.

        Only with `overwrite` does it replace a file that does not hold wikirescore's weights.
        """
        inputs = [each for each in self.input_paths if each != self.origin]
        check_weights_file(path, inputs, overwrite)
        path = Path(path)
        folder = Path.cwd() if is_stream(path) else path.resolve().parent
        stored = WeightsFile(
            WEIGHTS.name,
            WEIGHTS.format,
            {name: value for name, value in self.values.items() if name not in self.sparse},
            {name: value for name, value in self.values.items() if name in self.sparse},
            _with_paths(self.scorers, lambda model: os.path.relpath(model, folder)),
            self.reading,
            self.matching,
            self.metric,
        )
        if not is_stream(path) and path.is_file() and path.stat().st_size:
            with open_input(path) as earlier:
                write_atomically(previous_path(path), [earlier.read()])
        write_atomically(path, [to_json(stored)])

    @classmethod
    def load(cls, path: AnyPath) -> "Weights":
        """Read a weights.json, a moses.ini or cdec's weights."""
        if not Path(path).exists():
            raise InputError(
                f"{path}: no such file; make weights with 'wikirescore tune NBEST --ref REF', "
                "or name a weights.json or moses.ini with --weights"
            )
        data = read_utf8(path)
        if not data.lstrip().startswith(b"{"):
            return cls._from_decoder(data.decode(), path)
        _check_json(data, path)
        stored = WEIGHTS.decode(data, WeightsFile, path)
        check_choice(f"metric in {path}:", stored.metric, METRICS)
        for name in stored.weights.keys() & stored.sparse_weights:
            raise InputError(f"{path}: {name} is given twice; keep one")
        folder = Path.cwd() if is_stream(path) else Path(path).resolve().parent
        if stored.reading.order is None and stored.weights.get(RANK):
            # Weights that do not say were tuned on the order of the file.
            stored.reading = msgspec.structs.replace(stored.reading, order="file")
        return cls(
            stored.weights | stored.sparse_weights,
            frozenset(stored.sparse_weights),
            _with_paths(stored.scorers, lambda model: os.path.normpath(folder / model)),
            stored.reading,
            stored.matching,
            stored.metric,
            str(path),
            (str(path),),
        )

    @classmethod
    def _from_decoder(cls, text: str, path: AnyPath) -> "Weights":
        config = MosesIni(text, path)
        if config.sections:
            values = config.weights()
        else:
            values = by_column(parse_labelled(filled_lines(text), path))
        if not values:
            raise InputError(
                f"{path}: not a weights.json, a moses.ini with a [weight] section, or cdec's "
                "weights; make weights with wikirescore tune"
            )
        files = (str(path), *map(str, config.weight_files()))
        # A decoder also weighs features that it never prints, or that did not fire.
        return cls(values, frozenset(values), origin=str(path), files=files)


def check_weights_file(path: AnyPath, inputs: Sequence[AnyPath], overwrite: bool) -> None:
    """Refuse a name that saving weights may not take, for the file or for the earlier one."""
    check_output_file(path, WEIGHTS_FILE, inputs, overwrite)
    if not is_stream(path) and Path(path).exists():
        check_output_file(previous_path(Path(path)), WEIGHTS_FILE, inputs, overwrite)


def previous_path(path: Path) -> Path:
    return path.with_stem(path.stem + ".previous")


def _with_paths(
    scorers: Mapping[str, ScorerRecord], move: Callable[[str], str]
) -> dict[str, ScorerRecord]:
    return {
        name: msgspec.structs.replace(record, path=record.path and move(record.path))
        for name, record in scorers.items()
    }


def _check_json(data: bytes, path: AnyPath) -> None:
    """People edit this file: give the line of a slip, and let no repeated name hide another."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
        for name, count in Counter(name for name, _ in pairs).items():
            if count > 1:
                raise InputError(f"{path}: {name} is given {count} times; keep one")

    try:
        json.loads(data, object_pairs_hook=refuse_repeats, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError.at(path, error.lineno, f"not valid JSON ({error.msg}); mend it") from error
    except RecursionError as error:
        raise WEIGHTS.damaged(path, "nested too deeply") from error
