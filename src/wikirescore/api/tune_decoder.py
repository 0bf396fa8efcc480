"""Moses's tuning loop: decode, merge the lists, tune, and decode again."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np
from filelock import FileLock, Timeout

from rescoring.errors import InputError
from rescoring.metrics.references import METRIC_TYPES, References, aligned_lines
from rescoring.nbest.merge import merge_tables
from rescoring.nbest.table import Table
from rescoring.runtime.progress import log
from rescoring.settings import Matching, Reading
from rescoring.storage.files import AnyPath, read_utf8, write_atomically
from rescoring.storage.folders import FolderKind, StoredFolder, digest, kind_of, write_manifest
from rescoring.storage.outputs import (
    DECODER_WEIGHTS,
    check_output_file,
    check_output_folder,
    write_file,
)
from rescoring.weights.moses_ini import MosesIni
from rescoring.weights.weights import Weights
from tuning.settings import Tuning
from wikirescore.api.tune import TuningJob, tune_weights
from wikirescore.inputs.decoder import run_decoder
from wikirescore.inputs.lists import checked_against, read_nbest
from wikirescore.inputs.settings import Decoding
from wikirescore.inputs.systems import common_length
from wikirescore.inputs.texts import Lines, Texts, load_text, load_texts

WORK = FolderKind("wikirescore tuning folder", 1, "wikirescore tune --decoder", files=())
MIN_WEIGHT_CHANGE = 1e-5  # at unit L1 norm, as in mert-moses.pl


class DecoderRun(msgspec.Struct, frozen=True):
    """One decoding: its `config` file, its translations' `score`, and its `new_hypotheses`."""

    config: str
    score: float
    new_hypotheses: int


class TunedDecoder(msgspec.Struct, frozen=True):
    """What the loop found. The scores are on the tuning sentences, and so are optimistic.

    Attributes:
        config: The moses.ini that was written, which has the weights of the best run.
        metric: The metric that the runs were scored by.
        runs: Each decoding, of which the first has the start weights.
        best: The number of the best run, from 1.
        reason: Why the loop stopped.
    """

    config: str
    metric: str
    runs: list[DecoderRun]
    best: int
    reason: str


def tune_decoder(
    command: str | Sequence[str],
    start: AnyPath,
    source: Texts,
    refs: Texts,
    out: AnyPath | None = None,
    *,
    decoding: Decoding | None = None,
    tuning: Tuning | None = None,
    reading: Reading | None = None,
    matching: Matching | None = None,
    overwrite: bool = False,
) -> TunedDecoder:
    """Tune a decoder's own weights, as mert-moses.pl does. Called again, it resumes.

    Args:
        command: Runs the decoder, in a shell. It gets Moses's arguments, unless it says where
            {config} goes, and perhaps {source}, {nbest} and {size}.
        start: The moses.ini to start from.
        source: The sentences to translate.
        refs: Their references.
        out: The moses.ini to write. By default it is in the work folder.
        decoding: The work folder, the lists' size and the most runs.
        tuning, reading, matching: As for `tune`.
        overwrite: Whether `out` may replace a file that wikirescore did not write.

    Returns:
        Each run's score, and where the best one's configuration is.
    """
    decoding = decoding or Decoding()
    config = MosesIni(read_utf8(start).decode(), start)
    if not config.has_weights:
        raise InputError(f"{start}: has no [weight] section; give the decoder's moses.ini")
    sources = load_text(source, "the source")
    reference_texts = load_texts(refs, "the references", len(sources.lines))
    settings = (decoding, tuning or Tuning(), reading or Reading(), matching or Matching())
    loop = _Loop(command, config, sources, reference_texts, *settings)
    out = out or loop.folder / "moses.ini"
    inputs = [start, sources.origin, *(text.origin for text in reference_texts)]
    check_output_file(out, DECODER_WEIGHTS, inputs, overwrite)
    check_output_folder(loop.folder, WORK, inputs, replaces=False)
    loop.open_folder()
    try:
        with FileLock(loop.folder / ".lock", timeout=0):
            runs, reason = loop.run()
    except Timeout:
        raise InputError(
            f"{loop.folder}: another tuning is using it; give another --work"
        ) from None
    metric = METRIC_TYPES[loop.tuning.metric]
    best = int(np.argmax([metric.sign * run.score for run in runs]))
    write_file(out, DECODER_WEIGHTS, [Path(runs[best].config).read_bytes()])
    return TunedDecoder(str(out), metric.name, runs, best + 1, reason)


@dataclass(frozen=True)
class _Loop:
    """Run N is the files runN.moses.ini and runN.nbest.gz, and each appears whole or not at all."""

    command: str | Sequence[str]
    start: MosesIni
    source: Lines
    references: list[Lines]
    decoding: Decoding
    tuning: Tuning
    reading: Reading
    matching: Matching

    @property
    def folder(self) -> Path:
        return Path(self.decoding.work)

    def open_folder(self) -> None:
        """Make the folder, or check that its runs are of these inputs and settings."""
        count = common_length([self.source, *self.references])
        for text in self.references:
            aligned_lines(text.lines, text.origin, count, self.source.origin)
        if not count:
            raise InputError(f"{self.source.origin}: empty; give the sentences to translate")
        lines = [text.lines[:count] for text in (self.source, *self.references)]
        settings = [self.decoding.nbest_size, self.tuning, self.reading, self.matching]
        key = digest([self.start.text, _model_stamps(self.start), lines, settings])
        has_runs = kind_of(self.folder) and any(self.folder.glob("run*.nbest.gz"))
        if has_runs and StoredFolder(self.folder, WORK).settings(str) != key:
            raise InputError(
                f"{self.folder}: has runs with other models, sentences or settings; give another "
                "--work, or delete it"
            )
        self.folder.mkdir(parents=True, exist_ok=True)
        write_manifest(self.folder, WORK, key)
        write_atomically(self.folder / "source", [f"{line}\n".encode() for line in lines[0]])

    def run(self) -> tuple[list[DecoderRun], str]:
        """Return the runs, and why they stopped."""
        runs: list[DecoderRun] = []
        merged = None
        config = self.start
        while True:
            path = self.folder / f"run{len(runs) + 1}.moses.ini"
            table, references = self._decode(config, path)
            metric = references.metric(self.tuning.metric)
            score = references.score(metric, table.tokens_of(table.first_choices()))
            known = len(merged) if merged else 0
            merged = merge_tables([merged or table, table])
            runs.append(DecoderRun(str(path), score, len(merged) - known))
            log.info(
                f"run {len(runs)}: {metric.name} {score:.2f}, {len(merged):,} hypotheses in all"
            )
            if len(merged) == known:
                return runs, "the lists stopped changing"
            if len(runs) == self.decoding.max_runs:
                return runs, "it reached --max-runs"
            tuned = self._tune(config, merged, references)
            if _largest_change(config, tuned) < MIN_WEIGHT_CHANGE:
                return runs, "the weights stopped changing"
            config = tuned

    def _decode(self, config: MosesIni, path: Path) -> tuple[Table, References]:
        """Tuning is repeatable, so a resumed loop comes to the same configurations again."""
        kept = path.with_name(path.name.replace("moses.ini", "nbest.gz"))
        if kept.exists() and path.exists() and path.read_bytes() == config.text.encode():
            log.info(f"{kept}: decoded earlier")
            return self._read(kept)
        kept.unlink(missing_ok=True)
        write_atomically(path, [config.text.encode()])
        fresh = kept.with_suffix("")
        run_decoder(self.command, path, self.folder / "source", self.decoding.nbest_size, fresh)
        checked = self._read(fresh)  # a list that is cut short is never kept
        write_atomically(kept, [fresh.read_bytes()])
        fresh.unlink()
        return checked

    def _read(self, path: Path) -> tuple[Table, References]:
        table = read_nbest(path, reading=self.reading)
        weights = self.start.weights()
        Weights(weights, frozenset(weights), origin=str(self.start.path)).check(table)
        return checked_against(table, self.references, self.matching)

    def _tune(self, config: MosesIni, table: Table, references: References) -> MosesIni:
        weights = config.weights()
        tuning = msgspec.structs.replace(self.tuning, folds=0)
        job = TuningJob(table, references, tuning, Weights(weights), {}, self.matching)
        tuned = tune_weights(job).weights.values
        # Sparse features that did not fire are scaled with the rest.
        sparse = {name: value for name, value in weights.items() if "_" in name}
        own = {name: value for name, value in tuned.items() if name not in table.derived_names}
        return MosesIni(config.with_weights(sparse | own), config.path)


def _largest_change(old: MosesIni, new: MosesIni) -> float:
    """At unit norm, and without the one weight that Moses never tunes."""
    before, after = old.weights(), new.weights()
    names = [name for name in after if not name.startswith("UnknownWordPenalty")]
    vectors = np.array([[weights.get(name, 0) for name in names] for weights in (before, after)])
    vectors /= abs(vectors).sum(1, keepdims=True).clip(min=1e-300)
    return float(abs(vectors[0] - vectors[1]).max())


def _model_stamps(config: MosesIni) -> list[tuple[int, int]]:
    """The size and time of each model file, so that a retrained one is noticed."""
    paths = map(Path, re.findall(r"\bpath=(\S+)", config.text))
    return [(path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file()]
