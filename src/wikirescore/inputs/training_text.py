"""The text that a language model learns from, and the index that labels it."""

from pathlib import Path

from lm.settings import PRETRAINING_WORDS
from rescoring.storage.files import AnyPath, open_input
from wiki.index import Index

# A smaller encyclopedia has too little text to learn from, and is used for its categories.
MIN_PRETRAINING_CHARACTERS = 5_000_000


def default_pretraining(text: AnyPath, wiki: AnyPath | None) -> int:
    """How many words of the index's articles a model of this text first learns from."""
    if wiki is None or Path(text).is_dir():
        return 0
    from wiki.articles import Pages

    characters = Pages(Index(wiki).path / "pages").character_count()
    return PRETRAINING_WORDS if characters >= MIN_PRETRAINING_CHARACTERS else 0


def default_factors(text: AnyPath, wiki: AnyPath | None) -> tuple[str, ...]:
    """The word, and its category if `wiki` is given or the text is itself an index."""
    return ("word", "category") if wiki or Path(text).is_dir() else ("word",)


def index_for_text(text: AnyPath, wiki: AnyPath | None) -> Index | None:
    """The index that labels the text, if any. A missing text is refused before any slow import."""
    if Path(text).is_dir():
        articles = Index(text)
        return Index(wiki) if wiki else articles
    if str(text) != "-" and not Path(text).is_fifo():
        with open_input(text):
            pass
    return None if wiki is None else Index(wiki)
