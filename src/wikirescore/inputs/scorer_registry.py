"""The kinds of scorer that a user can name, and how each is recognised."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.storage.folders import kind_of

OWN_CODE = "py:"


class ScorerType(NamedTuple):
    """A kind of scorer. With no prefix, folder kind or fallback, its key is its whole name.

    Attributes:
        help: A phrase for --help.
        location: Its class as module:name, which is imported only when it is used. The class
            takes the model's name or path, if there is one, and any fields of `Scoring`.
        prefix: What a model's name starts with.
        folder_kind: The kind in the manifest of a model's folder.
        fallback: A test of a model's path, which is tried only if no other kind fits.
    """

    help: str
    location: str
    prefix: str = ""
    folder_kind: str = ""
    fallback: Callable[[Path], bool] | None = None

    @property
    def is_built_in(self) -> bool:
        """Whether it needs no model."""
        return not (self.prefix or self.folder_kind or self.fallback)


# Each key shows how --model names that kind.
SCORER_TYPES = {
    "INDEX": ScorerType(
        "from build-wikicat", "wiki.ngrams.scorer:IndexScorer", folder_kind="wikirescore index"
    ),
    "LSTM_FOLDER": ScorerType(
        "from train-lm", "lm.scoring.scorer:LstmScorer", fallback=Path.is_dir
    ),
    "NGRAM_FILE": ScorerType(
        "in ARPA's or KenLM's format", "lm.ngram.scorer:KenlmScorer", fallback=Path.is_file
    ),
    "NGRAM_FOLDER": ScorerType(
        "from train-ngram --factor",
        "lm.ngram.scorer:FactorKenlmScorer",
        folder_kind="wikirescore n-gram model",
    ),
    "NMT_FOLDER": ScorerType(
        "from nmt train",
        "kgnmt.decoding.scorer:NmtScorer",
        folder_kind="wikirescore translation model",
    ),
    "inverse:hf:NAME": ScorerType(
        "a Hugging Face model for the other direction",
        "lm.hf.scorer:InverseHuggingFaceScorer",
        prefix="inverse:hf:",
    ),
    "inverse:NMT_FOLDER": ScorerType(
        "a system for the other direction", "kgnmt.decoding.scorer:InverseScorer", prefix="inverse:"
    ),
    "hf:NAME": ScorerType("a Hugging Face model", "lm.hf.scorer:HuggingFaceScorer", prefix="hf:"),
    "mlm:NAME": ScorerType("a masked language model", "lm.hf.masked:MaskedScorer", prefix="mlm:"),
    "embed:NAME": ScorerType(
        "sentence embeddings", "lm.hf.embeddings:EmbeddingScorer", prefix="embed:"
    ),
    "qe:NAME": ScorerType("a quality estimator", "lm.hf.quality:QualityScorer", prefix="qe:"),
    "py:FILE:FUNCTION": ScorerType("your own code", location="", prefix=OWN_CODE),
    "mbr:chrf": ScorerType("exact MBR with chrF", "rescoring.scorers.mbr:MbrChrf"),
    "mbr:bleu": ScorerType("with BLEU", "rescoring.scorers.mbr:MbrBleu"),
    "mbr:wer": ScorerType("with WER", "rescoring.scorers.mbr:MbrWer"),
    "mbr:ter": ScorerType("with TER", "rescoring.scorers.mbr:MbrTer"),
    "mbr:embed:NAME": ScorerType(
        "with embeddings' cosine", "lm.hf.embeddings:EmbeddingMbr", prefix="mbr:embed:"
    ),
    "consensus": ScorerType("linear-time MBR", "rescoring.scorers.consensus:Consensus"),
    "surface": ScorerType("punctuation and copied words", "rescoring.scorers.surface:Surface"),
    "length": ScorerType("length features", "rescoring.scorers.simple:Length"),
}


def scorer_type_of(name: str) -> ScorerType:
    """The kind of scorer that a --model argument names. Raises InputError if there is none."""
    for key, scorer_type in SCORER_TYPES.items():
        if scorer_type.is_built_in and key == (name.lower() if ":" in key else name):
            return scorer_type
        if scorer_type.prefix and name.startswith(scorer_type.prefix):
            return scorer_type
    folder_kind = kind_of(name)
    for scorer_type in SCORER_TYPES.values():
        if folder_kind and folder_kind == scorer_type.folder_kind:
            return scorer_type
    for scorer_type in SCORER_TYPES.values():
        if scorer_type.fallback and scorer_type.fallback(Path(name)):
            return scorer_type
    raise InputError(f"{name}: no such model; give one of {', '.join(SCORER_TYPES)}")


def needs_no_model(name: str) -> bool:
    """Whether this names a built-in scorer, such as `consensus`."""
    return name in SCORER_TYPES and SCORER_TYPES[name].is_built_in


def split_prefix(name: str) -> tuple[str, str]:
    """A --model argument's prefix, such as `inverse:`, and the rest. The prefix may be empty."""
    for scorer_type in SCORER_TYPES.values():
        if scorer_type.prefix and name.startswith(scorer_type.prefix):
            return scorer_type.prefix, name.removeprefix(scorer_type.prefix)
    return "", name


def model_paths(names: Iterable[str]) -> list[str]:
    """The file or folder that each --model argument would read."""
    paths = []
    for name in names:
        prefix, rest = split_prefix(name)
        paths.append(rest.rpartition(":")[0] if prefix == OWN_CODE else rest)
    return paths
