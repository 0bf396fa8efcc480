"""From what a user names as a model to a scorer, and from scorers to columns."""

import inspect
import os
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

import msgspec

from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.options import fields_of
from rescoring.runtime.cluster import is_connected
from rescoring.runtime.devices import check_device, wants_gpu
from rescoring.runtime.progress import log
from rescoring.scorers.cache import ScoreCache
from rescoring.scorers.protocol import Scorer, add_scores, name_scorers
from rescoring.scorers.simple import FunctionScorer, ScoringFunction
from rescoring.storage.files import AnyPath
from rescoring.weights.weights import ScorerRecord
from wikirescore.inputs.arguments import as_list
from wikirescore.inputs.own_code import identity_of, load_function
from wikirescore.inputs.scorer_registry import OWN_CODE, scorer_type_of, split_prefix
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.sharding import score_in_shards

Model = AnyPath | Scorer | ScoringFunction
Models = Model | Sequence[Model]


class LoadedScorer(NamedTuple):
    """A scorer, and the record of it that weights store."""

    scorer: Scorer
    record: ScorerRecord


def load_scorers(models: Models, scoring: Scoring, table: Table | None) -> dict[str, LoadedScorer]:
    """Load each model, under a name such as LSTM0 that none of the table's columns has."""
    model_list: list[Model] = as_list(models)
    loaded = [load_scorer(model, scoring) for model in model_list]
    own_code = [
        (record.kind, record.identity)
        for _, record in loaded
        if record.identity and not record.fingerprint
    ]
    if len(set(own_code)) < len(own_code):
        log.warning(
            "two of your own scorers cannot be told apart, so always give them in this order"
        )
    names = name_scorers([scorer for scorer, _ in loaded], table.names if table else ())
    return dict(zip(names, loaded, strict=True))


def records_of(loaded: Mapping[str, LoadedScorer]) -> dict[str, ScorerRecord]:
    """What weights store of these scorers, by the same names."""
    return {name: record for name, (_, record) in loaded.items()}


def names_of(name: str, record: ScorerRecord) -> list[str]:
    """What a user may call a scorer: LSTM0, its kind, and the model's or the function's name."""
    names = [name, record.kind, *record.identity[:1]]
    if record.path:
        prefix = record.name or ""
        paths = (record.path, os.path.relpath(record.path), Path(record.path).name)
        return names + [prefix + path for path in paths]
    return [*names, record.name] if record.name else names


def load_scorer(model: Model, scoring: Scoring) -> LoadedScorer:
    """Load a model that is a name, a path, a function or a `Scorer`."""
    identity = None
    if isinstance(model, str) and model.startswith(OWN_CODE):
        model, identity = load_function(model)
    if isinstance(model, Scorer) or callable(model):
        scorer = model if isinstance(model, Scorer) else FunctionScorer(model)
        identity = identity or identity_of(model)
        return LoadedScorer(
            scorer, ScorerRecord(scorer.kind, scorer.fingerprint, identity=identity)
        )
    name = os.fspath(model) if isinstance(model, os.PathLike) else str(model)
    prefix, rest = split_prefix(name)
    if prefix.endswith(("hf:", "embed:")) and "#" in rest and not Path(rest).exists():
        name, _, prompt = name.partition("#")
        scoring = msgspec.structs.replace(scoring, prompt=prompt)
    return _load_named(name, scoring)


def _load_named(name: str, scoring: Scoring) -> LoadedScorer:
    scorer_type = scorer_type_of(name)
    scorer_class = resolve_name(scorer_type.location)
    settings = _settings_for(scorer_class, scoring)
    model = name.removeprefix(scorer_type.prefix)
    arguments = [] if scorer_type.is_built_in else [model]
    scorer = scorer_class(*arguments, **settings)

    settings.pop("device", None)  # the scores do not depend on it
    record = ScorerRecord(scorer.kind, scorer.fingerprint, name=name, settings=settings)
    if arguments and Path(model).exists():
        path = str(Path(model).resolve())
        record = msgspec.structs.replace(record, path=path, name=scorer_type.prefix or None)
    return LoadedScorer(scorer, record)


def _settings_for(scorer_class: type, scoring: Scoring) -> dict[str, Any]:
    """Those that are set, and that its constructor takes."""
    parameters = inspect.signature(scorer_class).parameters
    settings = {}
    for field in fields_of(Scoring):
        value = getattr(scoring, field.name)
        if field.name in parameters and (value or field.default):
            settings[field.name] = value
    return settings


def recorded_settings(record: ScorerRecord, device: str, origin: str) -> Scoring:
    """The settings that a record holds, on this device. Errors name `origin`."""
    try:
        return msgspec.convert({**record.settings, "device": device}, Scoring)
    except msgspec.ValidationError as error:
        raise InputError(f"{origin}: {error}; tune again") from error


def load_recorded(name: str, record: ScorerRecord, scoring: Scoring, origin: str) -> LoadedScorer:
    """Load the scorer `name` from its record in `origin`, unless its model has changed."""
    model = (record.name or "") + (record.path or "")
    if not model or model.startswith(OWN_CODE):  # a weights file never makes code run
        called = f" ({record.identity[0]})" if record.identity else ""
        raise InputError(f"{origin}: {name} is your own code{called}; name it again with --model")
    if record.path and not Path(record.path).exists():
        raise InputError(
            f"{origin}: needs the model {record.path}; if it moved, name it with --model"
        )
    loaded = load_scorer(model, scoring)
    if loaded.record.fingerprint != record.fingerprint:
        raise InputError(f"{model}: has changed since {origin} was tuned with it; tune again")
    return loaded


def with_scores(table: Table, loaded: Mapping[str, LoadedScorer], scoring: Scoring) -> Table:
    """The table with each scorer's columns: from the cache, a cluster, or this process."""
    scorers = {name: scorer for name, (scorer, _) in loaded.items()}
    if scorers and not is_connected():
        check_device(scoring.device)
    on_cluster = {
        name: partial(score_in_shards, load=_load_on_worker, record=record, device=scoring.device)
        for name, (scorer, record) in loaded.items()
        if is_connected() and _can_send(scorer, record)
    }
    settings = {record.fingerprint: record.settings for _, record in loaded.values()}
    cache = ScoreCache.default(settings) if scoring.cache and scorers else None
    return add_scores(table, scorers, cache, on_cluster)


def _can_send(scorer: Scorer, record: ScorerRecord) -> bool:
    """Own code stays here, and the built-ins take less time than sending the list would."""
    is_stored = bool(record.fingerprint and (record.path or record.name))
    return is_stored and not getattr(scorer, "needs_whole_list", False)


def _load_on_worker(record: ScorerRecord, device: str) -> Scorer:
    origin = "a worker of the cluster"
    if device == "auto" and wants_gpu(device):  # no one shard repays a GPU, but all together do
        device = "cuda"
    scoring = recorded_settings(record, device, origin)
    return load_recorded(record.kind, record, scoring, origin).scorer
