"""Reading a settings class's flags from a table of an experiment's file."""

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from typing import Any, TypeVar

from rescoring.errors import InputError
from rescoring.options import Settings, items_of
from wikirescore.options.flags import Flag, build_settings, flags_of

S = TypeVar("S", bound=Settings)

Keys = dict[str, Any]


def normalise_keys(table: Any, where: str) -> Keys:
    """The table with its keys spelt as flags are: users may write _ for -, and any letter case.

    The names of inner tables stay as they are. Errors name `where`.
    """
    if not isinstance(table, dict):
        raise InputError(f"{where}: expected a table of keys, not {table!r}")
    return {
        key if isinstance(value, dict) else key.lower().replace("_", "-"): value
        for key, value in table.items()
    }


def check_keys(keys: Collection[str], known: Collection[str], where: str) -> None:
    """Raise InputError, with the likeliest remedy, if a key is not a known one."""
    for key in keys:
        if key not in known:
            near = get_close_matches(key, known, 1)
            remedy = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(known)}"
            raise InputError(f"{where}: no key {key!r}; {remedy}")


def flags_by_key(settings_type: type[Settings]) -> dict[str, Flag]:
    """Every key that a table for this class may have, with the flag that it sets."""
    by_key = {}
    for flag in flags_of(settings_type).values():
        by_key.update(dict.fromkeys(flag.names, flag))
        if flag.is_negatable:
            by_key[f"no-{flag.name}"] = flag
    return by_key


def settings_from_keys(settings_type: type[S], keys: Mapping[str, Any], where: str) -> S:
    """The settings that a table gives, as the same flags would. Errors name `where`."""
    flags = flags_by_key(settings_type)
    check_keys(keys, flags, where)
    values: dict[str, Any] = {}
    for key, written in keys.items():
        flag = flags[key]
        try:
            value = _flag_value(flag, key, written)
        except InputError as error:
            raise InputError(f"{where} {key}: {error}") from None
        if value is not None:
            # A flag and its alias both add to one list.
            values[flag.name] = [*values.get(flag.name, []), *value] if flag.option.many else value
    for flag in flags.values():
        if flag.is_required and flag.name not in values:
            raise InputError(f"{where}: the key {flag.name!r} is required")
    try:
        return build_settings(settings_type, values)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _flag_value(flag: Flag, key: str, written: Any) -> Any:
    """None means that the flag is not given."""
    if flag.is_switch or flag.is_negatable:
        if not isinstance(written, bool):
            raise InputError(f"expected true or false, not {written!r}")
        if flag.is_negatable:
            return written if key == flag.name else not written
        return not flag.field.default if written else None
    if isinstance(written, bool) and flag.option.bare is not None:
        return flag.option.bare if written else None
    items = items_of(written)
    if any(isinstance(item, bool | dict | list) for item in items):
        raise InputError(f"expected text or a number, not {written!r}")
    if flag.option.many:
        return [flag.parse(str(item)) for item in items] or None
    return flag.parse(",".join(map(str, items)))
