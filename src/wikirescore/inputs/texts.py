"""Text that has a line for each sentence, from files or from a program's lists."""

import os
import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from rescoring.checks.references import UTTERANCE_ID
from rescoring.errors import InputError
from rescoring.nbest.table import SentenceId
from rescoring.runtime.progress import log
from rescoring.storage.files import AnyPath, read_lines

# One file or several; or the lines themselves; or a list of lines for each sentence or each set.
Texts = AnyPath | Sequence[AnyPath] | Sequence[Sequence[str]]

PATH_LIKE = re.compile(r"\S*[./][A-Za-z]\w*|-", re.ASCII)
TRAILING_ID = re.compile(r"(.*?)\s*\((\S+)\)")  # as in sclite's trn format


class Lines(NamedTuple):
    """The `lines` of one text, and its `origin`: its file, or what messages call it."""

    origin: AnyPath
    lines: list[str]


def are_paths(items: Sequence[Any]) -> bool:
    """Whether these strings name files: half of them exist, or all look like files' names."""
    if any(isinstance(item, os.PathLike) for item in items):
        return True
    if not all(isinstance(item, str) for item in items):
        return False
    if len(items) == 1 and not re.search(r"\s|[^\x00-\x7f]", items[0]):  # a mistyped name
        return True
    existing = sum(os.path.exists(item) and not os.path.isdir(item) for item in items[:100])
    return 2 * existing >= len(items[:100]) or all(map(PATH_LIKE.fullmatch, items))


def load_texts(texts: Any, name: str, sentence_count: int | None = None) -> list[Lines]:
    """Return the lines of each text in `texts`. Those that are no file are called `name`.

    Lists within a list are each one sentence's, if there are `sentence_count` of them. Otherwise
    each is a whole text, as sacrebleu takes its references.
    """
    if isinstance(texts, str | os.PathLike):
        return [Lines(texts, read_lines(texts))]
    items = [item.tolist() if hasattr(item, "tolist") else item for item in _items(texts, name)]
    if are_paths(items):
        return [Lines(path, read_lines(path)) for path in items]
    if not any(isinstance(item, list | tuple) for item in items):
        return [text_in_memory(items, name)]
    lists = [item if isinstance(item, list | tuple) else [item] for item in items]
    if len(lists) == sentence_count:
        lists = list(zip_longest(*lists, fillvalue=""))
    return [text_in_memory(lines, name) for lines in lists]


def load_text(text: Any, name: str) -> Lines:
    """Like `load_texts`, where there is only one, so that a list is always its lines."""
    if isinstance(text, str | os.PathLike):
        return Lines(text, read_lines(text))
    return text_in_memory(_items(text, name), name)


def text_in_memory(lines: Sequence[Any], name: str) -> Lines:
    """Return a program's strings as the lines of a file would be read."""
    for number, line in enumerate(lines, 1):
        if not isinstance(line, str):
            raise InputError(f"{name}: item {number} is {repr(line)[:40]}, which is not text")
    return Lines(name, [line.encode(errors="replace").decode().strip() for line in lines])


def _items(texts: Any, name: str) -> list[Any]:
    if isinstance(texts, dict | bytes) or not hasattr(texts, "__iter__"):
        raise InputError(f"{name} must be a path or a list, not {type(texts).__name__}")
    return texts.to_pylist() if hasattr(texts, "to_pylist") else list(texts)


def split_ids(lines: Sequence[str], wanted: Sequence[str]) -> list[tuple[str, str]] | None:
    """Return each non-blank line's id and text, if most lines or most `wanted` ids are such."""
    lines = [line for line in lines if line]
    known = set(wanted)
    for split in (_leading_id, _trailing_id):
        pairs = list(map(split, lines))
        found = known.intersection(key for key, _ in pairs)
        if 2 * len(found) > min(len(known), len(lines)):
            return pairs
    return None


def _leading_id(line: str) -> tuple[str, str]:
    key, *text = line.split(maxsplit=1)
    return key, "".join(text)


def _trailing_id(line: str) -> tuple[str, str]:
    match = TRAILING_ID.fullmatch(line) if line.endswith(")") else None
    return (match[2], match[1]) if match else ("", line)


def joined_by_id(text: Lines, ids: Sequence[SentenceId] | None, owner: object) -> Lines:
    """Return a text like Kaldi's `utt7 the red boat` in the order of `owner`'s `ids`.

    A text whose lines do not carry those ids is returned as it is.
    """
    # Small numbers start too many ordinary lines to be taken for keys.
    wanted = [str(name) for name in ids] if ids and ids[0] not in (0, 1) else []
    pairs = split_ids(text.lines, wanted) if wanted else None
    if pairs is None:
        return text
    by_id: dict[str, str] = {}
    for key, line in pairs:
        if by_id.setdefault(key, line) != line:
            raise InputError(f"{text.origin}: has two lines for {key[:60]!r}; keep one")
    for key in wanted:
        if key not in by_id:
            raise InputError(f"{text.origin}: has no line for {key[:60]} of {owner}; add it")
    if surplus := by_id.keys() - set(wanted):
        log.warning(
            f"{text.origin}: {len(surplus)} of its ids, such as {min(surplus)[:60]}, are not in "
            f"{owner}, and so are not scored"
        )
    return Lines(text.origin, [by_id[key] for key in wanted])


def keyed_ids(lines: Sequence[str]) -> list[str] | None:
    """Return the utterance ids that start the lines, or None unless all have one of their own."""
    if not UTTERANCE_ID.fullmatch(_leading_id(next(filter(None, lines), "-"))[0]):
        return None
    keys = [line.split(maxsplit=1)[0] for line in lines if line]
    is_keyed = len(set(keys)) == len(keys) > 1 and all(map(UTTERANCE_ID.fullmatch, keys))
    return keys if is_keyed else None


def shared_ids(lines: Sequence[str], references: Sequence[str]) -> list[str] | None:
    """Return the utterance ids that start the `lines`, if the references carry them too."""
    keys = [line.split(maxsplit=1)[0] for line in lines if line]
    has_digits = all(any(map(str.isdigit, key)) for key in keys)
    if len(set(keys)) < len(keys) or not (keyed_ids(lines) or has_digits and len(keys) >= 10):
        return None
    return keys if split_ids(references, keys) else None
