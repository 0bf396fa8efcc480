"""Running a user's decoder. Its command comes from the caller alone, and never from a file."""

import re
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from rescoring.errors import InputError

MOSES_ARGUMENTS = " -config {config} -n-best-list {nbest} {size} distinct"
FIRST_BYTES = 1 << 16
LOG_LINES_SHOWN = 3


def run_decoder(
    command: str | Sequence[str], config: Path, source: Path, size: int, nbest: Path
) -> None:
    """Decode `source` with the moses.ini at `config`, and leave `size`-best lists at `nbest`.

    The command runs in a shell. Without {config}, it gets Moses's own arguments. Without {source},
    the source is its standard input. Without {nbest}, its standard output is the list. Its other
    output goes to files beside `config`.
    """
    line = command if isinstance(command, str) else shlex.join(command)
    if "{config}" not in line:
        line += MOSES_ARGUMENTS
    prints_list = "{nbest}" not in line
    values = {"config": config, "source": source, "size": size, "nbest": nbest}
    log_path = config.with_name(config.name.replace("moses.ini", "log"))
    output_path = (
        nbest if prints_list else config.with_name(config.name.replace("moses.ini", "out"))
    )
    nbest.unlink(missing_ok=True)
    with source.open("rb") as text, output_path.open("wb") as output, log_path.open("wb") as log:
        shell_line = _fill_in(line, values)
        status = subprocess.run(
            shell_line, shell=True, stdin=text, stdout=output, stderr=log
        ).returncode
    if status or not nbest.exists():
        what = f"ended with status {status}" if status else "wrote no n-best list"
        last_lines = log_path.read_bytes()[-1000:].decode(errors="replace").strip().splitlines()
        said = " / ".join(last_lines[-LOG_LINES_SHOWN:]) or "nothing"
        raise InputError(
            f"the decoder {what}, and {log_path} says: {said}; mend that and run this again, "
            "which keeps the earlier runs"
        )
    with nbest.open("rb") as written:
        if prints_list and b"|||" not in written.read(FIRST_BYTES):
            raise InputError(
                "the decoder's command has no {nbest}, and its output is no n-best list; say with "
                "{nbest} where it writes one"
            )


def _fill_in(line: str, values: dict[str, object]) -> str:
    """Each value is one word to the shell, whether or not the user put quotes round its name."""
    names = "|".join(values)
    field = re.compile(rf"""(["']?)\{{({names})\}}\1""")
    return field.sub(lambda match: shlex.quote(str(values[match[2]])), line)
