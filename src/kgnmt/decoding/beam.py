"""Beam search over a batch of sentences. A finished sentence leaves the batch."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgnmt.decoding.incremental import IncrementalDecoder, InferenceModel
from kgnmt.decoding.top_k import top_k
from kgnmt.settings import Search
from kgnmt.text.side import END
from rescoring.arrays import Floats, Ints
from rescoring.neural.batches import group_by_length
from rescoring.runtime.progress import progress
from rescoring.text.tokens import Tokens

# Source units times the beam size in a batch, by device type.
BATCH_UNITS = {"cpu": 8_000, "cuda": 200_000}

# Maps prefixes, (rows, length), to a mask of the units that may follow, (rows, vocabulary).
PrefixConstraint = Callable[[Ints], Tensor]


class BeamHypothesis(NamedTuple):
    """A finished hypothesis.

    Attributes:
        score: The length-normalised log-probability, by which hypotheses are ranked.
        log_probability: The sum over its units and END.
        units: Its unit ids, without END.
        alignment: The source position that each unit attends to most. Empty unless asked for.
    """

    score: float
    log_probability: float
    units: list[int]
    alignment: list[int]


def beam_search(
    model: InferenceModel,
    sources: Tokens,
    search: Search,
    align: bool = False,
    constraint: PrefixConstraint | None = None,
    max_length: int | None = None,
) -> list[list[BeamHypothesis]]:
    """Translate encoded sentences, in batches of similar length.

    Args:
        model: The model that translates.
        sources: The unit ids of each source sentence.
        search: The beam size and the length penalty.
        align: Whether to record each hypothesis's alignment.
        constraint: Restricts which units may follow a prefix.
        max_length: The most units in a hypothesis. By default, twice the source's plus 10.

    Returns:
        Up to `search.beam` hypotheses for each source, the best first.
    """
    batch_units = max(1, BATCH_UNITS[model.device.type] // search.beam)
    nbest_lists: list[list[BeamHypothesis]] = [[] for _ in range(len(sources))]
    with progress("translating", len(sources), " sentences") as bar, torch.inference_mode():
        for rows in group_by_length(sources.lengths, np.arange(len(sources)), batch_units):
            if len(rows) == 0:
                continue
            batch = sources.take(rows)
            max_lengths = np.full(len(rows), max_length) if max_length else 2 * batch.lengths + 10
            finished = _BatchBeamSearch(
                IncrementalDecoder(model, batch, align), max_lengths, search, constraint
            ).run()
            for row, hypotheses in zip(rows, finished, strict=True):
                hypotheses.sort(key=lambda hypothesis: -hypothesis.score)
                nbest_lists[row] = hypotheses[: search.beam]
            bar.update(len(rows))
    return nbest_lists


class _Extensions(NamedTuple):
    """The best one-unit extensions of the beams. Each is (active sentences, extensions)."""

    log_probs: Floats  # of the whole extended prefix, the highest first
    units: Ints
    parents: Ints  # the decoder's row that is extended


class _BatchBeamSearch:
    """The search for one batch. The decoder has a row for each prefix in an active beam."""

    def __init__(
        self,
        decoder: IncrementalDecoder,
        max_lengths: Ints,
        search: Search,
        constraint: PrefixConstraint | None,
    ) -> None:
        self.decoder = decoder
        self.max_lengths = max_lengths
        self.beam_size = search.beam
        self.length_penalty = search.length_penalty
        self.constraint = constraint

        # For each sentence.
        batch_size = len(max_lengths)
        self.finished: list[list[BeamHypothesis]] = [[] for _ in range(batch_size)]
        self.finished_counts = np.zeros(batch_size, np.int64)
        self.best_finished_scores = np.full(batch_size, -np.inf)

        # For each sentence that is still searched.
        self.active: Ints = np.arange(batch_size)
        self.beam_log_probs: Floats = np.zeros((batch_size, 1))  # (sentences, their rows)

        # For each of the decoder's rows.
        self.parents: Ints = np.arange(batch_size)
        self.last_units: Ints = np.full(batch_size, END)
        self.prefixes: Ints = np.empty((batch_size, 0), np.int64)
        self.alignments: Ints = np.empty((batch_size, 0), np.int64)

    def run(self) -> list[list[BeamHypothesis]]:
        """Return every finished hypothesis of each sentence, unsorted."""
        while len(self.active):
            length = self.prefixes.shape[1] + 1  # after this step
            length_normaliser = length**self.length_penalty
            extensions = self._best_extensions(self._next_unit_log_probs())
            self._collect_finished(extensions, length_normaliser)
            self._update_beams(extensions, length_normaliser)
        return self.finished

    def _next_unit_log_probs(self) -> Tensor:
        """Run a decoder step. Returns (rows, vocabulary), with -inf for forbidden units."""
        log_probs = self.decoder.advance(self.parents, self.last_units)
        if self.constraint is not None:
            is_allowed = self.constraint(self.prefixes).to(log_probs.device)
            log_probs.masked_fill_(~is_allowed, -torch.inf)
        prefix_length = self.prefixes.shape[1]
        if prefix_length == 0:  # an empty translation is always probable, and never right
            log_probs[:, END] = -torch.inf
        must_end = self.max_lengths[self.active] <= prefix_length
        rows_per_sentence = self.beam_log_probs.shape[1]
        ending_rows = np.flatnonzero(np.repeat(must_end, rows_per_sentence))
        log_probs[ending_rows, END + 1 :] = -torch.inf
        return log_probs

    def _best_extensions(self, unit_log_probs: Tensor) -> _Extensions:
        """Keep twice the beam size. Each row offers END at most once, so enough can go on."""
        sentence_count, rows_per_sentence = self.beam_log_probs.shape
        top_log_probs, top_units = top_k(unit_log_probs, self.beam_size + 1)
        units_per_row = top_units.shape[1]
        log_probs = (self.beam_log_probs.reshape(-1, 1) + top_log_probs).reshape(sentence_count, -1)
        order = np.argsort(-log_probs, axis=1, stable=True)[:, : 2 * self.beam_size]
        first_rows = rows_per_sentence * np.arange(sentence_count)
        return _Extensions(
            log_probs=np.take_along_axis(log_probs, order, 1),
            units=np.take_along_axis(top_units.reshape(sentence_count, -1), order, 1),
            parents=order // units_per_row + first_rows[:, None],
        )

    def _collect_finished(self, extensions: _Extensions, length_normaliser: float) -> None:
        """Record the extensions that end in END and rank within the beam."""
        scores = extensions.log_probs / length_normaliser
        is_finished = (extensions.units == END) & (extensions.log_probs > -np.inf)
        for index, rank in np.argwhere(is_finished[:, : self.beam_size]).tolist():
            sentence = self.active[index]
            row = extensions.parents[index, rank]
            score = scores[index, rank]
            hypothesis = BeamHypothesis(
                score=score,
                log_probability=extensions.log_probs[index, rank],
                units=self.prefixes[row].tolist(),
                alignment=self.alignments[row].tolist(),
            )
            self.finished[sentence].append(hypothesis)
            self.finished_counts[sentence] += 1
            self.best_finished_scores[sentence] = max(self.best_finished_scores[sentence], score)

    def _update_beams(self, extensions: _Extensions, length_normaliser: float) -> None:
        """Fill the beams with the best unfinished extensions, and drop sentences that are done."""
        extensions.log_probs[extensions.units == END] = -np.inf
        kept = np.argsort(-extensions.log_probs, axis=1, stable=True)[:, : self.beam_size]
        log_probs = np.take_along_axis(extensions.log_probs, kept, 1)
        units = np.take_along_axis(extensions.units, kept, 1)
        parents = np.take_along_axis(extensions.parents, kept, 1)

        best_scores = log_probs[:, 0] / length_normaliser
        needs_more = self.finished_counts[self.active] < self.beam_size
        beats_finished = best_scores > self.best_finished_scores[self.active]
        stays_active = (best_scores > -np.inf) & (needs_more | beats_finished)

        self.active = self.active[stays_active]
        self.beam_log_probs = log_probs[stays_active]
        self.last_units = units[stays_active].ravel()
        self.parents = parents[stays_active].ravel()
        self.prefixes = np.column_stack([self.prefixes[self.parents], self.last_units])
        self.alignments = self.alignments[self.parents]
        if self.decoder.need_attention and self.decoder.attention is not None:
            positions = self._most_attended_positions(self.decoder.attention)
            self.alignments = np.column_stack([self.alignments, positions[self.parents]])

    def _most_attended_positions(self, attention: Tensor) -> Ints:
        """Return each row's most attended source word. The source's END is not one."""
        sources = self.decoder.sources
        is_word = sources.mask.roll(-1, 1)
        is_word[:, -1] = False
        return (attention * is_word[sources.sentences]).argmax(1).cpu().numpy()
