"""What is wrong or suspicious about a list, found before any long work."""

import msgspec
import numpy as np

from rescoring.arrays import group_of
from rescoring.metrics.references import References
from rescoring.scorers.protocol import HasVocabulary, unknown_share
from rescoring.settings import Matching
from rescoring.subwords import subword_scheme, without_markers
from rescoring.table import Table
from rescoring.text import is_escaped
from rescoring.tokens import Tokens
from wikirescore.api.lists import Nbest, Paths, missing_sentences, read_nbest, with_references
from wikirescore.api.scoring import Models, load_scorers
from wikirescore.api.settings import Scoring

SUSPICIOUS_UNKNOWN_SHARE = 0.4
# How much better a run of sentences must fit their neighbours' references (summed BLEU+1, 0 to 1).
SHIFT_EVIDENCE, SHIFT_SENTENCES = 0.5, 3


class Findings(msgspec.Struct, frozen=True):
    facts: list[str]  # how the list is read, and mismatches that are put right
    problems: list[str]


def check(
    nbest: Nbest,
    refs: Paths = (),
    models: Models = (),
    *,
    scoring: Scoring | None = None,
    matching: Matching | None = None,
) -> Findings:
    """A fault that makes the list unreadable, such as a non-finite value, raises InputError."""
    table, problems = read_nbest(nbest), []
    facts = [
        f"the text is {'tokenised' if table.is_tokenised else 'raw, and is tokenised for models'}"
    ]
    if marker := subword_scheme(without_markers(table.hypotheses.raw_tokens)):
        facts.append(f"subword pieces ({marker}) are merged before scoring and evaluation")
    if refs:
        table, references = with_references(table, refs, matching or Matching(), quiet=True)
        problems += [*references.mismatches, shifted_references(table, references)]
        if is_escaped(table.tokens) != any(map(is_escaped, references.sets)):
            facts.append("only one side has Moses's escapes (&apos;), so they are undone")
        metric = references.metric("bleu")
        score = references.score(metric, _first_choices(table))
        facts.append(f"the first choices score BLEU {score:.2f} ({references.signature(metric)})")
    for name, (scorer, _) in load_scorers(models, scoring or Scoring(), table).items():
        if isinstance(scorer, HasVocabulary):
            share = unknown_share(scorer, table)[0]
            note = f"{share:.1%} of the words are unknown to {name}"
            if share > SUSPICIOUS_UNKNOWN_SHARE:
                problems.append(f"{note}; check its language, casing and tokenisation")
            else:
                facts.append(note)
    if constant := _constant_features(table):
        facts.append(f"constant within every list, so not tuned: {', '.join(constant)}")
    sizes = np.diff(table.offsets)
    if sizes.max() == 1:
        problems.append("no sentence has a second hypothesis, so there is nothing to choose")
    if empty := int((table.tokens.lengths == 0).sum()):
        facts.append(f"{empty} hypotheses are empty")
    summary = (
        f"{table.path}: {table.reading.format} format, {table.sentence_count:,} sentences, "
        f"{len(table):,} hypotheses (up to {sizes.max():,} each), {len(table.names)} dense and "
        f"{len(table.features.sparse_names):,} sparse features"
    )
    return Findings([summary, *facts], list(filter(None, [missing_sentences(table), *problems])))


def _first_choices(table: Table) -> Tokens:
    return table.tokens_of(table.first_choices())


def _constant_features(table: Table) -> list[str]:
    within = np.diff(group_of(table.offsets)) == 0
    return [name for name in table.names if not np.diff(table.column(name))[within].any()]


def shifted_references(table: Table, references: References) -> str | None:
    """Looks for a run of sentences that fit a neighbouring reference better than their own."""
    metric, firsts, sentences = (
        references.metric("bleu"),
        _first_choices(table),
        np.arange(table.sentence_count),
    )
    own = metric.gains(references.counts(metric, firsts))
    for shift, neighbour in ((1, "next"), (-1, "previous")):
        moved = metric.gains(references.counts(metric, firsts.take(np.roll(sentences, shift))))
        # The toll on each sentence keeps chance from adding up over a long list.
        sums = np.append(0, np.cumsum(np.roll(moved, -shift) - own - 0.02))
        end = int((sums - np.minimum.accumulate(sums)).argmax())
        start = int(sums[: end + 1].argmin())
        if sums[end] - sums[start] > SHIFT_EVIDENCE and end - start >= SHIFT_SENTENCES:
            return (
                f"the references seem shifted: sentences {start + 1} to {end} each fit the "
                f"{neighbour} line better; look for a missing or surplus line"
            )
    return None
