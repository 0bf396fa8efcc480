"""Loading again the scorers that weights were tuned with."""

from collections.abc import Sequence

from lm.settings import TOPIC_UNITS
from rescoring.errors import InputError
from rescoring.options import fields_of, flag_name
from rescoring.runtime.progress import log
from rescoring.weights.weights import ScorerRecord, Weights
from wikirescore.inputs.arguments import as_list
from wikirescore.inputs.own_code import closest_identity, is_from_file
from wikirescore.inputs.scorers import (
    LoadedScorer,
    Model,
    Models,
    load_recorded,
    load_scorer,
    recorded_settings,
)
from wikirescore.inputs.settings import Scoring

SETTINGS_THAT_CHANGE_NO_SCORE = ("device", "cache")


def reload_scorers(weights: Weights, models: Models, scoring: Scoring) -> dict[str, LoadedScorer]:
    """The scorers that have any weight, by name. `models` supplies own code and moved models."""
    unused: list[Model] = as_list(models)
    loaded = {}
    for name, record in weights.scorers.items():
        settings = recorded_settings(record, scoring.device, f"{weights.origin}: {name}")
        candidates = [load_scorer(model, settings) for model in unused]
        position = _matching_position(record, [candidate.record for candidate in candidates])
        if position is None and not weights.uses(name):
            log.info(f"{name} has no weight, so it is not run")
        elif position is None:
            loaded[name] = load_recorded(name, record, settings, weights.origin)
        else:
            loaded[name] = candidates[position]
            del unused[position]
            _warn_if_edited(record, loaded[name].record)
    if unused:
        raise InputError(
            f"{unused[0]}: not a model that {weights.origin} was tuned with; tune again"
        )
    _refuse_other_settings(weights, scoring)
    return {name: entry for name, entry in loaded.items() if weights.uses(name)}


def _matching_position(record: ScorerRecord, candidates: Sequence[ScorerRecord]) -> int | None:
    positions = [
        position
        for position, candidate in enumerate(candidates)
        if candidate.kind == record.kind and candidate.fingerprint == record.fingerprint
    ]
    identity = () if record.fingerprint else record.identity
    closest = closest_identity(identity, [candidates[position].identity for position in positions])
    return None if closest is None else positions[closest]


def _warn_if_edited(tuned: ScorerRecord, current: ScorerRecord) -> None:
    if tuned.fingerprint or not tuned.identity:
        return
    # Another version of Python compiles a function differently, so only files are compared.
    if is_from_file(tuned.identity) and is_from_file(current.identity):
        function, file, checksum = current.identity
        if checksum != tuned.identity[-1]:
            log.warning(f"{file}: has changed since tuning; if {function} has too, tune again")


def _refuse_other_settings(weights: Weights, scoring: Scoring) -> None:
    """Weights fit only the scores that they were tuned on."""
    for field in fields_of(Scoring):
        given = getattr(scoring, field.name)
        if given == field.default or field.name in SETTINGS_THAT_CHANGE_NO_SCORE:
            continue
        tuned = [record.settings.get(field.name) for record in weights.scorers.values()]
        if field.name == "topic_per":
            tuned = [unit or TOPIC_UNITS[0] for unit in tuned]
        if field.name == "language" and not any(tuned):
            continue  # --lang also chooses BLEU's tokeniser, so it can be new
        if given not in tuned:
            raise InputError(
                f"{weights.origin}: was not tuned with this --{flag_name(field)}; "
                "leave it out, or tune again"
            )
