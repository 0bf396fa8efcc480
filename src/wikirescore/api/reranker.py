"""Reranking inside a program, with models that are loaded once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

import msgspec
import numpy as np

from rescoring.arrays import Floats, group_ids, offsets_from_lengths
from rescoring.checks.similarity import MIN_SENTENCES
from rescoring.errors import InputError
from rescoring.formats import cells
from rescoring.formats.candidates import Candidates
from rescoring.formats.dialects import settle_reading
from rescoring.formats.features import RowError
from rescoring.formats.systems import as_systems, with_systems_like
from rescoring.nbest.table import Table
from rescoring.runtime.devices import check_device
from rescoring.scorers.protocol import add_scores
from rescoring.settings import Reading
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import Weights
from wikirescore.api.rescore import AnyWeights, apply_weights, as_weights
from wikirescore.api.rescored import Ranked, Rescored
from wikirescore.inputs.hand_weights import weights_by_name, with_named_scorers
from wikirescore.inputs.in_memory import CANDIDATES, as_python_list
from wikirescore.inputs.pruning import Scorers, score_in_stages
from wikirescore.inputs.scorers import Models, load_scorers, records_of
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.texts import text_in_memory
from wikirescore.inputs.tuned_scorers import reload_scorers


class Reranker:
    """Ranks candidates as `rescore` would. It writes no file, and threads may share it.

    Args:
        models: What --model takes, functions, or `Scorer` objects. With tuned weights, only your
            own code and models that have moved.
        weights: A weight for each of some names, as in {"decoder total": 1, "consensus": 0.5};
            or anything that `rescore` takes. By default each model has the weight 1.
        reading: How the text is written, where that should not be inferred.
        scoring: The device. With weights by hand, the models' settings too.
    """

    def __init__(
        self,
        models: Models = (),
        weights: AnyWeights | None = None,
        *,
        reading: Reading | None = None,
        scoring: Scoring | None = None,
    ) -> None:
        scoring = scoring or Scoring()
        check_device(scoring.device)
        self.reading = reading or Reading()
        self.weights = Weights({})
        self._by_hand: dict[str, float] | None = None
        if weights is None or isinstance(weights, Mapping):
            loaded = load_scorers(with_named_scorers(models, list(weights or ())), scoring, None)
            self._by_hand = dict(weights or dict.fromkeys(loaded, 1.0))
            if not self._by_hand:
                raise InputError("a Reranker needs a model or weights, such as 'consensus'")
        else:
            self.weights = as_weights(weights)
            loaded = reload_scorers(self.weights, models, scoring)
        self._records = records_of(loaded)
        self._loaded = loaded
        self._last_weights: tuple[tuple[str, ...], Weights] | None = None
        self._lock = Lock()  # neither tokenisers nor users' functions need be re-entrant

    @classmethod
    def load(
        cls, path: AnyPath = "weights.json", models: Models = (), *, scoring: Scoring | None = None
    ) -> "Reranker":
        """Load the weights at `path`, and the models that they name. See the class for the rest."""
        return cls(models, Weights.load(path), scoring=scoring)

    def rerank(
        self,
        candidates: Sequence[str] | Mapping[str, str],
        scores: Sequence[float] | None = None,
        source: str | None = None,
        features: Mapping[str, Sequence[Any]] | None = None,
    ) -> list[Ranked]:
        """Rank one sentence's candidates.

        Args:
            candidates: The texts. For weights from --systems, each system's text by its name.
            scores: The decoder's score of each, in which higher is better.
            source: The sentence that they translate.
            features: Any further scores that the weights name: by name, a value for each.

        Returns:
            The candidates from the best down, each with its text, index, total and features.
            Any that the weights' --depth or --prune dropped are left out.
        """
        return self.rerank_batch(
            [candidates],
            None if scores is None else [scores],
            None if source is None else [source],
            None if features is None else [features],
        )[0]

    def rerank_batch(
        self,
        candidates: Sequence[Sequence[str] | Mapping[str, str]],
        scores: Sequence[Sequence[float]] | None = None,
        sources: Sequence[str] | None = None,
        features: Sequence[Mapping[str, Sequence[Any]]] | None = None,
    ) -> list[list[Ranked]]:
        """Like `rerank`, with a list in place of each argument, and of the result."""
        lists = [self._texts(texts) for texts in as_python_list(candidates, CANDIDATES)]
        if not any(lists):
            return [[] for _ in lists]
        table = _make_table(lists, scores, features)
        if sources is not None:
            lines = text_in_memory(_per_sentence(sources, lists, "sources"), "the sources").lines
            table = replace(table, sources=lines)
        rankings = self.rescore(self.settle(table)).ranked()
        for texts, ranking in zip(lists, rankings, strict=True):
            for ranked in ranking:  # the table's own text has been stripped
                msgspec.structs.force_setattr(ranked, "text", texts[ranked.index])
        return rankings

    def settle(self, table: Table) -> Table:
        """Return a newly made table as it is read with these weights: in order, and to depth."""
        fallback = self.weights.reading
        if fallback.systems:
            table = as_systems(table, fallback.systems)
        table = with_systems_like(settle_reading(table, self.reading, fallback), fallback)
        depth = self.reading.depth or fallback.depth
        return table.to_depth(depth) if depth else table

    def rescore(self, table: Table) -> Rescored:
        """Score and weigh a table, such as one from `read_nbest`."""
        if self._by_hand is None:
            self.weights.check(table)
        with self._lock:
            table = score_in_stages(table, self._loaded, self.weights.pruning, _add_uncached)
            return apply_weights(table, self._weights_for(table))

    def _weights_for(self, table: Table) -> Weights:
        if self._by_hand is None:
            self.weights.check_scored(table)
            return self.weights
        if not self._last_weights or self._last_weights[0] != table.all_names:
            weights = weights_by_name(self._by_hand, table, self._records)
            self._last_weights = (table.all_names, weights)
        return self._last_weights[1]

    def _texts(self, texts: Any) -> list[str]:
        systems = self.weights.reading.systems
        if not isinstance(texts, Mapping):
            return as_python_list(texts, "a sentence's candidates")
        if texts.keys() != set(systems):
            wanted = f"a text for each of {', '.join(systems)}" if systems else "a list of texts"
            raise InputError(f"these weights need {wanted}")
        return [texts[name] for name in systems]


def _add_uncached(table: Table, loaded: Scorers) -> Table:
    scorers = {name: scorer for name, (scorer, _) in loaded.items()}
    # One sentence can be all rare names.
    return add_scores(table, scorers, checks_oov=table.sentence_count >= MIN_SENTENCES)


def _make_table(lists: list[list[str]], scores: Any, features: Any) -> Table:
    """The arguments say what each field is, so this skips the recognising that a sheet does."""
    offsets = offsets_from_lengths([len(texts) for texts in lists])
    sentences = group_ids(offsets)
    totals = None
    columns: dict[str, Floats] = {}
    try:
        data, spans = cells.text_spans([text for texts in lists for text in texts], "candidate")
        if scores is not None:
            totals = cells.numbers(_per_candidate(scores, lists, "scores"), "score")
        if features is not None:
            for name, values in cells.columns_of(
                _per_sentence(features, lists, "features")
            ).items():
                columns |= cells.number_columns(_per_candidate(values, lists, name), name)
    except RowError as error:
        raise InputError(f"{CANDIDATES}: {error.problem}") from None
    line_numbers = np.arange(len(sentences)) + 1
    return Candidates(
        CANDIDATES, data, spans, line_numbers, sentences, len(lists), scores=totals, columns=columns
    ).to_table()


def _per_sentence(items: Any, lists: list[list[str]], name: str) -> list[Any]:
    items = as_python_list(items, f"the {name}")
    if len(items) != len(lists):
        raise InputError(f"{len(items)} items of {name} for {len(lists)} sentences")
    return items


def _per_candidate(items: Any, lists: list[list[str]], name: str) -> list[Any]:
    flat = []
    for values, texts in zip(_per_sentence(items, lists, name), lists, strict=True):
        values = as_python_list(values, f"the {name}")
        if len(values) != len(texts):
            raise InputError(f"{len(values)} values of {name} for {len(texts)} candidates")
        flat += values
    return flat
