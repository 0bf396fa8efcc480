"""How a flag is described, in --help and on the reference page."""

from rescoring.options import items_of
from wikirescore.options.flags import Flag


def metavar(flag: Flag) -> str:
    """What stands for the flag's value."""
    if flag.option.metavar:
        return flag.option.metavar
    if flag.option.is_file:
        return "FILE"
    if flag.is_list:
        return "LIST"
    return {int: "N", float: "X"}.get(flag.value_type, "NAME")


def meaning(flag: Flag) -> str:
    """What the flag does, with its choices."""
    option = flag.option
    if flag.field.default is True:
        return f"turn off {option.help}"
    if option.kinds:
        kinds = "; ".join(f"{name}, {kind.help}" for name, kind in option.kinds.items())
        return f"{option.help}: {kinds}"
    if option.choices:
        quantity = "any" if flag.is_list else "one"
        return f"{option.help}; {quantity} of {', '.join(option.choices)}"
    return option.help


def default_text(flag: Flag) -> str:
    """What holds when the flag is not given. It is empty where there is nothing to say."""
    if flag.option.default_help:
        return flag.option.default_help
    if flag.is_required or flag.is_switch or flag.field.default == {}:
        return ""
    return ",".join(map(str, items_of(flag.field.default)))


def help_text(flag: Flag) -> str:
    """The flag's line in --help."""
    default = default_text(flag)
    return f"{meaning(flag)} (default: {default})" if default else meaning(flag)
