"""Loading an n-gram model into KenLM, also from files that KenLM itself would refuse."""

import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lm.ngram.arpa_repair import COUNT_LINE, repair_arpa
from rescoring.errors import InputError, install_command
from rescoring.storage.files import AnyPath, open_input

BINARY_MAGIC = b"mmap lm "
HEADER_BYTES = 1 << 16
MAX_SAMPLED_WORDS = 50_000
# These show how a text was tokenised, so no sample may miss them.
TOKENISATION_MARKERS = (".", ",", "n't", "n&apos;t", "'t", "&apos;t", "@-@")


def check_header(path: AnyPath) -> None:
    """Raise an InputError if the start of the file shows that KenLM cannot use it as a model."""
    with open_input(path) as file:
        header = file.read(HEADER_BYTES)
    if header.startswith(BINARY_MAGIC):
        return
    orders = [int(order) for order, _ in COUNT_LINE.findall(header)]
    if b"\\data\\" not in header or not orders:
        raise InputError(
            f"{path}: not an ARPA or KenLM binary file; if it is text, train a model on it with "
            "wikirescore train-ngram"
        )
    if max(orders) == 1:
        raise InputError(f"{path}: holds only unigrams; KenLM needs an order of 2 or more")


def load_model(kenlm: Any, path: AnyPath) -> Any:
    """Load the ARPA or binary file at `path` with the module `kenlm`, and return its Model.

    KenLM is strict about spacing and knows few compressions, so it may be given a repaired copy.
    """
    try:
        return _open_with_kenlm(kenlm, path, shown_path=path)
    except (OSError, UnicodeDecodeError):
        if _is_binary(path):
            raise InputError(
                f"{path}: damaged, or from another version of KenLM; run build_binary again"
            ) from None
    with TemporaryDirectory() as folder:
        repaired = Path(folder, "model.arpa")
        with repaired.open("wb") as file:
            file.writelines(repair_arpa(path))
        try:
            return _open_with_kenlm(kenlm, repaired, shown_path=path)
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(
                f"{path}: KenLM cannot read it, most often because an n-gram's context or word is "
                "not listed before it; write it again with lmplz or wikirescore train-ngram"
            ) from error


def sample_unigram_probs(model: Any, path: AnyPath) -> dict[str, float]:
    """Return the unigram probabilities of the KenLM `model`, whose words are read from `path`.

    A large vocabulary is sampled, and each sampled word is weighted to stand for those skipped.
    """
    words = _binary_vocabulary(path) if _is_binary(path) else list(_arpa_vocabulary(path))
    stride = max(1, -(-len(words) // MAX_SAMPLED_WORDS))  # rounded up
    weights = {word.decode(errors="replace"): stride for word in words[::stride]}
    for marker in TOKENISATION_MARKERS:
        if marker in model:
            weights[marker] = 1

    probs = {}
    for word, weight in weights.items():
        if word and word not in ("<s>", "</s>", "<unk>"):
            probs[word] = weight * 10 ** model.score(word, bos=False, eos=False)
    return probs


def _open_with_kenlm(kenlm: Any, path: AnyPath, shown_path: AnyPath) -> Any:
    config = kenlm.Config()
    config.show_progress = False
    config.arpa_complain = kenlm.ARPALoadComplain.NONE
    try:
        return kenlm.Model(os.fspath(path), config)
    except OSError as error:
        match = re.search(r"This model has order (\d+)", str(error))
        if not match:
            raise
        order = match[1]
        raise InputError(
            f"{shown_path}: kenlm was built for orders below {order}; run pip uninstall kenlm, "
            f"export MAX_ORDER={order} PIP_NO_CACHE_DIR=1, and {install_command('kenlm')}"
        ) from error


def _is_binary(path: AnyPath) -> bool:
    with open(path, "rb") as file:
        return file.read(len(BINARY_MAGIC)) == BINARY_MAGIC


def _binary_vocabulary(path: AnyPath) -> list[bytes]:
    """Return the words that end a binary file, from <unk> on. It may be built without them."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = data.rfind(b"<unk>\0")
        if start < 0:
            return []
        return data[start:].split(b"\0")


def _arpa_vocabulary(path: AnyPath) -> Iterator[bytes]:
    """Yield the words of an ARPA file's unigram section."""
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
