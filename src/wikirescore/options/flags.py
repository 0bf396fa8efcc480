"""The flags of a settings class, and the settings that values for those flags give.

A command line and an experiment's table both become such values.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, Generic, TypeVar, get_args, get_origin

import msgspec

from rescoring.errors import InputError
from rescoring.options import NO_FLAG, Field, Option, Settings, fields_of, flag_name, items_of

S = TypeVar("S", bound=Settings)


@dataclass(frozen=True)
class Group:
    """Declares a field that holds a whole settings class, whose flags join its owner's.

    Attributes:
        section: The flags' heading in the help. By default it is the owner's.
        without: Flags of that class that the owner does not offer.
    """

    section: str | None = None
    without: tuple[str, ...] = ()


@dataclass(frozen=True)
class Overrides(Generic[S]):
    """Only the fields that a user gave, for settings that start from a preset or a file."""

    given: Mapping[str, Any]

    def applied_to(self, base: S) -> S:
        """`base`, with the given fields replaced."""
        return msgspec.structs.replace(base, **self.given)


@dataclass(frozen=True)
class Flag:
    """A field as it is given on a command line or in an experiment's file.

    Attributes:
        owner: The settings class that has the field.
        section: Its heading in the help, or None for the command's own options.
    """

    field: Field
    owner: type[Settings]
    section: str | None

    @property
    def option(self) -> Option:
        """The field's declaration."""
        return self.field.declaration

    @property
    def name(self) -> str:
        """Its name, without the leading dashes."""
        return flag_name(self.field)

    @property
    def names(self) -> list[str]:
        """Its name, and any alias."""
        return [self.name, *items_of(self.option.alias)]

    @property
    def is_required(self) -> bool:
        """Whether the field has no default."""
        return self.field.default is msgspec.NODEFAULT

    @property
    def is_switch(self) -> bool:
        """Whether it takes no value, and gives the field the opposite of its default."""
        return self.field.type is bool

    @property
    def is_negatable(self) -> bool:
        """Whether it has the forms --NAME and --no-NAME, and is None without either."""
        return self.field.type == bool | None

    @property
    def value_type(self) -> Any:
        """The field's type, less None."""
        return _first_alternative(self.field.type)

    @property
    def is_list(self) -> bool:
        """Whether its one argument is a list joined by commas."""
        return get_origin(self.value_type) is tuple and not self.option.many

    def parse(self, text: str) -> Any:
        """The value of one argument. Raises InputError if the text is not of the right type."""
        try:
            if self.option.parse:
                return self.option.parse(text)
            if self.is_list:
                items = (item.strip().lower() for item in text.split(","))
                return tuple(self._parse_item(item) for item in items if item)
            return self._parse_item(text)
        except InputError:
            raise
        except ValueError:
            raise InputError(f"invalid {self._item_type.__name__} value: {text!r}") from None

    def field_value(self, parsed: Any) -> Any:
        """What the field holds, from the flag's parsed argument or list of arguments."""
        if self.option.many:
            return get_origin(self.value_type)(parsed)
        return parsed

    @property
    def _item_type(self) -> Any:
        if get_origin(self.value_type) is tuple:
            return _first_alternative(get_args(self.value_type)[0])
        return self.value_type

    def _parse_item(self, text: str) -> Any:
        for choice in self.option.choices or ():
            if choice.lower() == text.lower():
                return choice
        return self._item_type(text)


def _first_alternative(annotation: Any) -> Any:
    if isinstance(annotation, UnionType):
        return next(member for member in get_args(annotation) if member is not NoneType)
    return annotation


def flags_of(settings_type: type[Settings]) -> dict[str, Flag]:
    """The flags of a class and of its groups, by name. Of fields that share one, the first."""
    flags: dict[str, Flag] = {}
    for flag in _all_flags(settings_type, section=None):
        flags.setdefault(flag.name, flag)
    return flags


def _all_flags(settings_type: type[Settings], section: str | None) -> Iterator[Flag]:
    for field in fields_of(settings_type):
        declaration = field.declaration
        if isinstance(declaration, Group):
            for flag in _all_flags(group_type(field), declaration.section or section):
                if flag.name not in declaration.without:
                    yield flag
        elif declaration.flag != NO_FLAG:
            yield Flag(field, settings_type, declaration.section or section)


def group_type(field: Field) -> type[Settings]:
    """The settings class that a group's field holds, or holds overrides for."""
    return get_args(field.type)[0] if get_origin(field.type) is Overrides else field.type


def build_settings(settings_type: type[S], values: Mapping[str, Any]) -> S:
    """Make settings from the parsed values of the flags that were given, by flag name."""
    flags = flags_of(settings_type)
    for name in values:
        if flags[name].option.excludes in values:
            raise InputError(f"--{name} cannot be given with --{flags[name].option.excludes}")
    return settings_type(**_given_fields(settings_type, values))


def _given_fields(settings_type: type[Settings], values: Mapping[str, Any]) -> dict[str, Any]:
    given = {}
    for field in fields_of(settings_type):
        if isinstance(field.declaration, Group):
            offered = {k: v for k, v in values.items() if k not in field.declaration.without}
            inner = _given_fields(group_type(field), offered)
            is_overrides = get_origin(field.type) is Overrides
            given[field.name] = Overrides(inner) if is_overrides else field.type(**inner)
            continue
        flag = Flag(field, settings_type, section=None)
        if flag.name in values:
            given[field.name] = flag.field_value(values[flag.name])
    return given
