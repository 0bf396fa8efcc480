"""Running a stored system: text in, translations or scores out."""

from collections.abc import Mapping, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from kgnmt.decoding.beam import BeamHypothesis, beam_search
from kgnmt.decoding.forced import score_nbest
from kgnmt.decoding.incremental import InferenceModel
from kgnmt.model import NmtModel
from kgnmt.network.routes import TRANSLATION
from kgnmt.settings import Search
from kgnmt.text.side import Side
from kgnmt.text.words import bare_sentences
from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.runtime.devices import check_device, torch_device
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.storage.files import AnyPath
from rescoring.text.tokens import Tokens

MAX_SENTENCE_UNITS = 1024


class Translation(NamedTuple):
    """One translation of a sentence.

    Attributes:
        text: The translation, written as the training text was.
        score: The length-normalised log-probability, by which beam search ranked it.
        log_probability: The log-probability of `units`.
        units: The unit ids, left to right. Where the text has a copied word, these have <unk>.
    """

    text: str
    score: float
    log_probability: float
    units: list[int]


def encode_within_limit(
    tokeniser: Side, text: Tokens, origin: AnyPath, line_numbers: Ints | None = None
) -> Tokens:
    """Encode text, and refuse a sentence of more than MAX_SENTENCE_UNITS.

    Args:
        tokeniser: The tokeniser of the text's language.
        text: The sentences.
        origin: The file that an error names.
        line_numbers: Each sentence's line in that file. By default they count from 1.

    Returns:
        The unit ids of each sentence.
    """
    units = tokeniser.encode(text)
    is_too_long = units.lengths > MAX_SENTENCE_UNITS
    if is_too_long.any():
        row = int(is_too_long.argmax())
        line_number = row + 1 if line_numbers is None else line_numbers[row]
        problem = f"over the limit of {MAX_SENTENCE_UNITS:,} units; split it into sentences"
        raise InputError.at(origin, line_number, problem)
    return units


class Translator:
    """Loads the system in the folder `path`, and translates or scores with it.

    Attributes:
        model: The stored system.
        device: A torch device, or "auto" to choose one by the size of the first job.
        bfloat16: Whether to round matrix products to bfloat16 where the device supports it.
        reverse: Whether the system decodes from right to left.
    """

    def __init__(self, path: AnyPath, device: str = "auto", bfloat16: bool = False) -> None:
        self.model = NmtModel.load(path)
        check_device(device)
        self.device = device
        self.bfloat16 = bfloat16
        self.reverse = self.model.settings.recipe.reverse
        self._inference_models: dict[str, InferenceModel] = {}

    def prepare_inference(self, decoder_steps: float, task: str = TRANSLATION) -> InferenceModel:
        """Return the encoder-decoder of `task`, set up for inference.

        The first call moves the network to the device that suits a job of `decoder_steps` units.
        """
        network = self.model.network
        if not self._inference_models:
            parameter_count = sum(parameter.numel() for parameter in network.parameters())
            network.to(torch_device(self.device, decoder_steps * parameter_count))
        if task not in self._inference_models:
            self._inference_models[task] = InferenceModel.build(network.routes[task], self.bfloat16)
        return self._inference_models[task]

    def translate(
        self,
        lines: Sequence[str],
        search: Search,
        count: int = 1,
        dictionary: Mapping[str, str] | None = None,
        origin: AnyPath = "input",
    ) -> list[list[Translation]]:
        """Translate sentences by beam search.

        Args:
            lines: The source sentences. An empty one gets one empty translation.
            search: The beam size, the length penalty, and whether to copy source words for <unk>.
            count: The most translations to return for each line.
            dictionary: Translations of the source words that would otherwise be copied.
            origin: The file that an error names.

        Returns:
            Up to `count` translations of each line, with distinct texts, the best first.
        """
        text = Tokens.from_lines(lines)
        sources = encode_within_limit(self.model.source, text, origin)
        nonempty_rows = np.flatnonzero(text.lengths)
        copies_words = search.copy and self.model.settings.system.units == "word"
        model = self.prepare_inference(len(sources.ids) * search.beam)
        beams = beam_search(model, sources.take(nonempty_rows), search, align=copies_words)

        source_sentences = bare_sentences(self.model.source.words(text.take(nonempty_rows)))
        nbest_lists = [[Translation(text="", score=0, log_probability=0, units=[])] for _ in lines]
        for row, beam, source_words in zip(nonempty_rows, beams, source_sentences, strict=True):
            by_text: dict[str, Translation] = {}
            for hypothesis in beam:
                translation = self._to_translation(hypothesis, source_words, dictionary or {})
                by_text.setdefault(translation.text, translation)
                if len(by_text) == count:
                    break
            nbest_lists[row] = list(by_text.values())
        return nbest_lists

    def score(self, sources: Tokens, targets: Tokens, source_indices: Ints) -> Floats:
        """Return the log-probability of each of `targets`, given its source.

        Both texts are encoded, left to right. `source_indices` has each target's row in `sources`.
        """
        if self.reverse:
            targets = targets.reversed()
        model = self.prepare_inference(len(targets.ids) / estimate_sharing(targets))
        return score_nbest(model, sources, targets, source_indices)

    def scored_as_text(
        self, lines: Sequence[str], nbest_lists: list[list[Translation]]
    ) -> list[list[Translation]]:
        """Give each translation the units and log-probability of its canonical segmentation.

        Beam search can reach a text through other subwords than the tokeniser splits it into.

        Args:
            lines: The source sentences.
            nbest_lists: What `translate` returned for them.

        Returns:
            The same translations in the same order, with their `score` unchanged.
        """
        translations = list(chain.from_iterable(nbest_lists))
        texts = (translation.text for translation in translations)
        targets = self.model.target.encode(Tokens.from_lines(texts))
        canonical_units = np.split(targets.ids, targets.offsets[1:-1])
        # Beam search never scored the empty translation of an empty line.
        needs_score = [
            not translation.units or translation.units != units.tolist()
            for translation, units in zip(translations, canonical_units, strict=False)
        ]
        rows = np.flatnonzero(needs_score)

        sources = self.model.source.encode(Tokens.from_lines(lines))
        list_sizes = [len(nbest) for nbest in nbest_lists]
        source_indices = np.repeat(np.arange(len(nbest_lists)), list_sizes)
        log_probs = self.score(sources, targets.take(rows), source_indices[rows])
        for row, log_prob in zip(rows, log_probs, strict=True):
            translations[row] = translations[row]._replace(
                log_probability=log_prob, units=canonical_units[row].tolist()
            )
        remaining = iter(translations)
        return [list(islice(remaining, size)) for size in list_sizes]

    def _to_translation(
        self, hypothesis: BeamHypothesis, source_words: Sequence[str], dictionary: Mapping[str, str]
    ) -> Translation:
        """Decode a hypothesis. If it has an alignment, <unk> becomes its aligned source word."""
        units = hypothesis.units
        aligned_words = [source_words[position] for position in hypothesis.alignment]
        replacements = [dictionary.get(word, word) for word in aligned_words]
        if self.reverse:
            units = units[::-1]
            replacements.reverse()
        return Translation(
            text=self.model.target.decode(units, replacements),
            score=float(hypothesis.score),
            log_probability=float(hypothesis.log_probability),
            units=units,
        )
