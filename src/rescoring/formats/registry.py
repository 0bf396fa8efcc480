"""The n-best dialects: the choices of --format, with their help, readers and detection.

The settings and --help import this module, so it must import neither them nor anything slow.
"""

from typing import NamedTuple

MOSES_READER = "rescoring.formats.readers.moses:read_moses"
NUMBER = r"-?(?:[\d.]++(?:e[-+]?\d++)?|inf|nan)"
# Other programs write "translations" too, but with an id, a source, or scores that are no costs.
SOCKEYE = (
    r'\{(?=.*"translations?"\s*:)(?:(?=.*"sentence_id"\s*:)(?=.*"translation"\s*:)'
    r'|(?!.*"(?:id|source|src|references?|ref)"\s*:))(?=.*"scores?"\s*:[\s\[]*+(?!-[\d.]*[1-9]))'
)
ESPNET_TEXTS = "**/[0-9]*best_recog/text"
KALDI_TEXTS = ("text", "**/words_text")


class Dialect(NamedTuple):
    """One n-best file format.

    Attributes:
        help: A phrase that describes it on the reference page.
        reader: Its reader, as "module:function", which is imported on first use. The function
            takes the file's path, its lines and the value of --per-sentence (or None), and yields
            a `Record` for each hypothesis. MOSES_READER differs: it parses the bytes in place.
        pattern: A regular expression for the start of its lines. A file is recognised if at least
            half of its first non-blank lines match. The lines are stripped and matched as UTF-8
            bytes. Without a pattern, the dialect needs --format.
        has_ids: Whether its lines say which sentence they translate. If they do not, the grouping
            that --per-sentence gives is checked.
        has_fields: Whether its reader takes the path, the bytes, the user's `Reading` and that of
            a similar list, and returns `Candidates`. That is far quicker than records.
        is_log: Whether its lines lie among other output, so that one matching line is enough.
        detection_order: Patterns are tried from the lowest value up. The default puts a new
            dialect ahead of the built-in ones, whose patterns are broad.
    """

    help: str
    reader: str
    pattern: str | None = None
    has_ids: bool = True
    has_fields: bool = False
    is_log: bool = False
    detection_order: int = 0

    @property
    def has_moses_layout(self) -> bool:
        """Whether its lines have the form `id ||| text ||| features`."""
        return self.reader == MOSES_READER


DIALECTS: dict[str, Dialect] = {
    "moses": Dialect(
        help="Moses's 'id ||| text ||| features ||| total'",
        reader=MOSES_READER,
        pattern=r"\d++\s*+\|\|\|.*\|\|\|",
        detection_order=4,
    ),
    "cdec": Dialect(help="cdec's Moses layout, with 'Name=value' features", reader=MOSES_READER),
    "joshua": Dialect(
        help="Joshua's Moses layout, with 'name=value' features", reader=MOSES_READER
    ),
    "marian": Dialect(
        help="Marian's Moses layout, perhaps with alignments and word scores", reader=MOSES_READER
    ),
    # These two are told from Moses's by their features, in unlabelled.py.
    "nematus": Dialect(
        help="Nematus's 'id ||| text ||| costs', ranked by the first cost", reader=MOSES_READER
    ),
    "unnamed": Dialect(
        help="'id ||| text ||| scores', with no labels and no total", reader=MOSES_READER
    ),
    "sockeye": Dialect(
        help="Sockeye's JSON output, whose scores are costs",
        reader="rescoring.formats.readers.sockeye:read_sockeye",
        pattern=SOCKEYE,
        detection_order=2,
    ),
    "jsonl": Dialect(
        help="JSON Lines or a JSON array, with an object per hypothesis or per sentence",
        reader="rescoring.formats.readers.json_lines:read_json",
        pattern=r'\{\s*"',
        has_fields=True,
        detection_order=3,
    ),
    # detection.py knows these three by how they start.
    "csv": Dialect(
        help="CSV or TSV with a header line, and a row per hypothesis",
        reader="rescoring.formats.readers.delimited:read_delimited",
        has_fields=True,
    ),
    "parquet": Dialect(
        help="Parquet, with a row per hypothesis or per sentence",
        reader="rescoring.formats.readers.parquet:read_parquet",
        has_fields=True,
    ),
    "espnet": Dialect(
        help="a folder with ESPnet's 1best_recog, 2best_recog and so on in it",
        reader="rescoring.formats.readers.speech:read_espnet",
        has_fields=True,
    ),
    "kaldi": Dialect(
        help="Kaldi's 'utt7-1 text', with any cost files beside it",
        reader="rescoring.formats.readers.speech:read_kaldi",
        pattern=r"\S+-(?:0|[1-9]\d*)(?:\s|$)",
        has_fields=True,
        detection_order=7,
    ),
    "fairseq": Dialect(
        help="fairseq's log of H, D and P lines, with scores in base 2",
        reader="rescoring.formats.readers.fairseq:read_fairseq",
        pattern=r"H-\d+\t",
        is_log=True,
        detection_order=1,
    ),
    "fairseq-ln": Dialect(
        help="fairseq's log from before 2020-01-13, with scores in natural logs",
        reader="rescoring.formats.readers.fairseq:read_fairseq_ln",
    ),
    "opennmt": Dialect(
        help="'text<TAB>score' from OpenNMT, Eole or NeMo; needs --per-sentence",
        reader="rescoring.formats.readers.line_groups:read_opennmt",
        pattern=rf"(?:.*\t)?{NUMBER}$",
        has_ids=False,
        detection_order=6,
    ),
    "ctranslate2": Dialect(
        help="CTranslate2's 'score ||| text'; needs --per-sentence",
        reader="rescoring.formats.readers.line_groups:read_ctranslate2",
        pattern=rf"{NUMBER} \|\|\|",
        has_ids=False,
        detection_order=5,
    ),
    # What is left when no pattern matches.
    "plain": Dialect(
        help="one hypothesis a line, with no score; needs --per-sentence",
        reader="rescoring.formats.readers.line_groups:read_plain",
        has_ids=False,
    ),
}
