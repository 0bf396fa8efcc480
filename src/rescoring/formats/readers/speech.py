"""Kaldi's and ESPnet's n-best lists, whose lines start with an utterance's id."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from rescoring.arrays import Bytes, Floats, Ints
from rescoring.errors import InputError
from rescoring.formats.candidates import Candidates
from rescoring.formats.keyed import KeyedLines, join_files
from rescoring.formats.registry import ESPNET_TEXTS, KALDI_TEXTS
from rescoring.kernels.jit import kernel
from rescoring.kernels.spans import MINUS, ZERO, as_array, decoded, intern
from rescoring.nbest.table import SentenceId
from rescoring.runtime.threads import parallel_map
from rescoring.settings import Reading
from rescoring.storage.files import COMPRESSION_BY_SUFFIX, read_utf8

KALDI_COSTS = re.compile(r"(?:(?:ac|am|lm|graph)_cost|acwt|lmwt)(?:\.[\w.-]+)?")
TENSOR_DETAILS = re.compile(rb", \w+=[^\n]*")  # as in tensor(-4.06, device='cuda:0')
MAX_RANK = 10**9


def read_kaldi(path: str, data: bytes, given: Reading, fallback: Reading) -> Candidates:
    """Read lines like `utt7-1 the red boat`, and the cost files beside them.

    `path` is that file, whose bytes are `data`, or a folder that has such files at any depth.
    """
    if Path(path).is_dir():
        text_paths = _natural_order(file for name in KALDI_TEXTS for file in Path(path).glob(name))
        texts = [KeyedLines.parse(str(file), read_utf8(file)) for file in text_paths]
    else:
        texts = [KeyedLines.parse(path, data)]
    if not texts:
        raise InputError(f"{path}: has no file named text or words_text; name the list itself")
    cost_paths = [_cost_files(Path(text.path)) for text in texts]
    for text, paths in zip(texts, cost_paths, strict=True):
        if paths.keys() != cost_paths[0].keys():
            raise InputError(f"{text.path}: has other cost files beside it than {texts[0].path}")
    columns = {}
    for name in cost_paths[0]:
        files = [KeyedLines.parse(str(paths[name]), read_utf8(paths[name])) for paths in cost_paths]
        costs = [file.numbers_for(text) for file, text in zip(files, texts, strict=True)]
        columns[name] = 0.0 - np.concatenate(costs)
    utterances, ranks = zip(*map(_split_ranks, texts), strict=True)
    candidates = _candidates(path, utterances, np.concatenate(ranks))
    inputs = (*candidates.input_paths, *(str(p) for paths in cost_paths for p in paths.values()))
    return replace(candidates, columns=columns, input_paths=inputs)


def _cost_files(text_path: Path) -> dict[str, Path]:
    """Return by feature name the files like ac_cost beside `text`, or dev.ac_cost by dev.text."""
    match = re.fullmatch(r"(.*?)(?:words_text|text)", _without_compression(text_path))
    if not (match and text_path.is_file()):
        return {}
    files = {}
    for file in sorted(text_path.parent.iterdir()):
        name = _without_compression(file)
        if name.startswith(match[1]) and KALDI_COSTS.fullmatch(name.removeprefix(match[1])):
            files[name.removeprefix(match[1])] = file
    return files


def _without_compression(path: Path) -> str:
    return path.stem if path.suffix in COMPRESSION_BY_SUFFIX else path.name


def _split_ranks(text: KeyedLines) -> tuple[KeyedLines, Ints]:
    """Return the lines with only their utterances' ids as keys, and the rank that ended each."""
    id_ends, ranks = _parse_ranks(as_array(text.data), *text.keys)
    if (ranks < 0).any():
        row = int(ranks.argmin())
        raise text.error(row, f"the key {text.key(row)!r} is not like utt7-1; mend the line")
    return text._replace(keys=np.array([text.keys[0], id_ends])), ranks


@kernel
def _parse_ranks(data: Bytes, starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Return where each key's last hyphen is, and the number after it or else -1."""
    hyphens = np.empty(len(starts), np.int64)
    ranks = np.empty(len(starts), np.int64)
    for key in range(len(starts)):
        position = ends[key] - 1
        rank = np.int64(0)
        place = 1
        while position > starts[key] and ZERO <= data[position] <= ZERO + 9 and place < MAX_RANK:
            rank += place * (np.int64(data[position]) - ZERO)
            place *= 10
            position -= 1
        hyphens[key] = position
        ranks[key] = rank if place > 1 and data[position] == MINUS else -1
    return hyphens, ranks


def read_espnet(path: str, data: bytes, given: Reading, fallback: Reading) -> Candidates:
    """Read the `text` and `score` files of all the Kbest_recog folders under the folder `path`."""
    text_paths = _natural_order(Path(path).glob(ESPNET_TEXTS))
    if not text_paths:
        raise InputError(f"{path}: has no 1best_recog/text in it; name ESPnet's decoding folder")

    def read_rank(text_path: Path) -> tuple[KeyedLines, Ints, Floats]:
        text = KeyedLines.parse(str(text_path), read_utf8(text_path))
        rank = int(re.sub(r"\D", "", text_path.parent.name)[:9])
        score_path = text_path.with_name("score")
        scores = TENSOR_DETAILS.sub(b"", read_utf8(score_path))
        scores = scores.replace(b"tensor(", b"").replace(b")\n", b"\n").replace(b")\r", b"\r")
        score_lines = KeyedLines.parse(str(score_path), scores.rstrip().removesuffix(b")"))
        return text, np.full(len(text.line_numbers), rank), score_lines.numbers_for(text)

    texts, ranks, scores = zip(*parallel_map(read_rank, text_paths), strict=True)
    candidates = _candidates(path, texts, np.concatenate(ranks))
    return replace(candidates, scores=np.concatenate(scores))


def _natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort so that output.2 comes before output.10."""

    def key(path: Path) -> str:
        return re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path))

    return sorted(paths, key=key)


def _candidates(path: str, texts: Sequence[KeyedLines], ranks: Ints) -> Candidates:
    """Utterances are in the order in which they first come."""
    if not len(ranks):
        raise InputError(f"{path}: has no hypotheses; check the decoder's output")
    data, keys, spans = join_files(texts)
    sentences, first_rows = intern(as_array(data), *keys)
    ids: list[SentenceId] = list(decoded(data, *keys[:, first_rows]))
    places = np.sort(sentences.astype(np.int64) * MAX_RANK + ranks, kind="stable")
    repeated = places[1:][places[1:] == places[:-1]]
    if len(repeated):
        sentence, rank = divmod(int(repeated[0]), MAX_RANK)
        raise InputError(
            f"{path}: has hypothesis {rank} of {ids[sentence]} twice; give one decoding's output"
        )
    first_ranks = places[np.searchsorted(places, np.arange(len(ids)) * MAX_RANK)] % MAX_RANK
    if first_ranks.max() > max(1, first_ranks.min()):
        name = ids[first_ranks.argmax()]
        raise InputError(f"{path}: lacks the first hypothesis of {name}; decode that part again")
    line_numbers = np.concatenate([text.line_numbers for text in texts])
    return Candidates(
        path,
        data,
        spans,
        line_numbers,
        sentences,
        len(ids),
        ranks=ranks,
        ids=ids,
        input_paths=tuple(text.path for text in texts),
    )
