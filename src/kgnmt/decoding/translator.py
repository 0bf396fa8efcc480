"""A stored system at work: text in, translations or scores out."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kgnmt.decoding.beam import Found, beam_search
from kgnmt.decoding.forced import shared_scores
from kgnmt.decoding.stepper import Ready
from kgnmt.graph.linker import sentences_of
from kgnmt.model import Model
from kgnmt.network.routes import TRANSLATION
from kgnmt.settings import Search
from kgnmt.text.side import Side
from rescoring.arrays import Floats, Ints
from rescoring.errors import InputError
from rescoring.runtime.devices import check_device, torch_device
from rescoring.scorers.prefix_tree import estimate_sharing
from rescoring.storage.files import AnyPath
from rescoring.text.tokens import Tokens

MAX_UNITS = 1024


class Translation(NamedTuple):
    text: str
    score: float  # what search ranked it by
    log_probability: float  # of the units that search chose
    units: list[int]  # where the text has a copied word, these still have <unk>


def encode(side: Side, text: Tokens, origin: AnyPath, lines: Ints | None = None) -> Tokens:
    units = side.encode(text)
    for row in np.flatnonzero(units.lengths > MAX_UNITS)[:1]:
        problem = f"over the limit of {MAX_UNITS:,} units; split it into sentences"
        raise InputError.at(origin, row + 1 if lines is None else lines[row], problem)
    return units


class Translator:
    def __init__(self, path: AnyPath, device: str = "auto", bfloat16: bool = False) -> None:
        self.model = Model.load(path)
        check_device(device)
        self.device = device
        self.bfloat16 = bfloat16
        self.reverse = self.model.settings.recipe.reverse
        self._ready: dict[str, Ready] = {}

    def ready(self, steps: float, route: str = TRANSLATION) -> Ready:
        """A route of the network, on the device that suits its first job's decoder steps."""
        network = self.model.network
        if not self._ready:
            weights = sum(weight.numel() for weight in network.parameters())
            network.to(torch_device(self.device, steps * weights))
        if route not in self._ready:
            self._ready[route] = Ready.of(network.routes[route], self.bfloat16)
        return self._ready[route]

    def translate(
        self,
        lines: Sequence[str],
        search: Search,
        count: int = 1,
        dictionary: Mapping[str, str] | None = None,
        origin: AnyPath = "input",
    ) -> list[list[Translation]]:
        """Up to `count` distinct translations of each line, the best first.

        `dictionary` translates the source words that would otherwise be copied.
        """
        text, dictionary = Tokens.from_lines(lines), dictionary or {}
        sources, filled = encode(self.model.source, text, origin), np.flatnonzero(text.lengths)
        copies = search.copy and self.model.settings.system.units == "word"
        ready = self.ready(len(sources.ids) * search.beam)
        found = beam_search(ready, sources.take(filled), search, aligns=copies)
        words = sentences_of(self.model.source.words(text.take(filled)))
        results = [[Translation("", 0, 0, [])] for _ in lines]
        for row, candidates, source in zip(filled, found, words, strict=True):
            distinct: dict[str, Translation] = {}
            for one in candidates:
                attended = [dictionary.get(source[at], source[at]) for at in one.attended]
                translation = self._translation(one, attended)
                distinct.setdefault(translation.text, translation)
                if len(distinct) == count:
                    break
            results[row] = list(distinct.values())
        return results

    def score(self, sources: Tokens, targets: Tokens, sentences: Ints) -> Floats:
        """Log-probabilities of encoded translations. `sentences` holds each one's source."""
        targets = targets.reversed() if self.reverse else targets
        ready = self.ready(len(targets.ids) / estimate_sharing(targets))
        return shared_scores(ready, sources, targets, sentences)

    def scored_as_text(
        self, lines: Sequence[str], found: list[list[Translation]]
    ) -> list[list[Translation]]:
        """Search can spell a text in unusual pieces. This gives it the usual ones' probability."""
        flat = [one for each in found for one in each]
        targets = self.model.target.encode(Tokens.from_lines(one.text for one in flat))
        usual = np.split(targets.ids, targets.offsets[1:-1])
        rows = np.flatnonzero(
            [
                not one.units or one.units != ids.tolist()
                for one, ids in zip(flat, usual, strict=False)
            ]
        )
        sources = self.model.source.encode(Tokens.from_lines(lines))
        sentences = np.repeat(np.arange(len(found)), list(map(len, found)))
        for row, total in zip(
            rows, self.score(sources, targets.take(rows), sentences[rows]), strict=True
        ):
            flat[row] = flat[row]._replace(log_probability=total, units=usual[row].tolist())
        renewed = iter(flat)
        return [[next(renewed) for _ in each] for each in found]

    def _translation(self, found: Found, attended: list[str]) -> Translation:
        step = -1 if self.reverse else 1
        text = self.model.target.decode(found.units[::step], attended[::step])
        score, total = float(found.score), float(found.log_probability)
        return Translation(text, score, total, found.units[::step])
