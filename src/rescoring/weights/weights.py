"""Weights by feature name: checking them against a list, saving them and loading them."""

import math
import os
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from rescoring.errors import InputError
from rescoring.formats.features import label_of
from rescoring.nbest.column import Column
from rescoring.nbest.table import SCORE, TOTAL, Table
from rescoring.settings import Matching, Reading
from rescoring.storage.files import AnyPath, is_stream, open_input, read_utf8, write_atomically
from rescoring.storage.folders import to_json
from rescoring.storage.outputs import WEIGHTS_FILE, check_output_file
from rescoring.weights.decoder_weights import config_lines, parse_weight_lines, weights_by_column
from rescoring.weights.moses_ini import MosesIni
from rescoring.weights.weights_file import (
    WEIGHTS,
    Pruning,
    ScorerRecord,
    WeightsFile,
    decode_weights_file,
)

MISMATCH_REMEDY = "tune on a list with the same features and --columns"


@dataclass(frozen=True)
class Weights:
    """The weights of a linear reranking model, and all that is needed to apply them.

    `tune` makes them and `rescore` applies them. They can also be loaded from a file, or given
    directly, as in `Weights({"LM0": 0.5, "TM0[0]": 0.2})`.

    Attributes:
        values: The weight of each column, by name.
        sparse: The names of the weighted features that a list may lack.
        scorers: How to load each scorer again, by the prefix of its columns, such as "LSTM0".
        reading: How the tuning list was read. It decides what a later list leaves in doubt.
        matching: How the tuning list was compared with its references.
        metric: The metric that they were tuned for.
        pruning: Which hypotheses the costly scorers see, if not all.
        origin: What messages call them: the path of their file, if they were loaded.
        files: The files that they were loaded or tuned from.
    """

    values: Mapping[str, float]
    sparse: frozenset[str] = frozenset()
    scorers: Mapping[str, ScorerRecord] = field(default_factory=dict)
    reading: Reading = Reading()
    matching: Matching = Matching()
    metric: str = "bleu"
    pruning: Pruning | None = None
    origin: str = field(default="the weights", compare=False)
    files: tuple[str, ...] = field(default=(), compare=False)

    @property
    def model_paths(self) -> list[str]:
        """The files and folders of the scorers' models."""
        return [record.path for record in self.scorers.values() if record.path]

    @property
    def input_paths(self) -> list[str]:
        """The weights' `files` and their models, none of which an output may replace."""
        return [*self.files, *self.model_paths]

    def uses(self, scorer: str) -> bool:
        """Whether any column of this scorer has a weight, so that it is worth running."""
        values = [*self.values.items(), *(self.pruning.weights.items() if self.pruning else ())]
        return any(value and Column.named(name).scorer == scorer for name, value in values)

    def check(self, table: Table) -> None:
        """Check that a list has the features that are weighted, and no others.

        Args:
            table: The list. It need not have the scorers' columns yet.

        Raises:
            InputError: If the features differ, a weight is not finite, or only one of this list
                and the tuning list has costs for totals.
        """
        for name, value in self.values.items():
            if not math.isfinite(value):
                raise InputError(f"{self.origin}: the weight of {name} is {value}; mend it")
        if {self.reading.order, table.reading.order} == {"total", "cost"}:
            raise InputError(
                f"{table.path}: its totals run the other way from the tuning list's, as costs do "
                "from log-probabilities; negate them, or tune on a list like this one"
            )
        if self.scorers and self.reading.has_pseudo_refs != table.reading.has_pseudo_refs:
            how = "with" if self.reading.has_pseudo_refs else "without"
            raise InputError(f"{self.origin}: was tuned {how} --pseudo-refs; do the same here")
        self._check_features_have_weights(table)
        self._check_weights_have_features(table)

    def _check_features_have_weights(self, table: Table) -> None:
        features = self._without_scorer_columns(table.names)
        value_counts = Counter(map(label_of, features))
        weight_counts = Counter(map(label_of, self._without_scorer_columns(self.values)))
        has_moses_sparse = any("_" in name for name in self.sparse)
        for name in features:
            label = label_of(name)
            if name == SCORE and TOTAL in self.values:  # which it only repeats
                continue
            # On a short list, a sparse feature that tuning never saw can be in every row.
            if has_moses_sparse and "_" in label and not weight_counts[label]:
                continue
            if value_counts[label] != weight_counts[label] or name not in self.values:
                raise InputError(
                    f"{self.origin}: {weight_counts[label] or 'no'} weight(s) for the "
                    f"{value_counts[label]} value(s) of {label} in {table.path}; {MISMATCH_REMEDY}"
                )

    def _check_weights_have_features(self, table: Table) -> None:
        allowed = {*table.all_names, *self.sparse}
        for name, value in self.values.items():
            if name not in allowed and value and not self._is_scorer_column(name):
                if name in (TOTAL, SCORE) and table.totals is None:
                    raise InputError(
                        f"{table.path}: has no scores from the decoder, which {self.origin} "
                        "weighs; give them, or tune on a list without"
                    )
                raise InputError(
                    f"{table.path}: has no {label_of(name)}, which {self.origin} weighs; "
                    f"{MISMATCH_REMEDY}"
                )

    def _is_scorer_column(self, name: str) -> bool:
        return Column.named(name).scorer in self.scorers

    def _without_scorer_columns(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if not self._is_scorer_column(name)]

    def check_scored(self, table: Table) -> None:
        """Check that the scorers gave every column that has a weight.

        Args:
            table: The list, with the scorers' columns.

        Raises:
            InputError: If a column is missing, as when the source text was left out.
        """
        for name in sorted(self.values.keys() - set(table.names)):
            if self._is_scorer_column(name) and self.values[name]:
                raise InputError(
                    f"{self.origin}: weighs {name}, which its model did not give; "
                    "give --source, as to tune"
                )

    def save(self, path: AnyPath, *, overwrite: bool = False) -> None:
        """Write the weights as JSON, with the models' paths relative to the file.

        Args:
            path: The file to write. An earlier one stays beside it, as NAME.previous.json.
            overwrite: Whether to replace a file that does not hold wikirescore's weights.

        Raises:
            InputError: If the file may not be replaced.
        """
        inputs = [input_path for input_path in self.input_paths if input_path != self.origin]
        check_weights_file(path, inputs, overwrite)
        path = Path(path)
        folder = _base_folder(path)
        items = self.values.items()
        stored = WeightsFile(
            kind=WEIGHTS.name,
            format=WEIGHTS.format,
            weights={name: value for name, value in items if name not in self.sparse},
            sparse_weights={name: value for name, value in items if name in self.sparse},
            scorers=_map_paths(self.scorers, lambda model: os.path.relpath(model, folder)),
            reading=self.reading,
            matching=self.matching,
            metric=self.metric,
            pruning=self.pruning,
        )
        if not is_stream(path) and path.is_file() and path.stat().st_size:
            with open_input(path) as earlier:
                write_atomically(previous_path(path), [earlier.read()])
        write_atomically(path, [to_json(stored)])

    @classmethod
    def load(cls, path: AnyPath) -> "Weights":
        """Read weights from a file.

        Args:
            path: A weights.json, a moses.ini or cdec's weights file. Its contents show which.

        Returns:
            The weights. No model is loaded until they are applied.

        Raises:
            InputError: If the file is missing or malformed.
        """
        if not Path(path).exists():
            raise InputError(
                f"{path}: no such file; make weights with 'wikirescore tune NBEST --ref REF', "
                "or name a weights.json or moses.ini with --weights"
            )
        data = read_utf8(path)
        if not data.lstrip().startswith(b"{"):
            return cls._from_decoder(data.decode(), path)
        stored = decode_weights_file(data, path)
        folder = _base_folder(path)
        return cls(
            values=stored.weights | stored.sparse_weights,
            sparse=frozenset(stored.sparse_weights),
            scorers=_map_paths(stored.scorers, lambda model: os.path.normpath(folder / model)),
            reading=stored.reading,
            matching=stored.matching,
            metric=stored.metric,
            pruning=stored.pruning,
            origin=str(path),
            files=(str(path),),
        )

    @classmethod
    def _from_decoder(cls, text: str, path: AnyPath) -> "Weights":
        config = MosesIni(text, path)
        if config.sections:
            values = config.weights()
        else:
            values = weights_by_column(parse_weight_lines(config_lines(text), path))
        if not values:
            raise InputError(
                f"{path}: not a weights.json, a moses.ini with a [weight] section, or cdec's "
                "weights; make weights with wikirescore tune"
            )
        files = (str(path), *map(str, config.weight_files()))
        # A decoder also weighs features that it never prints, or that did not fire.
        return cls(values, sparse=frozenset(values), origin=str(path), files=files)


def check_weights_file(path: AnyPath, inputs: Sequence[AnyPath], overwrite: bool) -> None:
    """Raise InputError if saving weights may not replace `path`, or the backup beside it.

    `inputs` are the files that the work reads, and `overwrite` is as in `Weights.save`.
    """
    check_output_file(path, WEIGHTS_FILE, inputs, overwrite)
    if not is_stream(path) and Path(path).exists():
        check_output_file(previous_path(Path(path)), WEIGHTS_FILE, inputs, overwrite)


def previous_path(path: Path) -> Path:
    """Return where the earlier file at `path` is kept: NAME.previous.json for NAME.json."""
    return path.with_stem(path.stem + ".previous")


def _base_folder(path: AnyPath) -> Path:
    """Return the folder to which the model paths in a weights file are relative."""
    return Path.cwd() if is_stream(path) else Path(path).resolve().parent


def _map_paths(
    scorers: Mapping[str, ScorerRecord], convert: Callable[[str], str]
) -> dict[str, ScorerRecord]:
    converted = dict(scorers)
    for name, record in scorers.items():
        if record.path:
            converted[name] = msgspec.structs.replace(record, path=convert(record.path))
    return converted
