"""The stored form of weights, weights.json."""

import json
from collections import Counter
from typing import Annotated, Any

import msgspec

from rescoring.errors import InputError, check_choice
from rescoring.nbest.table import RANK
from rescoring.settings import METRICS, Matching, Reading
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import FolderKind, Header

WEIGHTS = FolderKind("wikirescore weights file", 2, "wikirescore tune")


class ScorerRecord(msgspec.Struct, frozen=True):
    """Enough to load a scorer again and to see that it has not changed.

    Attributes:
        kind: The scorer's kind, such as "LSTM", with which its columns' names start.
        fingerprint: What changes whenever its scores would, if it has one.
        path: A model's file or folder.
        name: A built-in scorer's name. With neither this nor a path, only its user can supply it.
        settings: The settings that it was loaded with.
        identity: What tells a user's own scorers apart.
    """

    kind: str
    fingerprint: str | None
    path: str | None = None
    name: str | None = None
    settings: dict[str, Any] = {}
    identity: tuple[str, ...] = ()


class Pruning(msgspec.Struct, frozen=True):
    """How many hypotheses to `keep` for the costly scorers, and the `weights` that choose them."""

    keep: Annotated[int, msgspec.Meta(ge=1)]
    weights: dict[str, float]


class WeightsFile(Header):
    """The keys of weights.json.

    `weights` and `sparse_weights` together are `Weights.values`. The other fields are as in
    `Weights`, except that the models' paths are relative to the file.
    """

    weights: dict[str, float]
    sparse_weights: dict[str, float] = {}
    scorers: dict[str, ScorerRecord] = {}
    reading: Reading = Reading()
    matching: Matching = Matching()
    metric: str = "bleu"
    pruning: Pruning | None = None


def decode_weights_file(data: bytes, path: AnyPath) -> WeightsFile:
    """Return the checked contents of `data`, the bytes of the weights.json at `path`."""
    _check_json(data, path)
    stored = WEIGHTS.decode(data, WeightsFile, path)
    check_choice(f"metric in {path}:", stored.metric, METRICS)
    repeated = stored.weights.keys() & stored.sparse_weights.keys()
    if repeated:
        raise InputError(f"{path}: {min(repeated)} is given twice; keep one")
    if stored.reading.order is None and stored.weights.get(RANK):
        # Weights that do not say were tuned on the order of the file.
        stored.reading = msgspec.structs.replace(stored.reading, order="file")
    return stored


def _check_json(data: bytes, path: AnyPath) -> None:
    """People edit this file: give the line of a slip, and let no repeated name hide another."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> None:
        for name, count in Counter(name for name, _ in pairs).items():
            if count > 1:
                raise InputError(f"{path}: {name} is given {count} times; keep one")

    try:
        json.loads(data, object_pairs_hook=refuse_repeats, parse_int=float)
    except json.JSONDecodeError as error:
        raise InputError.at(path, error.lineno, f"not valid JSON ({error.msg}); mend it") from error
    except RecursionError as error:
        raise WEIGHTS.damaged(path, "nested too deeply") from error
