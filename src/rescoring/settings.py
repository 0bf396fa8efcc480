"""What can be chosen about reading lists, and comparing them with references."""

import msgspec

from rescoring.errors import InputError, check_choice

METRICS = ("bleu", "chrf", "ter", "wer")
# Each is module:function, so that --help loads none of them.
RECORD_READERS = {
    "sockeye": "rescoring.formats.json_lines:sockeye_records",
    "jsonl": "rescoring.formats.json_lines:jsonl_records",
    "fairseq": "rescoring.formats.logs:fairseq_records",
    "fairseq-ln": "rescoring.formats.logs:old_fairseq_records",
    "opennmt": "rescoring.formats.logs:opennmt_records",
    "ctranslate2": "rescoring.formats.logs:ctranslate2_records",
    "plain": "rescoring.formats.logs:plain_records",
}
LIKE_MOSES = ("moses", "cdec", "joshua", "marian", "nematus", "unnamed")
FORMATS = (*LIKE_MOSES, *RECORD_READERS)
TOKENISERS = ("none", "13a", "intl", "zh", "char", "ja-mecab", "ko-mecab")
SUBWORD_MARKERS = ("none", "@@", "▁", "##", "￭", "Ġ")
ORDERS = ("total", "cost", "file")


class Matching(msgspec.Struct, frozen=True, kw_only=True):
    tokeniser: str | None = None  # by default 'none' for tokenised text, else by the language
    lowercase: bool = False
    language: str | None = None
    unescape: bool | None = None  # undo &apos; and @-@; by default if only one side has them
    trusted: bool = False  # skip the checks that the references are these sentences'

    def __post_init__(self) -> None:
        check_choice("tokeniser", self.tokeniser or "none", TOKENISERS)


class Reading(msgspec.Struct, frozen=True, kw_only=True):
    """What a list's file may not show. A setting left at None is worked out from the file."""

    format: str | None = None
    per_sentence: int | None = None  # for dialects without sentence ids
    first_id: int | None = None
    tokenised: bool | None = None
    depth: int | None = None  # use only each sentence's first hypotheses
    costs: tuple[int, ...] | None = None  # the unlabelled columns in which lower is better
    order: str | None = None  # what shows the decoder's preference: one of ORDERS
    subwords: str | None = None  # the marker of subword pieces, or "none"
    shards: bool = False  # where the ids start again, new sentences follow
    trusted: bool = False  # skip the checks that its lines and its source belong together
    column_files: tuple[str, ...] = ()  # the headers and names of File0, File1 and so on

    def __post_init__(self) -> None:
        check_choice("format", self.format or "moses", FORMATS)
        check_choice("order", self.order or "total", ORDERS)
        check_choice("subword marker", self.subwords or "none", SUBWORD_MARKERS)
        if min(self.costs or [0]) < 0:
            raise InputError("--costs counts the unlabelled columns from 0")
        if (self.per_sentence is not None and self.per_sentence < 1) or (self.first_id or 0) < 0:
            raise InputError("--per-sentence must be 1 or more, and --first-id 0 or more")
        if self.depth is not None and self.depth < 1:
            raise InputError(f"--depth must be 1 or more, not {self.depth}")
