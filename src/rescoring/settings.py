"""The settings for reading lists, and for comparing them with references."""

from typing import Annotated

from msgspec.structs import force_setattr

from rescoring.formats.field_names import ROLES, canonical_role, parse_role
from rescoring.formats.registry import DIALECTS
from rescoring.options import NO_FLAG, Option, Settings, items_of, language_option

METRICS = ("bleu", "chrf", "ter", "wer")
TOKENISERS = ("none", "13a", "intl", "zh", "char", "ja-mecab", "ko-mecab")
SUBWORD_MARKERS = ("none", "@@", "▁", "##", "￭", "Ġ")
ORDERS = ("total", "cost", "file")
DETECTED = "recognised"

Trusted = Annotated[
    bool,
    Option(
        "skip the checks that the list, the source and the references belong together",
        flag="trust-inputs",
    ),
]


def _column_numbers(text: str) -> tuple[int, ...]:
    if text.lower() == "none":
        return ()
    return tuple(int(number) for number in text.split(",") if number.strip())


class Matching(Settings, frozen=True, kw_only=True):
    """How translations are compared with references."""

    tokeniser: Annotated[
        str | None,
        Option(
            "BLEU's tokeniser",
            flag="tokenize",
            choices=TOKENISERS,
            default_help="none for tokenised text, else by --lang",
        ),
    ] = None
    lowercase: Annotated[bool, Option("ignore case")] = False
    normalise: Annotated[
        bool, Option("ignore case and punctuation, as is usual for WER", alias="normalize")
    ] = False
    language: Annotated[
        str | None,
        language_option("the translations' language", "a model's own, else told from the text"),
    ] = None
    unescape: Annotated[
        bool | None,
        Option(
            "undo Moses's &apos; and @-@ on both sides", default_help="if only one side has them"
        ),
    ] = None
    trusted: Trusted = False


class Reading(Settings, frozen=True, kw_only=True):
    """How an n-best list is read. A setting left at None is worked out from the file."""

    format: Annotated[
        str | None,
        Option("the list's dialect", choices=DIALECTS, kinds=DIALECTS, default_help=DETECTED),
    ] = None
    fields: Annotated[
        dict[str, str],
        Option(
            f"which fields of JSON, CSV or Parquet have a role: {', '.join(ROLES)}",
            metavar="ROLE=NAME",
            many=True,
            parse=parse_role,
            default_help="their usual names",
        ),
    ] = {}
    per_sentence: Annotated[
        int | None, Option("lines per sentence, for lists without ids", at_least=1)
    ] = None
    first_id: Annotated[
        int | None, Option("the id of the first sentence", at_least=0, default_help="0")
    ] = None
    tokenised: Annotated[
        bool | None, Option("whether the hypotheses are tokenised", default_help=DETECTED)
    ] = None
    punctuated: Annotated[
        bool | None,
        Option(
            "whether the hypotheses have punctuation, unlike transcripts", default_help=DETECTED
        ),
    ] = None
    depth: Annotated[
        int | None, Option("use only each sentence's first N hypotheses", at_least=1)
    ] = None
    costs: Annotated[
        tuple[int, ...] | None,
        Option(
            "the unlabelled columns, from 0, in which lower is better; or none",
            parse=_column_numbers,
            at_least=0,
            default_help=DETECTED,
        ),
    ] = None
    order: Annotated[
        str | None,
        Option("what shows the decoder's first choice", choices=ORDERS, default_help=DETECTED),
    ] = None
    subwords: Annotated[
        str | None,
        Option(
            "the marker of subword pieces",
            choices=SUBWORD_MARKERS,
            noun="subword marker",
            default_help=DETECTED,
        ),
    ] = None
    shards: Annotated[bool, Option("the file is several lists, whose ids each start again")] = False
    trusted: Trusted = False
    column_files: Annotated[
        tuple[str, ...],
        Option("filled in by reading: the headers and names of the --columns files", flag=NO_FLAG),
    ] = ()
    systems: Annotated[
        tuple[str, ...], Option("filled in by reading: the names of the --systems", flag=NO_FLAG)
    ] = ()
    has_pseudo_refs: Annotated[
        bool, Option("filled in by reading: whether --pseudo-refs was given", flag=NO_FLAG)
    ] = False
    baseline_system: Annotated[
        str | None, Option("filled in by tuning: the system that was best alone", flag=NO_FLAG)
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.fields:
            fields = {
                canonical_role(role): ",".join(items_of(names))
                for role, names in self.fields.items()
            }
            force_setattr(self, "fields", fields)
