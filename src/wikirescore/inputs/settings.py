"""The settings for scoring, and for running a decoder."""

from typing import Annotated

from lm.settings import TOPIC_UNITS
from rescoring.options import Option, Settings, language_option

Device = Annotated[
    str,
    Option(
        "cpu, cuda, cuda:N, or auto, which takes a GPU if the job repays starting it",
        metavar="DEVICE",
    ),
]


class Scoring(Settings, frozen=True, kw_only=True):
    """How models score a list. A scorer gets the settings that its constructor names."""

    device: Device = "auto"
    cache: Annotated[bool, Option("the cache of scores, for reading and writing")] = True
    language: Annotated[
        str | None,
        language_option("the translations' language", "a model's own, else told from the text"),
    ] = None
    source_language: Annotated[
        str | None, language_option("the source text's language", "the model's", "source-lang")
    ] = None
    skip_normaliser: Annotated[
        bool, Option("skip the softmax's normaliser: far quicker; needs train-lm --self-normalise")
    ] = False
    topic_per: Annotated[
        str | None,
        Option(
            "what gets a topic vector; the paper has one per hypothesis",
            choices=TOPIC_UNITS,
            noun="topic unit",
            default_help=TOPIC_UNITS[0],
        ),
    ] = None
    unrelated: Annotated[
        bool,
        Option("the sentences are no talk or document, so an index takes no context from them"),
    ] = False
    prompt: Annotated[
        str,
        Option(
            "what an hf: model reads first, such as T5's task; it may hold {source}", metavar="TEXT"
        ),
    ] = ""
    mbr_temperature: Annotated[
        float | None,
        Option(
            "weigh MBR's pseudo-references by the softmax of the decoder's totals over this",
            above=0,
            default_help="they count equally",
        ),
    ] = None
    bfloat16: Annotated[
        bool, Option("quicker, slightly rounded scores from hf: and translation models")
    ] = False


class Decoding(Settings, frozen=True, kw_only=True):
    """How `tune --decoder` runs the decoder."""

    work: Annotated[
        str, Option("the folder for each run's files, from which it resumes", metavar="DIR")
    ] = "mert-work"
    nbest_size: Annotated[int, Option("the hypotheses to ask for", at_least=2)] = 100
    max_runs: Annotated[int, Option("the most times to decode", at_least=2)] = 25
