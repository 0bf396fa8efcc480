"""The commands' entry points, and the one place that turns errors into a message and a status."""

import argparse
import gc
import logging
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from rescoring.errors import InputError
from rescoring.runtime.cluster import cluster
from rescoring.runtime.threads import set_threads
from wikirescore.commands import (
    choice,
    demo,
    evaluation,
    experiment,
    index,
    lists,
    models,
    nmt,
    weights,
)

COMMANDS = {
    "build-wikicat": index.build_wikicat,
    "label": index.label,
    "train-lm": models.train_lm,
    "train-ngram": models.train_ngram,
    "check": lists.check,
    "score": lists.score,
    "tune": weights.tune,
    "rescore": choice.rescore,
    "export": weights.export,
    "evaluate": evaluation.evaluate,
    "run": experiment.run,
    "nmt": nmt.nmt,
    "demo": demo.demo,
}
BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 2, 130, 141


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="wikirescore",
        description="Pick better translations from n-best lists, without retraining the system.",
        epilog="Try 'wikirescore demo'. Each command has its own --help.",
    )
    _add_commands(parser, COMMANDS)
    return parser.parse_args(arguments or ["--help"])


def _add_commands(parser: argparse.ArgumentParser, declared: Mapping[str, Any]) -> None:
    """A command's function declares its options, and returns what runs it or its own commands."""
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, declare in declared.items():
        summary, _, example = (declare.__doc__ or "").partition("\n\n")
        command = commands.add_parser(
            name,
            help=summary,
            description=summary,
            epilog="example:\n"
            + "\n".join(f"  {line.strip()}" for line in example.strip().splitlines()),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        if isinstance(found := declare(command), Mapping):
            _add_commands(command, found)
            continue
        command.set_defaults(run=found)
        command.add_argument("--threads", type=int, metavar="N", help="cores to use (default: all)")
        command.add_argument("--quiet", action="store_true", help="no progress bars or notes")


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from tqdm import tqdm

        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        tqdm.write(prefix + record.getMessage(), file=sys.stderr)


def run(arguments: Sequence[str]) -> int:
    options = parse(arguments)
    log, notes = logging.getLogger("wikirescore"), _Notes()
    # Under torchrun, only the first process speaks.
    log.setLevel(
        logging.WARNING if options.quiet or os.environ.get("RANK", "0") != "0" else logging.INFO
    )
    log.addHandler(notes)
    try:
        set_threads(options.threads)
        with cluster(getattr(options, "scheduler", None)):
            status = options.run(options) or 0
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
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    status = run([*command, *sys.argv[1:]])
    if status:  # what is still buffered cannot be written, and Python would complain at exit
        with suppress(OSError):
            sys.stdout.flush()
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if "triton" not in sys.modules:  # which would report its objects as leaked
        gc.freeze()  # spares a last, slow pass over them
    sys.exit(status)


def build_wikicat() -> NoReturn:
    main(["build-wikicat"])


def rescore() -> NoReturn:
    main(["rescore"])
