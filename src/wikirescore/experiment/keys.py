"""An experiment's keys are the commands' own options, so the commands' parsers read them."""

from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection, Mapping
from difflib import get_close_matches
from typing import Any, NoReturn

from rescoring.errors import InputError

Keys = dict[str, Any]


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message.replace('argument ', '').replace('--', '')}")


def tidy(table: Any, where: str) -> Keys:
    """Keys may be written with _ for -, and in any case."""
    if not isinstance(table, dict):
        raise InputError(f"{where}: expected a table of keys, not {table!r}")
    return {
        key if isinstance(value, dict) else key.lower().replace("_", "-"): value
        for key, value in table.items()
    }


def check_keys(keys: Collection[str], known: Collection[str], where: str) -> None:
    for key in keys:
        if key not in known:
            near = get_close_matches(key, known, 1)
            remedy = f"did you mean {near[0]!r}?" if near else f"choose from {', '.join(known)}"
            raise InputError(f"{where}: no key {key!r}; {remedy}")


def options_of(
    declare: Callable[[ArgumentParser], Any], keys: Mapping[str, Any], where: str, **fixed: str
) -> Namespace:
    """What the command would make of these keys. The file may not set the `fixed` ones."""
    parser = _Parser(where, add_help=False, allow_abbrev=False)
    declare(parser)
    actions = {
        name.removeprefix("--"): action
        for action in parser._actions
        for name in action.option_strings or [action.dest]
    }
    check_keys(
        keys,
        [n for n in actions if n not in {*fixed, "json", "report", "scheduler", "overwrite"}],
        where,
    )
    words, positional = [], []
    for key, value in {**keys, **fixed}.items():
        if isinstance(actions[key], BooleanOptionalAction) and value is False:
            key = key.removeprefix("no-") if key.startswith("no-") else f"no-{key}"
            value = True
        values = _values(actions[key], value, f"{where} {key}")
        if actions[key].option_strings:
            words += [f"--{key}" if one is None else f"--{key}={one}" for one in values]
        else:
            positional += list(map(str, values))
    return parser.parse_args([*words, "--", *positional] if positional else words)


def _values(action: Action, value: Any, where: str) -> list[str | None]:
    if isinstance(value, bool) and action.nargs in (0, "?"):
        return [None] * value
    each = value if isinstance(value, list) else [value]
    if action.nargs == 0 or any(isinstance(one, bool | dict | list) for one in each):
        wanted = "true or false" if action.nargs == 0 else "text or a number"
        raise InputError(f"{where}: expected {wanted}, not {value!r}")
    return list(map(str, each)) if action.nargs == "+" else [",".join(map(str, each))]
