"""The steps under "Adding something" in docs/architecture.md, done to a copy of the source."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import write

ROOT = Path(__file__).parents[2]
# Each command's status and output, from one process, since start-up is most of the time.
RUNNER = """
import sys
from wikirescore.cli import run
for line in sys.argv[1:]:
    try:
        print("status", run(line.split()), flush=True)
    except SystemExit:
        pass
"""


def add_line(path, after, line):
    """Put the line into the file, below the first one that matches `after`."""
    text, count = re.subn(
        f"^{after}.*\n",
        lambda found: f"{found[0]}    {line}",
        path.read_text(),
        count=1,
        flags=re.M,
    )
    assert count == 1
    path.write_text(text)


@pytest.fixture
def extended(tmp_path_factory):
    source = tmp_path_factory.mktemp("extended") / "src"
    shutil.copytree(ROOT / "src", source)
    page = (ROOT / "docs/architecture.md").read_text()
    setting, *examples = re.findall(r"```python\n(.*?)```", page, re.S)
    add_line(source / "tuning/settings.py", "    restarts: ", setting)
    for example in examples:
        heading, code = example.split("\n", 1)
        registry, _, path = heading.removeprefix("# ").rpartition(" in ")
        if registry:
            add_line(source / path, registry + r"\b.*= \{", code)
        else:
            (source / path).write_text(code)

    def run(*lines):
        done = subprocess.run(
            [sys.executable, "-c", RUNNER, *lines],
            env=os.environ | {"PYTHONPATH": str(source), "COLUMNS": "1000"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return done.stdout

    run.source = source
    return run


def test_the_new_parts_work_together_and_have_help(extended):
    write("list", ["0 => -1 => a b c e", "0 => -1.1 => a b c d", "1 => -1 => f g h d"])
    write("ref", ["a b c d", "f g h d"])
    write("a.toml", '[tune]\nnbest = "list"\nref = "ref"\npatience = 0\n[test]\nnbest = "list"')
    tune = "tune list --ref ref --model count:d --method equal --folds 0"
    output = extended(
        f"{tune} --patience 2",
        "rescore list --model count:d --by Count0 --out best",
        f"{tune} --patience 0",
        "run a.toml",
        "tune --help",
    )
    assert re.findall(r"status (\d)", output) == ["0", "0", "2", "2"], output
    assert "Count0.uses" in Path("weights.json").read_text()
    assert Path("best").read_text() == Path("ref").read_text()
    assert output.count("patience must be at least 1, not 0") == 2
    for phrase in ("without a gain", "a word's uses", "id => score", "the same weight for all"):
        assert phrase in output


def test_a_scorers_own_setting_reaches_the_weights_and_the_cache(extended):
    field = 'least: Annotated[int, Option("letters in a long word")] = 3\n'
    add_line(extended.source / "wikirescore/inputs/settings.py", "    device: ", field)
    scorer = extended.source / "lm/word_count.py"
    code = scorer.read_text().replace("self, word)", "self, word, least)")
    scorer.write_text(code.replace("self.word = word", "self.word = word * least"))
    write("list", ["0 => -1 => a b c ddd", "0 => -1.1 => a b c dd"])
    write("ref", ["a b c dd"])
    output = extended(
        "score list --model count:d --out three",
        "score list --model count:d --least 2 --out two",
        "tune list --ref ref --model count:d --least 2",
        "rescore list --out best",
    )
    assert re.findall(r"status (\d)", output) == ["0"] * 4, output
    assert "Count0.uses= 1.0" in Path("three").read_text().splitlines()[0]
    assert "Count0.uses= 1.0" in Path("two").read_text().splitlines()[1]
