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
from wikirescore.inputs.lists import Nbest, problems_of, read_nbest, with_any_references
from wikirescore.inputs.scorers import Models, load_scorers
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.texts import Texts

SUSPICIOUS_OOV_RATE = 0.4
CHOICES = {"total": "highest total", "cost": "lowest total", "file": "first line"}
CASES = {"lower": "lower-case", "upper": "in capitals", "mixed": "cased"}


class CheckResult(msgspec.Struct, frozen=True):
    """What `check` found, a sentence for each item."""

    facts: list[str]  # how the list is read, and mismatches that are put right
    problems: list[str]


def check(
    nbest: Nbest,
    refs: Texts = (),
    models: Models = (),
    *,
    scoring: Scoring | None = None,
    matching: Matching | None = None,
) -> CheckResult:
    """Say how a list is read, and what other commands would refuse or warn of.

    Args:
        nbest: A list, in any form that `read_nbest` takes.
        refs: Files of references, to check against the list.
        models: Models whose OOV rate and running time on the list are checked.
        scoring: The models' settings.
        matching: How the list is compared with the references.

    Returns:
        The facts and the problems.

    Raises:
        InputError: If a fault, such as a non-finite value, makes the list unreadable.
    """
    matching = matching or Matching()
    table, references = with_any_references(read_nbest(nbest), refs, matching)
    result = CheckResult(
        facts=list(_reading_facts(table)),
        problems=[problem.message for problem in problems_of(table, references, matching)],
    )
    if references:
        result.facts.extend(_reference_facts(table, references))
    for name, (scorer, _) in load_scorers(models, scoring or Scoring(), table).items():
        _check_scorer(table, name, scorer, result)
    if constant := constant_features(table):
        result.facts.append(f"constant within every list, so not tuned: {', '.join(constant)}")
    if empty := int((table.tokens.lengths == 0).sum()):
        result.facts.append(f"{empty} hypotheses are empty")
    return result


def _reading_facts(table: Table) -> Iterator[str]:
    """Each ends with the flag that overrides it."""
    reading = table.guesses()
    text = table.hypotheses.conventions
    form = f"{reading.format} format" if reading.format else "candidates"
    yield (
        f"{table.path}: {form}, {table.sentence_count:,} sentences, "
        f"{len(table):,} hypotheses (up to {np.diff(table.offsets).max():,} each), "
        f"{len(table.names)} dense and {len(table.features.sparse_names):,} sparse features"
    )
    if reading.systems:
        yield f"the systems are named {', '.join(reading.systems)}"
    elif table.ids and table.ids[0] not in (0, 1):
        yield f"the ids are names, of which the first is {table.ids[0]} (--fields)"
    else:
        yield f"the ids count from {table.sentence_ids()[0]} (--first-id)"
    if table.references:
        yield f"it has {len(table.references)} reference(s) a sentence of its own (--ref)"
    if reading.costs is not None:
        costs = ", ".join(table.names[column] for column in reading.costs) or "none"
        yield f"costs, which are negated: {costs} (--costs)"
    if reading.order:
        yield f"the decoder's choice is the {CHOICES[reading.order]} of each sentence (--order)"
    if reading.tokenised:
        yield "the text is tokenised (--no-tokenised)"
    else:
        yield "the text is raw, and is tokenised for models (--tokenised)"
    if not reading.punctuated:
        yield "it has no punctuation, so an index scores it as speech (--punctuated)"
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


def _check_scorer(table: Table, name: str, scorer: Scorer, result: CheckResult) -> None:
    if language := getattr(scorer, "language", None):
        result.facts.append(f"{name} takes the text's language to be {language} (--lang)")
    if isinstance(scorer, HasVocabulary):
        rate = oov_rate(scorer, table)[0]
        note = f"{rate:.1%} of the words are unknown to {name}"
        if rate > SUSPICIOUS_OOV_RATE:
            result.problems.append(f"{note}; check its language, casing and tokenisation")
            return
        result.facts.append(note)
    if isinstance(scorer, IsSlow):
        try:
            scorer.expect(table)
        except InputError as error:
            result.problems.append(str(error))
