"""The commands' entry points, and the one place that turns errors into a message and a status."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from rescoring.errors import InputError
from rescoring.runtime.progress import compiling_log
from rescoring.runtime.threads import set_threads
from wikirescore.commands import nmt
from wikirescore.commands.build_wikicat import BuildWikicatCommand
from wikirescore.commands.check import CheckCommand
from wikirescore.commands.demo import DemoCommand
from wikirescore.commands.evaluate import EvaluateCommand
from wikirescore.commands.export import ExportCommand
from wikirescore.commands.label import LabelCommand
from wikirescore.commands.nmt.compare import NmtCompareCommand
from wikirescore.commands.nmt.reason import NmtReasonCommand
from wikirescore.commands.nmt.train import NmtTrainCommand
from wikirescore.commands.nmt.translate import NmtTranslateCommand
from wikirescore.commands.perplexity import PerplexityCommand
from wikirescore.commands.rescore import RescoreCommand
from wikirescore.commands.run import RunCommand
from wikirescore.commands.score import ScoreCommand
from wikirescore.commands.train_lm import TrainLmCommand
from wikirescore.commands.train_ngram import TrainNgramCommand
from wikirescore.commands.tune import TuneCommand
from wikirescore.options.arguments import add_flags
from wikirescore.options.command import Command, ProcessOptions, is_main_process, split_docstring
from wikirescore.options.flags import build_settings, flags_of

COMMANDS: dict[str, type[Command]] = {
    "build-wikicat": BuildWikicatCommand,
    "label": LabelCommand,
    "train-lm": TrainLmCommand,
    "train-ngram": TrainNgramCommand,
    "perplexity": PerplexityCommand,
    "check": CheckCommand,
    "score": ScoreCommand,
    "tune": TuneCommand,
    "rescore": RescoreCommand,
    "export": ExportCommand,
    "evaluate": EvaluateCommand,
    "run": RunCommand,
    "demo": DemoCommand,
}
NMT_COMMANDS: dict[str, type[Command]] = {
    "train": NmtTrainCommand,
    "translate": NmtTranslateCommand,
    "compare": NmtCompareCommand,
    "reason": NmtReasonCommand,
}
BAD_INPUT = 2
INTERRUPTED = 130
PIPE_CLOSED = 141


def parse(arguments: Sequence[str]) -> tuple[Command, ProcessOptions]:
    """The command that a command line names, and the options that every command has."""
    parser = argparse.ArgumentParser(
        prog="wikirescore",
        description="Pick better translations from n-best lists, without retraining the system.",
        epilog="Try 'wikirescore demo'. Each command has its own --help.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_commands(subparsers.add_parser, COMMANDS, arguments)
    nmt_parser = subparsers.add_parser("nmt", **_parser_keywords(nmt.__doc__))
    nmt_subparsers = nmt_parser.add_subparsers(required=True, metavar="COMMAND")
    _add_commands(nmt_subparsers.add_parser, NMT_COMMANDS, arguments)

    namespace, surplus = parser.parse_known_args(arguments or ["--help"])
    if surplus:
        are_lists = "nbest" in namespace and all(map(os.path.isfile, surplus))
        remedy = "; give one list, or a file for each system after --systems" * are_lists
        parser.error(f"unrecognized arguments: {' '.join(surplus)}{remedy}")
    values = vars(namespace)
    command_type = values.pop("command type")
    process_values = {name: values.pop(name) for name in flags_of(ProcessOptions) if name in values}
    return build_settings(command_type, values), build_settings(ProcessOptions, process_values)


def _add_commands(
    add_parser: Callable[..., argparse.ArgumentParser],
    commands: Mapping[str, type[Command]],
    arguments: Sequence[str],
) -> None:
    for name, command_type in commands.items():
        parser = add_parser(name, **_parser_keywords(command_type.__doc__))
        parser.set_defaults(**{"command type": command_type})
        if name in arguments:  # the other commands' flags would only slow the start
            add_flags(parser, command_type)
            add_flags(parser, ProcessOptions)


def _parser_keywords(docstring: str | None) -> dict[str, Any]:
    summary, examples = split_docstring(docstring)
    return {
        "help": summary,
        "description": summary,
        "epilog": "example:\n" + "\n".join(f"  {line}" for line in examples),
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


class _Notes(logging.Handler):
    last_message = ""

    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        if record.getMessage() == self.last_message:  # as when a report tunes again
            return
        self.last_message = record.getMessage()
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def run(arguments: Sequence[str]) -> int:
    """Run a command line in this process, and return its exit status."""
    log = logging.getLogger("wikirescore")
    notes = _Notes()
    log.addHandler(notes)
    try:
        command, process = parse(arguments)
        shows_notes = is_main_process() and not process.quiet
        log.setLevel(logging.INFO if shows_notes else logging.WARNING)
        set_threads(process.threads)
        status = command.run() or 0
        sys.stdout.flush()
        return status
    except BrokenPipeError:
        return PIPE_CLOSED
    except KeyboardInterrupt:
        print("interrupted; no earlier output was changed", file=sys.stderr)
        return INTERRUPTED
    except (InputError, OSError, MemoryError) as error:
        print(f"wikirescore: error: {_describe(error)}", file=sys.stderr)
        return BAD_INPUT
    finally:
        log.removeHandler(notes)
        log.setLevel(logging.NOTSET)


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; split the input, or use smaller sizes"
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def main(command: Sequence[str] = ()) -> NoReturn:
    """Run the program's arguments, after the words of `command`, and exit."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    compiling_log.setLevel(logging.NOTSET)
    status = run([*command, *sys.argv[1:]])
    if status:  # what is still buffered cannot be written, and Python would complain at exit
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if "triton" not in sys.modules:  # which would report its objects as leaked
        gc.freeze()  # spares a last, slow pass over them
    sys.exit(status)


def build_wikicat() -> NoReturn:
    """The entry point of the `build-wikicat` program."""
    main(["build-wikicat"])


def rescore() -> NoReturn:
    """The entry point of the `rescore` program."""
    main(["rescore"])
