"""What is wrong or suspicious about a list, found before any long work."""

from collections.abc import Iterator

import msgspec
import numpy as np

from rescoring.errors import InputError
from rescoring.metrics.references import References
from rescoring.nbest.constant_features import constant_features
from rescoring.nbest.table import Table
from rescoring.scorers.protocol import HasVocabulary, IsSlow, Scorer, oov_rate
from rescoring.settings import Matching
from rescoring.text.subwords import NO_SUBWORDS
from wikirescore.inputs.lists import Nbest, Paths, problems_of, read_nbest, with_any_references
from wikirescore.inputs.scorers import Models, load_scorers
from wikirescore.inputs.settings import Scoring

SUSPICIOUS_UNKNOWN_SHARE = 0.4
CHOICES = {"total": "highest total", "cost": "lowest total", "file": "first line"}
CASES = {"lower": "lower-case", "upper": "in capitals", "mixed": "cased"}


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
    """Say how a list is read, and what other commands would refuse or warn of.

    A fault that makes the list unreadable, such as a non-finite value, raises InputError.
    """
    matching = matching or Matching()
    table, references = with_any_references(read_nbest(nbest), refs, matching)
    findings = Findings(
        facts=list(_guesses(table)),
        problems=[problem.message for problem in problems_of(table, references, matching)],
    )
    if references:
        findings.facts.extend(_reference_facts(table, references))
    for name, (scorer, _) in load_scorers(models, scoring or Scoring(), table).items():
        _check_scorer(table, name, scorer, findings)
    if constant := constant_features(table):
        findings.facts.append(f"constant within every list, so not tuned: {', '.join(constant)}")
    if np.diff(table.offsets).max() == 1:
        findings.problems.append(
            "no sentence has a second hypothesis, so there is nothing to choose"
        )
    if empty := int((table.tokens.lengths == 0).sum()):
        findings.facts.append(f"{empty} hypotheses are empty")
    return findings


def _guesses(table: Table) -> Iterator[str]:
    """Each ends with the flag that overrides it."""
    reading = table.guesses()
    text = table.hypotheses.conventions
    yield (
        f"{table.path}: {reading.format} format, {table.sentence_count:,} sentences, "
        f"{len(table):,} hypotheses (up to {np.diff(table.offsets).max():,} each), "
        f"{len(table.names)} dense and {len(table.features.sparse_names):,} sparse features"
    )
    yield f"the ids count from {reading.first_id or 0} (--first-id)"
    if reading.costs is not None:
        costs = ", ".join(table.names[column] for column in reading.costs) or "none"
        yield f"costs, which are negated: {costs} (--costs)"
    if reading.order:
        yield f"the decoder's choice is the {CHOICES[reading.order]} of each sentence (--order)"
    if reading.tokenised:
        yield "the text is tokenised (--no-tokenised)"
    else:
        yield "the text is raw, and is tokenised for models (--tokenised)"
    if reading.subwords == NO_SUBWORDS:
        yield "it has whole words (--subwords)"
    else:
        yield f"subword pieces ({reading.subwords}) are merged for models and metrics (--subwords)"
    escapes = ", with Moses's escapes" if text.is_escaped else ""
    hyphens = ", with hyphens split as @-@" if text.splits_hyphens else ""
    yield f"it is {CASES[text.case]}{escapes}{hyphens} (--lowercase, --unescape)"


def _reference_facts(table: Table, references: References) -> Iterator[str]:
    if references.unescapes:
        yield "Moses's escapes (&apos;) are undone on both sides"
    if references.joins_hyphens:
        yield "split hyphens (@-@) are joined on both sides"
    metric = references.metric("bleu")
    score = references.score(metric, table.tokens_of(table.first_choices()))
    yield f"the first choices score BLEU {score:.2f} ({references.signature(metric)})"


def _check_scorer(table: Table, name: str, scorer: Scorer, findings: Findings) -> None:
    if language := getattr(scorer, "language", None):
        findings.facts.append(f"{name} takes the text's language to be {language} (--lang)")
    if isinstance(scorer, HasVocabulary):
        share = oov_rate(scorer, table)[0]
        note = f"{share:.1%} of the words are unknown to {name}"
        if share > SUSPICIOUS_UNKNOWN_SHARE:
            findings.problems.append(f"{note}; check its language, casing and tokenisation")
            return
        findings.facts.append(note)
    if isinstance(scorer, IsSlow):
        try:
            scorer.expect(table)
        except InputError as error:
            findings.problems.append(str(error))
