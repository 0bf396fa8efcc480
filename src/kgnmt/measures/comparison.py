"""Training several systems on the same data, and the papers' tables of them."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from kgnmt.decoding.translator import Translator
from kgnmt.measures.entities import GROUPS, TestEntities
from kgnmt.measures.quality import Judge
from kgnmt.settings import Recipe, Search, System
from kgnmt.text.side import UNKNOWN
from kgnmt.text.words import without_annotations
from kgnmt.training.dataset import Dataset
from kgnmt.training.train import train
from rescoring.settings import Matching
from rescoring.storage.outputs import TRANSLATIONS, check_output_file, write_file
from rescoring.text.result_tables import ResultTable
from rescoring.text.tokens import Tokens

NO_COPY = " without copying"

Test = tuple[str, list[str], list[str]]  # its name, sources and references


class Row(msgspec.Struct, frozen=True):
    system: str
    baseline: str
    bleu: float
    gain: float
    p: float  # by the paired bootstrap
    meteor: float
    chrf3: float
    unknown: int
    entities: list[int]  # how many of each group it has
    # BLEU before and after, where it mends an entity that the baseline lacks, and where not.
    corrected: tuple[int, float, float]
    uncorrected: tuple[int, float, float]


class TestResult(msgspec.Struct, frozen=True):
    name: str
    signature: str
    entities: list[int]  # in the references, by group
    rows: list[Row]


class SystemComparison(msgspec.Struct, frozen=True):
    tests: list[TestResult]

    def result_tables(self) -> list[ResultTable]:
        return [sheet for test in self.tests for sheet in _sheets(test)]


def _output_path(out: Path, system: System, test: int) -> Path:
    return out / f"{system.name}.{test + 1}.txt"


def compare(
    material: Dataset,
    tests: list[Test],
    out: Path,
    systems: list[System],
    recipe: Recipe,
    search: Search,
    labels: list[str],
    language: str,
    device: str,
    overwrite: bool,
) -> SystemComparison:
    """Each system is held against its plain counterpart if that is there, or else the first."""
    for system in systems:
        for number in range(len(tests)):
            check_output_file(_output_path(out, system, number), TRANSLATIONS, overwrite=overwrite)
    matching = Matching(lowercase=recipe.lowercase, language=language)
    plain = _plain_lines if material.annotated else list
    judges = [Judge(name, plain(references), matching) for name, _, references in tests]
    outputs: list[dict[str, tuple[list[str], int]]] = [{} for _ in tests]
    baselines = {}
    for system in systems:
        train(material, out / system.name, system, recipe, device, overwrite)
        translator = Translator(out / system.name, device)
        baseline = system.baseline if system.baseline in systems else systems[0]
        for suffix in ("", NO_COPY) if system.units == "word" else ("",):
            baselines[system.name + suffix] = baseline.name + suffix * (baseline.units == "word")
            for number, (name, sources, _) in enumerate(tests):
                how = msgspec.structs.replace(search, copy=not suffix)
                found = [each[0] for each in translator.translate(sources, how, origin=name)]
                lines = [one.text for one in found]
                unknown = sum(one.units.count(UNKNOWN) for one in found)
                outputs[number][system.name + suffix] = lines, unknown
                if not suffix:
                    text = "".join(f"{line}\n" for line in lines).encode()
                    write_file(_output_path(out, system, number), TRANSLATIONS, [text])

    known = [label for graph in material.graphs.values() for own in graph.labels for label in own]
    training = material.training.target
    training = without_annotations(training)[0] if material.annotated else training
    results = []
    for (name, _, _), judge, output in zip(tests, judges, outputs, strict=True):
        entities = TestEntities(judge.lines, training, known, labels)
        rows = [
            _row(
                system,
                baselines[system],
                lines,
                output[baselines[system]][0],
                unknown,
                judge,
                entities,
            )
            for system, (lines, unknown) in output.items()
        ]
        results.append(TestResult(name, judge.signature, entities.totals(), rows))
    return SystemComparison(results)


def _plain_lines(lines: list[str]) -> list[str]:
    return without_annotations(Tokens.from_lines(lines))[0].lines()


def _row(
    system: str,
    baseline: str,
    lines: list[str],
    theirs: list[str],
    unknown: int,
    judge: Judge,
    entities: TestEntities,
) -> Row:
    correct, missed = entities.correct(lines), ~entities.correct(theirs)
    mended, faulty = (
        np.isin(np.arange(len(lines)), entities.sentences[among])
        for among in (missed & correct, missed)
    )
    corrected, uncorrected = (
        (int(chosen.sum()), judge.bleu(theirs, chosen), judge.bleu(lines, chosen))
        for chosen in (mended, faulty & ~mended)
    )
    bleu = judge.bleu(lines)
    return Row(
        system,
        baseline,
        bleu,
        bleu - judge.bleu(theirs),
        judge.p_value(lines, theirs),
        judge.meteor(lines),
        judge.chrf3(lines),
        unknown,
        entities.totals(correct),
        corrected,
        uncorrected,
    )


def _sheets(test: TestResult) -> Iterator[ResultTable]:
    def against(row: Row) -> list[str]:
        return (
            ["", "", ""]
            if row.baseline == row.system
            else [row.baseline, f"{row.gain:+.2f}", f"{row.p:.3f}"]
        )

    yield ResultTable(
        f"Translation quality on {test.name}",
        ["system", "BLEU", "against", "gain", "p", "METEOR", "chrF3", "unknown"],
        [
            [
                r.system,
                f"{r.bleu:.2f}",
                *against(r),
                f"{r.meteor:.2f}",
                f"{r.chrf3:.2f}",
                str(r.unknown),
            ]
            for r in test.rows
        ],
        f"BLEU: {test.signature}; p by the paired bootstrap. METEOR: exact and stem matches only.",
    )
    yield ResultTable(
        f"Entities translated on {test.name}, by where they occur",
        ["system", *GROUPS],
        [["in the references", *map(str, test.entities)]]
        + [[row.system, *map(str, row.entities)] for row in test.rows],
    )
    if rows := [row for row in test.rows if row.baseline != row.system]:
        yield ResultTable(
            f"BLEU on {test.name}, where the baseline misses an entity",
            ["system", "mended", "before", "after", "not mended", "before", "after"],
            [
                [row.system]
                + [
                    c
                    for n, a, b in (row.corrected, row.uncorrected)
                    for c in (str(n), f"{a:.2f}", f"{b:.2f}")
                ]
                for row in rows
            ],
        )
