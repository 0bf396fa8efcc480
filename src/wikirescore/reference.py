"""The reference page, made from the settings. Run this module to print docs/reference.md."""

import inspect
from collections.abc import Iterator
from typing import Any

import wikirescore
from rescoring.options import NO_FLAG, Settings, fields_of
from rescoring.text.result_tables import escape_markdown
from wikirescore.cli import COMMANDS, NMT_COMMANDS
from wikirescore.options.command import Command, ProcessOptions, split_docstring
from wikirescore.options.flags import Flag, Group, flags_of, group_type
from wikirescore.options.help import default_text, meaning, metavar
from wikirescore.printing import print_lines

INTRODUCTION = """# Reference

Every command's options, then the groups of settings that they share. In an
[experiment](experiments.md), a key is a flag without its dashes. In [Python](python.md), a group is
a class with these fields. `make reference` writes this page from the settings and docstrings."""

CLASSES_THAT_USERS_MAKE = ("Reranker", "Index")
METHODS_SHOWN = {
    "wr.Reranker": ("load", "rerank", "rerank_batch"),
    "wr.Table": ("texts", "column", "sentence_ids", "given_indices", "first_choices"),
    "wr.Weights": ("load", "save"),
}


def reference_lines() -> Iterator[str]:
    """The page's lines, in Markdown."""
    commands = COMMANDS | {f"nmt {name}": command for name, command in NMT_COMMANDS.items()}
    groups: dict[type[Settings], None] = {}
    yield INTRODUCTION
    yield "\n## Commands\n\nEach takes these options:\n"
    yield from _flag_table(list(flags_of(ProcessOptions).values()))
    for name, command in commands.items():
        yield from _command_section(name, command)
        groups.update(dict.fromkeys(group for group, _ in _public_groups(command)))
    yield "\n## Groups of settings"
    for group in groups:
        yield from _group_section(group)
    yield "\n## Python"
    for name in wikirescore.__all__:
        value = getattr(wikirescore, name)
        if not (isinstance(value, type) and issubclass(value, Settings)):
            yield from _python_section(f"wr.{name}", value)


def _python_section(name: str, value: Any) -> Iterator[str]:
    """A function's or a class's call and docstring, and those of a class's main methods."""
    is_called = not isinstance(value, type) or value.__name__ in CLASSES_THAT_USERS_MAKE
    yield f"\n### {name}\n\n```text"
    if is_called:
        yield f"{name}({_parameters(value)})\n"
    yield f"{inspect.getdoc(value)}\n```"
    for method in METHODS_SHOWN.get(name, ()):
        yield from _python_section(f"{name}.{method}", getattr(value, method))


def _parameters(function: Any) -> str:
    signature = inspect.signature(function)
    shown = [
        parameter.replace(annotation=parameter.empty)
        for parameter in signature.parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(shown))[1:-1]


def _is_public(settings_type: type[Settings]) -> bool:
    """Whether Python programs use the class, as they do those of every package's settings.py."""
    return settings_type.__module__.endswith(".settings")


def _public_groups(owner: type[Settings]) -> Iterator[tuple[type[Settings], Group]]:
    for field in fields_of(owner):
        if isinstance(field.declaration, Group):
            if _is_public(group_type(field)):
                yield group_type(field), field.declaration
            yield from _public_groups(group_type(field))


def _command_section(name: str, command: type[Command]) -> Iterator[str]:
    summary, _ = split_docstring(command.__doc__)
    yield f"\n### {name}\n\n{summary}\n"
    yield from _flag_table([f for f in flags_of(command).values() if not _is_public(f.owner)])
    links = []
    for group, declaration in _public_groups(command):
        link = f"[{group.__name__}](#{group.__name__.lower()})"
        left_out = ", ".join(f"`--{flag}`" for flag in declaration.without)
        links.append(f"{link} without {left_out}" if left_out else link)
    if links:
        yield f"\nIt also takes {', '.join(links)}."


def _group_section(group: type[Settings]) -> Iterator[str]:
    summary, _ = split_docstring(group.__doc__)
    yield f"\n### {group.__name__}\n\n{summary}\n"
    yield "| field | flag | meaning | default |\n|---|---|---|---|"
    for field in fields_of(group):
        flag = Flag(field, group, section=None)
        yield f"| `{field.name}` {_flag_row(flag)}"


def _flag_table(flags: list[Flag]) -> Iterator[str]:
    yield "| option | meaning | default |\n|---|---|---|"
    yield from map(_flag_row, sorted(flags, key=lambda flag: not flag.option.positional))


def _flag_row(flag: Flag) -> str:
    default = "required" if flag.is_required else default_text(flag)
    return f"| {_usage(flag)} | {escape_markdown(meaning(flag))} | {escape_markdown(default)} |"


def _usage(flag: Flag) -> str:
    more = " ..." if flag.option.many else ""
    if flag.name == NO_FLAG:
        return ""
    if flag.option.positional:
        return f"`{flag.name}{more}`"
    if flag.is_switch:
        return f"`--{flag.name}`"
    if flag.is_negatable:
        return f"`--{flag.name}`, `--no-{flag.name}`"
    value = metavar(flag) if flag.option.bare is None else f"[{metavar(flag)}]"
    return ", ".join(f"`--{name} {value}{more}`" for name in flag.names)


if __name__ == "__main__":
    print_lines(reference_lines())
