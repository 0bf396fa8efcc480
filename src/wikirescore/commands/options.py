"""Options that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

import wikirescore
from lm.settings import TOPIC_UNITS
from rescoring.settings import FORMATS, ORDERS, SUBWORD_MARKERS, TOKENISERS, Reading
from rescoring.storage.outputs import REPORT, FileKind, check_output_file

if TYPE_CHECKING:
    from rescoring.nbest.table import Table

S = TypeVar("S", bound=msgspec.Struct)

Run = Callable[[Namespace], int | None]
NBEST_HELP = "an n-best list, plain or compressed; - for standard input"
EXTRA_MODELS_HELP = (
    "only for your own py: code, or a model that has moved; the weights name the rest"
)
MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
SWITCH: dict[str, Any] = {"action": "store_true", "default": None}


def settings(base: S, options: Namespace, **others: Any) -> S:
    """`base`, with the options that were given and are named like its fields."""
    given = {name: getattr(options, name, None) for name in base.__struct_fields__} | others
    fields = msgspec.structs.asdict(base) | {name: v for name, v in given.items() if v is not None}
    return type(base)(**fields)


def names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, (name.strip().lower() for name in text.split(","))))


def sizes(text: str) -> tuple[int, ...]:
    return tuple(map(int, names(text)))


def column_numbers(text: str) -> tuple[int, ...]:
    return () if text.lower() == "none" else sizes(text)


def add_json(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the results as JSON")


def add_device(parser: Any) -> None:
    parser.add_argument(
        "--device",
        default="auto",
        help="cpu, cuda or cuda:N (default: auto, a GPU if the job repays starting it)",
    )


def add_scheduler(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="of a Dask cluster to do the work")


def add_report(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("report").add_argument
    add("--report", metavar="HTML", help="also write a page of gains, weights and changes")
    add("--wiki", metavar="INDEX", help="for the page's nearest articles")


def check_report(options: Namespace, other_inputs: Sequence[str] = ()) -> None:
    """Before the work, which a bad name would waste."""
    if options.report:
        others = [*other_inputs, *filter(None, [options.out, options.wiki])]
        check_output_file(
            options.report, REPORT, [*input_files(options), *others], options.overwrite
        )
        if options.wiki:
            wikirescore.Index(options.wiki)


def add_language(parser: Any, default: str) -> None:
    parser.add_argument(
        "--lang",
        dest="language",
        type=str.lower,
        metavar="CODE",
        help=f"the text's language (default: {default})",
    )


def add_source_language(parser: Any, default: str) -> None:
    parser.add_argument(
        "--source-lang",
        dest="source_language",
        type=str.lower,
        metavar="CODE",
        help=f"the source text's language (default: {default})",
    )


def add_training(parser: ArgumentParser) -> Any:
    group = parser.add_argument_group("training (the first four follow from the text's size)")
    add = group.add_argument
    add("--epochs", type=int, metavar="N", help="passes over the text")
    add("--dropout", type=float, metavar="P", help="the share of units dropped")
    add("--weight-decay", type=float, metavar="X", help="AdamW's")
    add("--batch-words", type=int, metavar="N", help="words per step and process")
    add("--learning-rate", type=float, metavar="X", help="at its peak (default: the preset's)")
    add(
        "--patience",
        type=int,
        metavar="N",
        help="stop after N validations without a gain (default: 4)",
    )
    add(
        "--float32",
        dest="mixed_precision",
        action="store_false",
        default=None,
        help="no mixed precision",
    )
    add("--seed", type=int, metavar="N", help="(default: 1)")
    add_device(group)
    return group


def add_reading(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("reading the list").add_argument
    add(
        "--format",
        choices=FORMATS,
        type=str.lower,
        metavar="NAME",
        help=f"{', '.join(FORMATS)} (default: recognised)",
    )
    add("--per-sentence", type=int, metavar="N", help="lines per sentence, for lists without ids")
    add("--first-id", type=int, metavar="N", help="the id of the first sentence (default: 0)")
    add("--shards", **SWITCH, help="the file is several lists, whose ids each start again")
    add("--order", choices=ORDERS, help="what shows the decoder's choice (default: recognised)")
    add(
        "--costs",
        type=column_numbers,
        metavar="LIST",
        help="unlabelled columns, from 0, in which lower is better, or none (default: recognised)",
    )
    add("--tokenised", action=BooleanOptionalAction, help="whether it is (default: recognised)")
    add("--subwords", choices=SUBWORD_MARKERS, help="the pieces' marker (default: recognised)")
    add(
        "--trust-inputs",
        dest="trusted",
        **SWITCH,
        help="skip the checks that the list, the source and the references belong together",
    )
    add("--depth", type=int, metavar="N", help="use only each sentence's first N hypotheses")
    add("--source", metavar="FILE", help="the source sentences, one per line")
    add(
        "--columns",
        metavar="FILE",
        **MANY,
        help="your own scores: a line of numbers per hypothesis",
    )


def read_list(
    options: Namespace, usual: Reading | None = None, table: "Table | None" = None
) -> "Table":
    """The list, unless it is given as a table, with the files that go with it."""
    reading = settings(Reading(), options)
    return wikirescore.read_nbest(
        table or options.nbest,
        source=options.source,
        columns=options.columns,
        reading=reading,
        usual=usual,
    )


def add_scoring(parser: ArgumentParser, model_help: str | None = None) -> None:
    group = parser.add_argument_group("scoring")
    kinds = (
        "a folder from train-lm, train-ngram or nmt train, an ARPA or KenLM file, hf:NAME, "
        "inverse:FOLDER, py:FILE:FUNCTION, consensus or length"
    )
    group.add_argument("--model", metavar="M", **MANY, help=model_help or kinds)
    group.add_argument(
        "--skip-normaliser", **SWITCH, help="far quicker; needs train-lm --self-normalise"
    )
    group.add_argument(
        "--topic-per", choices=TOPIC_UNITS, help="what gets a topic vector (default: list)"
    )
    group.add_argument(
        "--prompt", metavar="TEXT", help="what an hf: model reads first, such as T5's task"
    )
    group.add_argument(
        "--bfloat16", **SWITCH, help="quicker, slightly rounded scores from hf: and nmt models"
    )
    group.add_argument(
        "--no-cache", dest="cache", action="store_false", help="neither read nor keep scores"
    )
    add_device(group)
    add_language(group, "the model's, or en")
    add_source_language(group, "the model's")


def add_references(parser: ArgumentParser, required: bool) -> None:
    add = parser.add_argument_group("references").add_argument
    add(
        "--ref",
        required=required,
        metavar="FILE",
        **MANY,
        help="one line per sentence; there may be several files",
    )
    add(
        "--tokenize",
        dest="tokeniser",
        choices=TOKENISERS,
        help="BLEU's tokeniser (default: none for tokenised text, else by --lang)",
    )
    add("--lowercase", **SWITCH, help="ignore case")
    add(
        "--unescape",
        action=BooleanOptionalAction,
        help="undo Moses's &apos; and @-@ on both sides (default: if only one has them)",
    )


def input_files(options: Namespace) -> list[str]:
    """Every file that a command on a list reads."""
    found = [*options.ref] if "ref" in options else []
    found += options.nbest if isinstance(options.nbest, list) else [options.nbest]
    models = [
        m[3:].rpartition(":")[0]
        if m.startswith("py:")
        else m.removeprefix("hf:").removeprefix("inverse:")
        for m in options.model
    ]
    return [
        *found,
        *models,
        *options.columns,
        *filter(None, [options.source, getattr(options, "weights", None)]),
    ]


def add_output(parser: ArgumentParser, default: str = "-") -> None:
    """--out and --overwrite, for a command that writes one file."""
    shown = "standard output" if default == "-" else default
    parser.add_argument("--out", default=default, metavar="FILE", help=f"(default: {shown})")
    add_overwrite(parser)


def add_overwrite(
    parser: ArgumentParser, effect: str = "replace a file that wikirescore did not write"
) -> None:
    parser.add_argument("--overwrite", action="store_true", help=effect)


def check_out(options: Namespace, kind: FileKind, other_inputs: Sequence[str] = ()) -> None:
    """Before the work, which a bad name would waste."""
    check_output_file(options.out, kind, [*input_files(options), *other_inputs], options.overwrite)
