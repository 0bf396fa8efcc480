"""Reading a settings class's flags from a command line, with argparse."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from functools import partial
from typing import Any

from rescoring.errors import InputError
from rescoring.options import Settings
from wikirescore.options.flags import Flag, flags_of
from wikirescore.options.help import help_text, metavar


def add_flags(parser: ArgumentParser, settings_type: type[Settings]) -> None:
    """Add the class's flags. The parsed namespace holds only those given, by flag name."""
    sections: dict[str | None, Any] = {None: parser}
    for flag in flags_of(settings_type).values():
        if flag.section not in sections:
            sections[flag.section] = parser.add_argument_group(flag.section)
        add_argument = sections[flag.section].add_argument
        keywords = _value_keywords(flag)
        keywords["help"] = help_text(flag).replace("%", "%%")
        if flag.option.positional:
            add_argument(flag.name, **keywords)
        else:
            names = [f"--{name}" for name in flag.names]
            add_argument(*names, dest=flag.name, required=flag.is_required, **keywords)


def _value_keywords(flag: Flag) -> dict[str, Any]:
    if flag.is_switch:
        return {"default": SUPPRESS, "action": "store_const", "const": not flag.field.default}
    if flag.is_negatable:
        return {"default": SUPPRESS, "action": BooleanOptionalAction}
    keywords: dict[str, Any] = {"default": SUPPRESS, "type": partial(_parse, flag)}
    if not flag.option.positional:
        keywords["metavar"] = metavar(flag)
    if flag.option.many:
        is_optional = flag.option.positional and not flag.is_required
        keywords.update(nargs="*" if is_optional else "+", action="extend")
        if is_optional:
            keywords["default"] = []
    elif flag.option.bare is not None:
        keywords.update(nargs="?", const=flag.option.bare)
    elif flag.option.positional and not flag.is_required:
        keywords.update(nargs="?", default=flag.field.default)
    return keywords


def _parse(flag: Flag, text: str) -> Any:
    try:
        return flag.parse(text)
    except InputError as error:
        raise ArgumentTypeError(str(error)) from None
