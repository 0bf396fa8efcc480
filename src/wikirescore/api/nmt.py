"""Training, running and comparing the knowledge-graph translation systems."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from kgnmt.settings import PRESETS as PRESETS
from kgnmt.settings import Data as Data
from kgnmt.settings import Recipe as Recipe
from kgnmt.settings import Search as Search
from kgnmt.settings import Size as Size
from kgnmt.settings import System as System
from rescoring.errors import InputError
from rescoring.storage.files import AnyPath, read_lines
from rescoring.storage.outputs import check_not_an_input

if TYPE_CHECKING:
    from kgnmt.decoding.translator import Translation
    from kgnmt.measures.comparison import SystemComparison
    from kgnmt.measures.reasoning import Hits
    from kgnmt.model import ModelSettings
    from kgnmt.training.dataset import Dataset

Text = AnyPath | Sequence[str]


def train(
    data: Data,
    out: AnyPath,
    system: str = "transformer",
    recipe: Recipe | None = None,
    device: str = "auto",
    *,
    overwrite: bool = False,
) -> "ModelSettings":
    """Train one system, named by its parts: transformer+multitask, rnn+word+semkge.

    An earlier system in `out` is kept beside the new one, unless `overwrite` is set.
    """
    named, recipe = System.named(system), recipe or Recipe()
    if (data.source_graph or data.target_graph) and not named.needs_graph:
        raise InputError(f"{system} would not use the graph; choose one such as --system multitask")
    material = _material(data, out, [named], recipe)
    from kgnmt.training.train import train

    return train(material, Path(out), named, recipe, device, overwrite)


def translate(
    model: AnyPath,
    text: Text,
    *,
    search: Search | None = None,
    dictionary: AnyPath | None = None,
    device: str = "auto",
) -> list[str]:
    """Translate a file's lines, or a list of sentences."""
    lines, origin = _lines(text)
    words = _dictionary(dictionary)
    from kgnmt.decoding.translator import Translator

    found = Translator(model, device).translate(lines, search or Search(), 1, words, origin)
    return [each[0].text for each in found]


def translate_nbest(
    model: AnyPath,
    text: Text,
    count: int,
    *,
    search: Search | None = None,
    dictionary: AnyPath | None = None,
    device: str = "auto",
) -> list[str]:
    """The lines of a Moses n-best list, with up to `count` distinct translations of each."""
    search = search or Search()
    Search(beam=count)
    search = msgspec.structs.replace(search, beam=max(search.beam, count))
    lines, origin = _lines(text)
    words = _dictionary(dictionary)
    from kgnmt.decoding.translator import Translator

    translator = Translator(model, device)
    found = translator.translate(lines, search, count, words, origin)
    return list(_nbest_lines(translator.scored_as_text(lines, found)))


def compare(
    data: Data,
    tests: Sequence[tuple[AnyPath, AnyPath]],
    out: AnyPath,
    systems: Sequence[str],
    recipe: Recipe | None = None,
    *,
    search: Search | None = None,
    entities: AnyPath | None = None,
    language: str = "en",
    device: str = "auto",
    overwrite: bool = False,
) -> "SystemComparison":
    """Train the systems that `out` lacks, and measure each on (source, reference) files."""
    from kgnmt.training.dataset import read_parallel

    named, recipe = list(dict.fromkeys(map(System.named, systems))), recipe or Recipe()
    if not (named and tests):
        raise InputError("name at least one system and one test set")
    check_not_an_input(out, [path for test in tests for path in test])
    texts = [(Path(source).name, *read_parallel(source, target)) for source, target in tests]
    labels = list(filter(None, read_lines(entities))) if entities else []
    material = _material(data, out, named, recipe)
    from kgnmt.measures.comparison import compare

    return compare(
        material,
        texts,
        Path(out),
        named,
        recipe,
        search or Search(),
        labels,
        language,
        device,
        overwrite,
    )


def reason(
    data: Data,
    out: AnyPath,
    recipe: Recipe | None = None,
    *,
    methods: Sequence[str] | None = None,
    questions: int = 500,
    device: str = "auto",
) -> "list[Hits]":
    """Hold triples out of each graph, train on the rest, and predict the held-out tails."""
    recipe = recipe or Recipe()
    material = _material(data, out, [System.named("multitask")], recipe)
    from kgnmt.measures.reasoning import METHODS, measure_reasoning

    return measure_reasoning(material, Path(out), recipe, methods or METHODS, questions, device)


def _material(data: Data, out: AnyPath, systems: list[System], recipe: Recipe) -> "Dataset":
    from kgnmt.training.dataset import Dataset

    check_not_an_input(out, data.files)
    material = Dataset.read(data, recipe.max_words)
    for system in systems:
        material.sides_for(system)
    return material


def _lines(text: Text) -> tuple[list[str], AnyPath]:
    if isinstance(text, str) or not isinstance(text, Sequence):
        return read_lines(text), text
    return list(text), "input"


def _dictionary(path: AnyPath | None) -> dict[str, str]:
    found = {}
    for number, line in enumerate(read_lines(path) if path else [], 1):
        if len(cells := line.split(None, 1)) == 1:
            raise InputError.at(path or "", number, "expected a word and its translation")
        if cells:
            found[cells[0]] = cells[1]
    return found


def _nbest_lines(found: "list[list[Translation]]") -> Iterator[str]:
    for number, translations in enumerate(found):
        for one in translations:
            features = f"Translation0= {one.log_probability:.5f} Units0= {len(one.units)}"
            text = one.text.replace("|||", "&#124;" * 3)
            yield f"{number} ||| {text} ||| {features} ||| {one.score:.6f}"
