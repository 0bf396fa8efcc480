"""Declaring a setting once: as a typed field, with its default and an `Option`.

Flags, experiment keys, range checks, docstrings and the reference page all come from that.
"""

import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, NamedTuple, Protocol, get_args

import msgspec

from rescoring.errors import InputError, check_choice

NO_FLAG = ""


class HasHelp(Protocol):
    """An entry of a registry, such as a tuner or a dialect."""

    @property
    def help(self) -> str:
        """A phrase that says what it is."""


@dataclass(frozen=True, eq=False, repr=False)
class Option:
    """All that is said about a setting, besides its type and default.

    Attributes:
        help: A phrase that says what it does.
        flag: Its flag and experiment key, if that is not the field's name. With NO_FLAG it can
            be set only from Python. Fields that name the same flag all get its value.
        alias: A second name for the flag.
        metavar: What stands for its value in the help, if not N, X, FILE, LIST or NAME.
        default_help: What the help gives as the default, in place of the field's value.
        section: Its heading in the help, if it has no group's.
        is_file: Whether it names files or folders that are read.
        positional: Whether it is given without a flag.
        many: Whether its values are separate arguments, as files are, and not joined by commas.
        bare: Its value when the flag is given alone.
        parse: Makes a value from an argument's text, where the field's type cannot.
        excludes: A flag that cannot be given with it.
        kinds: A registry whose entries the help describes.
        choices: The values that it, or each of its items, may have.
        noun: What an error calls one of the choices, if not the field's name.
        at_least, above, at_most, below: Bounds on its value, or on each of its items.
    """

    help: str
    _: KW_ONLY
    flag: str | None = None
    alias: str | None = None
    metavar: str | None = None
    default_help: str | None = None
    section: str | None = None
    is_file: bool = False
    positional: bool = False
    many: bool = False
    bare: Any = None
    parse: Callable[[str], Any] | None = None
    excludes: str | None = None
    kinds: Mapping[str, HasHelp] | None = None
    choices: Collection[str] | None = None
    noun: str | None = None
    at_least: float | None = None
    above: float | None = None
    at_most: float | None = None
    below: float | None = None

    def __repr__(self) -> str:
        return "..."  # keeps the signatures in help() short

    def check(self, field: "Field", value: Any) -> None:
        """Raise InputError unless the field may have this value or item."""
        if self.choices is not None:
            check_choice(self.noun or field.name.replace("_", " "), value, self.choices)
        bounds = [
            ("at least", self.at_least, operator.ge),
            ("above", self.above, operator.gt),
            ("at most", self.at_most, operator.le),
            ("below", self.below, operator.lt),
        ]
        for words, bound, holds in bounds:
            if bound is not None and not holds(value, bound):
                shown = flag_name(field) or field.name
                raise InputError(f"{shown} must be {words} {bound:,}, not {value}")


class Field(NamedTuple):
    """A field of a settings class. `declaration` is what its annotation holds beside the type."""

    name: str
    type: Any
    declaration: Any
    default: Any


class Settings(msgspec.Struct, frozen=True, kw_only=True):
    """The base of every class of settings. It checks each field against its `Option`."""

    def __init_subclass__(cls) -> None:
        lines = []
        for name, annotation in cls.__annotations__.items():
            declaration = getattr(annotation, "__metadata__", [None])[-1]
            if isinstance(declaration, Option):
                lines.append(f"        {name}: {declaration.help}\n")
        cls.__doc__ = f"{cls.__doc__ or ''}\n\n    Attributes:\n{''.join(lines)}"

    def __post_init__(self) -> None:
        for field in fields_of(type(self)):
            value = getattr(self, field.name)
            if isinstance(field.default, tuple) and isinstance(value, str | int):
                msgspec.structs.force_setattr(self, field.name, (value,))  # one item will do
            if isinstance(field.declaration, Option):
                for item in items_of(value):
                    field.declaration.check(field, item)


@cache
def fields_of(settings_type: type[Settings]) -> list[Field]:
    """The fields of a settings class, in order. A required one's default is msgspec.NODEFAULT."""
    fields = []
    for info in msgspec.structs.fields(settings_type):
        value_type, declaration = get_args(info.type)
        has_factory = info.default_factory is not msgspec.NODEFAULT
        default = info.default_factory() if has_factory else info.default
        fields.append(Field(info.name, value_type, declaration, default))
    return fields


def flag_name(field: Field) -> str:
    """A field's flag without the leading dashes, which is also its key in an experiment."""
    if field.declaration.flag is not None:
        return field.declaration.flag
    name = field.name.replace("_", "-")
    return f"no-{name}" if field.default is True else name


def items_of(value: Any) -> list[Any]:
    """A field's value as a list: its items, the value alone, or nothing for None."""
    if value is None:
        return []
    return list(value) if isinstance(value, tuple | list) else [value]


def files_of(settings: Settings) -> list[str]:
    """The files and folders that these settings, and any nested in them, name as inputs."""
    files = []
    for field in fields_of(type(settings)):
        value = getattr(settings, field.name)
        if isinstance(value, Settings):
            files += files_of(value)
        elif isinstance(field.declaration, Option) and field.declaration.is_file:
            files += [str(path) for path in items_of(value) if path]
    return files


def language_option(help: str, default_help: str, flag: str = "lang") -> Option:
    """The declaration of a setting that holds a language's code, in any letter case."""
    return Option(help, flag=flag, metavar="CODE", parse=str.lower, default_help=default_help)
