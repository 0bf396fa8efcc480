"""Loading an n-gram model into KenLM, also from files that KenLM itself would refuse."""

import codecs
import math
import mmap
import os
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rescoring.errors import InputError, install_command
from rescoring.storage.files import AnyPath, open_input

BINARY_MAGIC = b"mmap lm "
COUNT_LINE = re.compile(rb"^\s*ngram\s+(\d+)\s*=\s*(\d+)", re.MULTILINE)
SECTION_LINE = re.compile(rb"\\(\d+)-grams:")
MAX_SAMPLED_WORDS = 50_000


def check_header(path: AnyPath) -> None:
    """Refuse a file that is no n-gram model, without reading it all."""
    with open_input(path) as file:
        start = file.read(1 << 16)
    if start.startswith(BINARY_MAGIC):
        return
    orders = [int(order) for order, _ in COUNT_LINE.findall(start)]
    if b"\\data\\" not in start or not orders:
        raise InputError(
            f"{path}: not an ARPA or KenLM binary file; if it is text, train a model on it with "
            "wikirescore train-ngram"
        )
    if max(orders) == 1:
        raise InputError(f"{path}: holds only unigrams; KenLM needs an order of 2 or more")


def load_model(kenlm: Any, path: AnyPath) -> Any:
    """KenLM is strict about spacing and knows few compressions, so it may get a tidied copy."""
    try:
        return _load(kenlm, path, path)
    except (OSError, UnicodeDecodeError):
        if _is_binary(path):
            raise InputError(
                f"{path}: damaged, or from another version of KenLM; run build_binary again"
            ) from None
    with TemporaryDirectory() as folder:
        copy = Path(folder, "model.arpa")
        with copy.open("wb") as file:
            file.writelines(_tidy_lines(path))
        try:
            return _load(kenlm, copy, path)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}: KenLM cannot read it, most often because an n-gram's context or word is "
                "not listed before it; write it again with lmplz or wikirescore train-ngram"
            ) from error


def word_probabilities(model: Any, path: AnyPath) -> dict[str, float]:
    """Of the model's words, in proportion. In a large vocabulary, some stand for the rest."""
    words = list(_binary_words(path) if _is_binary(path) else _arpa_words(path))
    step = -(-len(words) // MAX_SAMPLED_WORDS) or 1
    shares = dict.fromkeys((word.decode(errors="replace") for word in words[::step]), step)
    telling = (".", ",", "n't", "n&apos;t", "'t", "&apos;t", "@-@")
    shares |= {word: 1 for word in telling if word in model}
    return {
        word: share * 10 ** model.score(word, bos=False, eos=False)
        for word, share in shares.items()
        if word and word not in ("<s>", "</s>", "<unk>")
    }


def _load(kenlm: Any, file: AnyPath, path: AnyPath) -> Any:
    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    try:
        return kenlm.Model(os.fspath(file), config)
    except OSError as error:
        if order := re.search(r"This model has order (\d+)", str(error)):
            raise InputError(
                f"{path}: kenlm was built for orders below {order[1]}; run pip uninstall kenlm, "
                f"export MAX_ORDER={order[1]} PIP_NO_CACHE_DIR=1, and {install_command('kenlm')}"
            ) from error
        raise


def _is_binary(path: AnyPath) -> bool:
    with open(path, "rb") as file:
        return file.read(len(BINARY_MAGIC)) == BINARY_MAGIC


def _binary_words(path: AnyPath) -> list[bytes]:
    """They end the file, after <unk>, unless it was built without them."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"<unk>\0")
        return data[start:].split(b"\0") if start >= 0 else []


def _arpa_words(path: AnyPath) -> Iterator[bytes]:
    with open_input(path) as file:
        is_in_unigrams = False
        for line in file:
            fields = line.split()
            if fields and fields[0][:1] == b"\\":
                if is_in_unigrams:
                    return
                is_in_unigrams = fields[0] == b"\\1-grams:"
            elif is_in_unigrams and len(fields) > 1:
                yield fields[1]


def _tidy_lines(path: AnyPath) -> Iterator[bytes]:
    """The file as KenLM wants it. Names the first line that cannot be mended."""
    declared: dict[int, int] = {}
    found: Counter[int] = Counter()
    order = None  # 0 in the header
    number = 0
    with open_input(path) as file:
        first = [line.removeprefix(codecs.BOM_UTF8) for line in islice(file, 1)]
        for number, line in enumerate(map(bytes.strip, chain(first, file)), 1):
            section = SECTION_LINE.fullmatch(line)
            if order is None:
                if line == b"\\data\\":
                    order = 0
                    yield line + b"\n"
            elif section or line == b"\\end\\":
                if found[order] != (wanted := declared.get(order, 0)):
                    problem = f"{found[order]:,} of {wanted:,} {order}-grams; write the model again"
                    raise InputError.at(path, number, problem)
                yield b"\n" + line + b"\n"
                if not section:
                    return
                order = int(section[1])
            elif order == 0 and (count := COUNT_LINE.match(line)):
                declared[int(count[1])] = int(count[2])
                yield b"ngram %b=%b\n" % count.groups()
            elif order and line:
                found[order] += 1
                yield _tidy_entry(line.split(), order, order + 1 in declared, path, number)
    raise InputError.at(path, number, "cut off before \\end\\; copy the model again")


def _tidy_entry(
    fields: list[bytes], order: int, backs_off: bool, path: AnyPath, line: int
) -> bytes:
    probability, backoff = fields[0], fields[order + 1 :]
    try:
        is_sound = len(fields) > order and len(backoff) <= 1 and float(probability) <= 0
        is_sound = is_sound and all(math.isfinite(float(value)) for value in backoff)
    except ValueError:
        is_sound = False
    if not is_sound:
        problem = (
            f"expected a log-probability, {order} word(s) and perhaps a back-off; mend the line"
        )
        raise InputError.at(path, line, problem)
    words = b" ".join(fields[1 : order + 1])
    return b"\t".join([probability, words, *(backoff if backs_off else [])]) + b"\n"
