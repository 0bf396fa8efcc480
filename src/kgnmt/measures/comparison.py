"""Training several systems on the same data, and evaluating each against its baseline."""

from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from kgnmt.decoding.translator import Translator
from kgnmt.measures.entities import ReferenceEntities
from kgnmt.measures.quality import QualityMetrics
from kgnmt.measures.results import NmtSystemScores, SubsetBleu, TestSetResult
from kgnmt.settings import Recipe, Search, System
from kgnmt.text.side import UNKNOWN
from kgnmt.text.words import strip_annotations
from kgnmt.training.dataset import Dataset
from kgnmt.training.train import train
from rescoring.arrays import Bools
from rescoring.settings import Matching
from rescoring.storage.outputs import TRANSLATIONS, check_output_file, write_file
from rescoring.text.result_tables import ResultTable
from rescoring.text.tokens import Tokens

TestSet = tuple[str, list[str], list[str]]  # its name, sources and references


class SystemComparison(msgspec.Struct, frozen=True):
    """The result of comparing translation systems.

    Attributes:
        tests: The systems' scores on each test set.
    """

    tests: list[TestSetResult]

    def result_tables(self) -> list[ResultTable]:
        """Return the tables of every test set, in order."""
        return [table for test in self.tests for table in test.result_tables()]


class _SystemOutput(NamedTuple):
    """One system's translations of one test set, with or without copying."""

    name: str
    baseline_name: str
    lines: list[str]
    unknown_count: int


def compare(
    dataset: Dataset,
    tests: list[TestSet],
    out: Path,
    systems: list[System],
    recipe: Recipe,
    search: Search,
    labels: list[str],
    language: str,
    device: str,
    overwrite: bool,
) -> SystemComparison:
    """Train the systems that `out` lacks, translate the test sets, and evaluate the translations.

    A system's baseline is its counterpart without knowledge if that is among the systems, and
    otherwise the first system. A word system is evaluated with copying and without.

    Args:
        dataset: The training data.
        tests: The name, the source lines and the reference lines of each test set.
        out: The folder for the systems and their translations.
        systems: The systems to compare.
        recipe: The size and the training settings of them all.
        search: The beam size and the length penalty.
        labels: Entity names to look for, besides the graphs' labels.
        language: The target language, for BLEU's tokeniser and METEOR's stemmer.
        device: A torch device, or "auto".
        overwrite: Whether to keep no earlier system or translations of the same name.

    Returns:
        Every system's scores on every test set.
    """
    for system in systems:
        for test_index in range(len(tests)):
            path = _translations_path(out, system, test_index)
            check_output_file(path, TRANSLATIONS, overwrite=overwrite)
    matching = Matching(lowercase=recipe.lowercase, language=language)
    test_metrics = []
    for name, _, references in tests:
        if dataset.annotated:
            references = strip_annotations(Tokens.from_lines(references)).lines()
        test_metrics.append(QualityMetrics(name, references, matching))

    test_outputs: list[list[_SystemOutput]] = [[] for _ in tests]
    for system in systems:
        train(dataset, out / system.name, system, recipe, device, overwrite)
        translator = Translator(out / system.name, device)
        baseline = system.baseline if system.baseline in systems else systems[0]
        copy_choices = [True, False] if system.units == "word" else [True]
        for copy in copy_choices:
            system_search = msgspec.structs.replace(search, copy=copy)
            for test_index, test in enumerate(tests):
                output = _translate(translator, test, system_search, system, baseline)
                test_outputs[test_index].append(output)
                if copy:
                    text = "".join(f"{line}\n" for line in output.lines).encode()
                    write_file(_translations_path(out, system, test_index), TRANSLATIONS, [text])
    return SystemComparison(_evaluate(dataset, labels, test_metrics, test_outputs))


def _translations_path(out: Path, system: System, test_index: int) -> Path:
    return out / f"{system.name}.{test_index + 1}.txt"


def _display_name(system: System, copy: bool) -> str:
    if system.units == "word" and not copy:
        return f"{system.name} without copying"
    return system.name


def _translate(
    translator: Translator, test: TestSet, search: Search, system: System, baseline: System
) -> _SystemOutput:
    test_name, sources, _ = test
    translations = [nbest[0] for nbest in translator.translate(sources, search, origin=test_name)]
    return _SystemOutput(
        name=_display_name(system, search.copy),
        baseline_name=_display_name(baseline, search.copy),
        lines=[translation.text for translation in translations],
        unknown_count=sum(translation.units.count(UNKNOWN) for translation in translations),
    )


def _evaluate(
    dataset: Dataset,
    other_labels: list[str],
    test_metrics: list[QualityMetrics],
    test_outputs: list[list[_SystemOutput]],
) -> list[TestSetResult]:
    """Score the outputs for each test set with that test set's metrics."""
    graph_labels: list[str] = []
    for graph in dataset.graphs.values():
        for entity_labels in graph.labels:
            graph_labels += entity_labels
    training_text = dataset.training.target
    if dataset.annotated:
        training_text = strip_annotations(training_text)

    results = []
    for metrics, outputs in zip(test_metrics, test_outputs, strict=True):
        entities = ReferenceEntities(
            metrics.reference_lines, training_text, graph_labels, other_labels
        )
        lines_by_name = {output.name: output.lines for output in outputs}
        rows = [
            _score_system(output, lines_by_name[output.baseline_name], metrics, entities)
            for output in outputs
        ]
        entity_counts = entities.count_by_group()
        results.append(TestSetResult(metrics.name, metrics.signature, entity_counts, rows))
    return results


def _score_system(
    output: _SystemOutput,
    baseline_lines: list[str],
    metrics: QualityMetrics,
    entities: ReferenceEntities,
) -> NmtSystemScores:
    lines = output.lines

    def sentences_with(entity_mask: Bools) -> Bools:
        return np.isin(np.arange(len(lines)), entities.sentence_indices[entity_mask])

    def subset_bleu(subset: Bools) -> SubsetBleu:
        return int(subset.sum()), metrics.bleu(baseline_lines, subset), metrics.bleu(lines, subset)

    is_translated = entities.are_translated(lines)
    is_missed_by_baseline = ~entities.are_translated(baseline_lines)
    has_miss = sentences_with(is_missed_by_baseline)
    has_correction = sentences_with(is_missed_by_baseline & is_translated)
    bleu = metrics.bleu(lines)
    return NmtSystemScores(
        system=output.name,
        baseline=output.baseline_name,
        bleu=bleu,
        gain=bleu - metrics.bleu(baseline_lines),
        p=metrics.p_value(lines, baseline_lines),
        meteor=metrics.meteor(lines),
        chrf3=metrics.chrf3(lines),
        unknown=output.unknown_count,
        entities=entities.count_by_group(is_translated),
        corrected=subset_bleu(has_correction),
        uncorrected=subset_bleu(has_miss & ~has_correction),
    )
