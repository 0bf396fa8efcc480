"""What can be chosen about scoring."""

import msgspec


class Scoring(msgspec.Struct, frozen=True, kw_only=True):
    device: str = "auto"
    cache: bool = True
    language: str | None = None  # of the translations, for models that do not store theirs
    source_language: str | None = None  # of the source text, likewise
    skip_normaliser: bool = False  # for self-normalised LSTMs
    topic_per: str | None = None  # "list", which is the default; or "hypothesis", as in the paper
    prompt: str = ""  # what a Hugging Face model reads first
    bfloat16: bool = False  # rounds the products of Hugging Face and translation models
