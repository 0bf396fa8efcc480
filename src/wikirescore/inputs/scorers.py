"""From what a user names as a model to a scorer, and from scorers to columns."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import msgspec

from lm.settings import TOPIC_UNITS
from rescoring.checks.lists import source_problems
from rescoring.checks.problems import enforce
from rescoring.errors import InputError
from rescoring.nbest.table import Table
from rescoring.runtime.cluster import is_connected
from rescoring.runtime.devices import check_device, wants_gpu
from rescoring.scorers.cache import ScoreCache
from rescoring.scorers.protocol import Scorer, add_scores, name_scorers
from rescoring.scorers.simple import FunctionScorer, ScoringFunction
from rescoring.storage.files import AnyPath
from rescoring.storage.folders import kind_of
from rescoring.weights.weights import ScorerRecord, Weights
from wikirescore.inputs.lists import Nbest, as_list, read_nbest, warn
from wikirescore.inputs.own_code import closest, identity_of, is_from_file, load_function
from wikirescore.inputs.settings import Scoring
from wikirescore.inputs.sharding import scores_in_shards

Model = AnyPath | Scorer | ScoringFunction
Models = Model | Sequence[Model]


class ScorerType(NamedTuple):
    accepts: Callable[[str], bool]
    location: str  # module:class, imported only when it is needed
    settings: tuple[str, ...] = ()  # the fields of Scoring that it takes
    takes_path: bool = True
    prefix: str = ""


# The first that accepts a name loads it.
SCORER_TYPES = [
    ScorerType(
        lambda name: name == "consensus", "rescoring.scorers.consensus:Consensus", takes_path=False
    ),
    ScorerType(lambda name: name == "length", "rescoring.scorers.simple:Length", takes_path=False),
    ScorerType(
        lambda name: name.startswith("hf:"),
        "lm.hf.scorer:HuggingFaceScorer",
        ("device", "language", "source_language", "prompt", "bfloat16"),
        prefix="hf:",
    ),
    ScorerType(
        lambda name: name.startswith("inverse:"),
        "kgnmt.decoding.scorer:InverseScorer",
        ("device", "language", "source_language", "bfloat16"),
        prefix="inverse:",
    ),
    ScorerType(
        lambda name: kind_of(name) == "wikirescore translation model",
        "kgnmt.decoding.scorer:NmtScorer",
        ("device", "language", "source_language", "bfloat16"),
    ),
    ScorerType(
        lambda name: kind_of(name) == "wikirescore n-gram model",
        "lm.ngram.scorer:FactorKenlmScorer",
    ),
    ScorerType(
        lambda name: Path(name).is_dir(),
        "lm.scoring.scorer:LstmScorer",
        ("device", "skip_normaliser", "topic_per"),
    ),
    ScorerType(lambda name: Path(name).is_file(), "lm.ngram.scorer:KenlmScorer", ("language",)),
]


TUNED_SETTINGS = {
    "skip_normaliser": "--skip-normaliser",
    "topic_per": "--topic-per",
    "prompt": "--prompt",
    "bfloat16": "--bfloat16",
    "language": "--lang",
    "source_language": "--source-lang",
}


class LoadedScorer(NamedTuple):
    scorer: Scorer
    record: ScorerRecord


def scorer_type(name: str) -> ScorerType:
    found = next((each for each in SCORER_TYPES if each.accepts(name)), None)
    if found is None:
        raise InputError(
            f"{name}: no such model; name a model's folder, an ARPA or KenLM file, hf:NAME, "
            "inverse:FOLDER, py:FILE:FUNCTION, consensus or length"
        )
    return found


def load_scorer(model: Model, scoring: Scoring) -> LoadedScorer:
    identity = None
    if isinstance(model, str) and model.startswith("py:"):
        model, identity = load_function(model)
    if isinstance(model, Scorer) or callable(model):
        own = model if isinstance(model, Scorer) else FunctionScorer(model)
        identity = identity or identity_of(model)
        return LoadedScorer(own, ScorerRecord(own.kind, own.fingerprint, identity=identity))
    name = str(model)
    if name.startswith("hf:") and "#" in name and not Path(name[3:]).exists():
        name, _, prompt = name.partition("#")
        scoring = msgspec.structs.replace(scoring, prompt=prompt)
    found = scorer_type(name)
    settings = {key: getattr(scoring, key) for key in found.settings if getattr(scoring, key)}
    place = name.removeprefix(found.prefix)
    scorer = resolve_name(found.location)(*[place] * found.takes_path, **settings)
    settings.pop("device", None)
    path = str(Path(place).resolve()) if found.takes_path and Path(place).exists() else None
    prefix = name.removesuffix(place) if path else name
    return LoadedScorer(
        scorer, ScorerRecord(scorer.kind, scorer.fingerprint, path, prefix or None, settings)
    )


def load_scorers(models: Models, scoring: Scoring, table: Table) -> dict[str, LoadedScorer]:
    each: list[Model] = as_list(models)
    loaded = [load_scorer(model, scoring) for model in each]
    unnamed = [(r.kind, r.identity) for _, r in loaded if r.identity and not r.fingerprint]
    if len(set(unnamed)) < len(unnamed):
        warn("two of your own scorers cannot be told apart, so always give them in this order")
    return dict(zip(name_scorers([entry.scorer for entry in loaded], table), loaded, strict=True))


def reload_scorers(weights: Weights, models: Models, scoring: Scoring) -> dict[str, LoadedScorer]:
    """The scorers that tuning used. `models` supplies own code, and models that have moved."""
    spare: list[Model] = as_list(models)
    loaded = {}
    for name, record in weights.scorers.items():
        settings = _settings_of(record, scoring.device, f"{weights.origin}: {name}")
        entries = [load_scorer(model, settings) for model in spare]
        same = [
            number
            for number, (_, other) in enumerate(entries)
            if (other.kind, other.fingerprint) == (record.kind, record.fingerprint)
        ]
        identity = () if record.fingerprint else record.identity
        found = closest(identity, [entries[number].record.identity for number in same])
        if found is None:
            loaded[name] = _from_record(name, record, settings, weights.origin)
        else:
            loaded[name] = entries[same[found]]
            del spare[same[found]]
            now = loaded[name].record.identity
            # Another version of Python compiles a function differently, so only files are compared.
            if (
                identity
                and is_from_file(identity)
                and is_from_file(now)
                and identity[-1] != now[-1]
            ):
                warn(f"{now[1]}: has changed since tuning; if {now[0]} has too, tune again")
    if spare:
        raise InputError(
            f"{spare[0]}: not a model that {weights.origin} was tuned with; tune again"
        )
    _refuse_other_settings(weights, scoring)
    return loaded


def _refuse_other_settings(weights: Weights, scoring: Scoring) -> None:
    """Weights fit only the scores that they were tuned on."""
    for key, flag in TUNED_SETTINGS.items():
        given = getattr(scoring, key)
        tuned = [record.settings.get(key) for record in weights.scorers.values()]
        if key == "topic_per":
            tuned = [value or TOPIC_UNITS[0] for value in tuned]
        # --lang also chooses BLEU's tokeniser, so it can be new.
        is_free = key == "language" and not any(tuned)
        if given and given not in tuned and not is_free:
            raise InputError(
                f"{weights.origin}: was not tuned with this {flag}; leave it out, or tune again"
            )


def _settings_of(record: ScorerRecord, device: str, origin: str) -> Scoring:
    try:
        return msgspec.convert({**record.settings, "device": device}, Scoring)
    except msgspec.ValidationError as error:
        raise InputError(f"{origin}: {error}; tune again") from error


def _from_record(name: str, record: ScorerRecord, settings: Scoring, origin: str) -> LoadedScorer:
    model = (record.name or "") + (record.path or "")
    if not model or model.startswith("py:"):  # a weights file never makes code run
        called = f" ({record.identity[0]})" if record.identity else ""
        raise InputError(f"{origin}: {name} is your own code{called}; name it again with --model")
    if record.path and not Path(record.path).exists():
        raise InputError(
            f"{origin}: needs the model {record.path}; if it moved, name it with --model"
        )
    entry = load_scorer(model, settings)
    if entry.record.fingerprint != record.fingerprint:
        raise InputError(f"{model}: has changed since {origin} was tuned with it; tune again")
    return entry


def with_scores(table: Table, loaded: Mapping[str, LoadedScorer], scoring: Scoring) -> Table:
    scorers = {name: entry.scorer for name, entry in loaded.items()}
    if scorers and not is_connected():
        check_device(scoring.device)
    # Own code stays here, and the built-ins are quicker than the journey.
    on_cluster = {
        name: partial(scores_in_shards, load=_on_worker, record=record, device=scoring.device)
        for name, (_, record) in loaded.items()
        if is_connected() and record.fingerprint and (record.path or record.name)
    }
    cache = ScoreCache.default() if scoring.cache and scorers else None
    return add_scores(table, scorers, cache, on_cluster)


def _on_worker(record: ScorerRecord, device: str) -> Scorer:
    origin = "a worker of the cluster"
    if device == "auto" and wants_gpu(device):  # no one shard repays a GPU, but all together do
        device = "cuda"
    return _from_record(record.kind, record, _settings_of(record, device, origin), origin).scorer


def score(nbest: Nbest, models: Models, *, scoring: Scoring | None = None) -> Table:
    """Add each model's columns to a list."""
    table, scoring = read_nbest(nbest), scoring or Scoring()
    enforce(source_problems(table))
    return with_scores(table, load_scorers(models, scoring, table), scoring)
