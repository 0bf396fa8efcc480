"""Building an index, and training language models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from lm.settings import Architecture, Factoring
from rescoring.neural.settings import Training
from rescoring.storage.files import AnyPath, open_input
from wiki.index import Index
from wiki.settings import DEFAULT_SPACES, Labelling
from wikirescore.inputs.lists import Paths, as_list

if TYPE_CHECKING:
    from lm.model import ModelSettings


def build_index(
    path: AnyPath,
    dumps: Paths = (),
    *,
    sql: Paths = (),
    topics: Sequence[str] | None = None,
    labelling: Labelling | None = None,
    language: str | None = None,
    overwrite: bool = False,
) -> Index:
    """Build an index, or add what is missing. Without dumps, only named topics are added.

    An index of other dumps is kept beside the new one. With `overwrite` it is not, and an index of
    the same dumps loses the SQL tables, labelling and topics that this call does not name.
    """
    from wiki import build

    dump_paths, tables = ([Path(p) for p in as_list(paths)] for paths in (dumps, sql))  # type: ignore[arg-type]
    if topics is None:
        topics = DEFAULT_SPACES if dump_paths else ()
    spaces = [topics] if isinstance(topics, str) else topics
    return build.build_index(Path(path), dump_paths, tables, spaces, labelling, language, overwrite)


def train_lm(
    text: AnyPath,
    out: AnyPath,
    *,
    wiki: AnyPath | None = None,
    factors: Sequence[str] | None = None,
    architecture: Architecture | None = None,
    factoring: Factoring | None = None,
    training: Training | None = None,
    device: str = "auto",
    overwrite: bool = False,
) -> "ModelSettings":
    """Train the LSTM on a text file, or on an index's articles.

    `factors` sets the architecture's inputs and outputs. With neither given, they are the word
    and, if there is an index, its category. An earlier model in `out` is kept beside the new one,
    unless `overwrite` is set.
    """
    index = _index_for(text, wiki)
    if factors is None and architecture is None:
        factors = default_factors(text, wiki)
    architecture = architecture or Architecture()
    if factors is not None:
        architecture = msgspec.structs.replace(
            architecture, inputs=tuple(factors), outputs=tuple(factors)
        )
    from lm.training.train import train

    return train(
        text,
        Path(out),
        architecture,
        factoring or Factoring(),
        training or Training(),
        index,
        device,
        overwrite,
    )


def default_factors(text: AnyPath, wiki: AnyPath | None) -> tuple[str, ...]:
    return ("word", "category") if wiki or Path(text).is_dir() else ("word",)


def train_ngram(
    text: AnyPath,
    out: AnyPath,
    *,
    order: int = 5,
    factor: str = "word",
    wiki: AnyPath | None = None,
    factoring: Factoring | None = None,
    overwrite: bool = False,
) -> list[int]:
    """Train a modified Kneser-Ney model, and return its number of n-grams of each order."""
    index = _index_for(text, wiki)
    from lm.ngram.train import train_ngrams

    return train_ngrams(text, Path(out), order, factor, factoring or Factoring(), index, overwrite)


def _index_for(text: AnyPath, wiki: AnyPath | None) -> Index | None:
    """Also refuses a missing text, before the slow imports."""
    if Path(text).is_dir():
        Index(text)
        return Index(wiki or text)
    if str(text) != "-" and not Path(text).is_fifo():
        with open_input(text):
            pass
    return None if wiki is None else Index(wiki)
