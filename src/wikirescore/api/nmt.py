"""Training, running and comparing the knowledge-graph translation systems."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from kgnmt.settings import DEFAULT_QUESTIONS, MAX_BEAM, Data, Recipe, Search, System
from rescoring.errors import InputError
from rescoring.options import files_of
from rescoring.storage.files import AnyPath, read_lines
from rescoring.storage.outputs import check_not_an_input

if TYPE_CHECKING:
    from kgnmt.decoding.translator import Translation
    from kgnmt.measures.comparison import SystemComparison
    from kgnmt.measures.reasoning import Hits
    from kgnmt.model import NmtModelSettings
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
) -> "NmtModelSettings":
    """Train one system, named by its parts: transformer+multitask, rnn+word+semkge.

    Args:
        data: The parallel text, and any graphs.
        out: The folder to write.
        system: Its parts, joined by +.
        recipe: The network's size, and how it is trained.
        device: cpu, cuda, cuda:N or auto.
        overwrite: Replace an earlier system in `out`, which is otherwise kept beside the new one.

    Returns:
        The system's settings, with its validation perplexities.
    """
    named = System.named(system)
    recipe = recipe or Recipe()
    if (data.source_graph or data.target_graph) and not named.needs_graph:
        raise InputError(f"{system} would not use the graph; choose one such as --system multitask")
    dataset = _read_dataset(data, out, [named], recipe)
    from kgnmt.training.train import train

    return train(dataset, Path(out), named, recipe, device, overwrite)


def translate(
    model: AnyPath,
    text: Text,
    *,
    search: Search | None = None,
    dictionary: AnyPath | None = None,
    device: str = "auto",
) -> list[str]:
    """Translate a file's lines, or a list of sentences.

    Args:
        model: A folder from `train`.
        text: A file's path, or the sentences.
        search: The beam search's settings.
        dictionary: A file with a word and its translation on each line, for OOV words.
        device: cpu, cuda, cuda:N or auto.

    Returns:
        One translation for each sentence.
    """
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
    """Like `translate`, but return a Moses n-best list's lines: up to `count` for a sentence."""
    if not 1 <= count <= MAX_BEAM:
        raise InputError(f"nbest must be from 1 to {MAX_BEAM:,}, not {count}")
    search = search or Search()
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
    """Train the systems that `out` lacks, and measure each.

    Args:
        data: The parallel text, and any graphs.
        tests: The source file and the reference file of each test set.
        out: The folder that holds the systems and their translations.
        systems: Their names, as for `train`.
        recipe: The networks' size, and how they are trained.
        search: The beam search's settings.
        entities: A file of names to look for, besides the graphs' labels.
        language: The target language, for BLEU and METEOR.
        device: cpu, cuda, cuda:N or auto.
        overwrite: Keep no earlier system or translations of the same name.

    Returns:
        Every system's scores on every test set.
    """
    from kgnmt.training.dataset import read_parallel

    named = list(dict.fromkeys(map(System.named, systems)))
    recipe = recipe or Recipe()
    if not (named and tests):
        raise InputError("name at least one system and one test set")
    check_not_an_input(out, [path for test in tests for path in test])
    texts = [(Path(source).name, *read_parallel(source, target)) for source, target in tests]
    labels = list(filter(None, read_lines(entities))) if entities else []
    dataset = _read_dataset(data, out, named, recipe)
    from kgnmt.measures.comparison import compare

    return compare(
        dataset,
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
    questions: int = DEFAULT_QUESTIONS,
    device: str = "auto",
) -> "list[Hits]":
    """Hold triples out of each graph, train on the rest, and predict the held-out tails.

    Args:
        data: The parallel text and the graphs.
        out: The folder for the trained systems.
        recipe: The networks' size, and how they are trained.
        methods: Any of transe, transh, transformer and multitask. By default, all.
        questions: How many triples to hold out about seen heads, and about unseen ones.
        device: cpu, cuda, cuda:N or auto.

    Returns:
        Each method's Hits@k.
    """
    recipe = recipe or Recipe()
    dataset = _read_dataset(data, out, [System.named("multitask")], recipe)
    from kgnmt.measures.reasoning import METHODS, measure_reasoning

    return measure_reasoning(dataset, Path(out), recipe, methods or METHODS, questions, device)


def _read_dataset(data: Data, out: AnyPath, systems: list[System], recipe: Recipe) -> "Dataset":
    from kgnmt.training.dataset import Dataset

    check_not_an_input(out, files_of(data))
    dataset = Dataset.read(data, recipe.max_words)
    for system in systems:
        dataset.sides_for(system)
    return dataset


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
