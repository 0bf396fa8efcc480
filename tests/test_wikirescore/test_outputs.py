"""No file of the user's is lost."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import wikirescore as wr
from lm.model import Model
from lm.training.task import Prediction
from rescoring.storage import staging
from tests.helpers import write
from tests.simulated_lists import lines_of

TINY = "--layers 8 --embedding 8 --epochs 1 --batch-words 900"
WRITERS = {
    "translations": "rescore dev.nbest --by TM0 --out",
    "list": "score dev.nbest --model length --out",
    "weights": "tune dev.nbest --ref dev.ref --folds 0 --out",
    "report": "rescore dev.nbest --by TM0 --report",
    "exported": "export dev.nbest --weights tuned.json --out",
    "arpa": "train-ngram dev.ref --order 2 --out",
}


@pytest.fixture(autouse=True)
def here(toy, tmp_path):
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True)
    wr.Weights({"TM0[0]": 1, "TM0[1]": 3}).save("tuned.json")


@pytest.fixture
def run(command):
    return lambda line: command(*line.split(), "--threads", 1)


@pytest.fixture(params=["attributes", "records"])
def marks(request, monkeypatch, tmp_path):
    """Both ways of recognising a plain text output."""
    monkeypatch.setattr("platformdirs.user_state_path", lambda name: tmp_path / ".state")
    if request.param == "records":
        monkeypatch.delattr(os, "setxattr", raising=False)
        monkeypatch.delattr(os, "getxattr", raising=False)


@pytest.mark.parametrize("kind", WRITERS)
def test_an_output_replaces_only_its_own_kind(run, marks, kind):
    for name, line in WRITERS.items():
        assert run(f"{line} {name}")[0] == 0
    assert run(f"{WRITERS[kind]} {kind}")[0] == 0
    for other in [*WRITERS.keys() - {kind}, "test.ref", "lm/lexicon.json"]:
        before = Path(other).read_bytes()
        status, _, error = run(f"{WRITERS[kind]} {other}")
        assert (status, "--overwrite" in error, Path(other).read_bytes()) == (2, True, before)
    assert run(f"{WRITERS[kind]} {write('empty', '')}")[0] == 0
    assert run(f"{WRITERS[kind]} test.ref --overwrite")[0] == 0
    an_input = "dev.ref" if kind == "arpa" else "dev.nbest"
    assert "would replace" in run(f"{WRITERS[kind]} {an_input} --overwrite")[2]


@pytest.mark.parametrize("kind", ["translations", "report"])
def test_an_edited_output_is_the_users_own(run, marks, kind):
    run(f"{WRITERS[kind]} best")
    write("best", [*lines_of("best"), "post-edited"])
    assert run(f"{WRITERS[kind]} best")[0] == 2


def test_an_input_is_known_through_a_redirection_and_after_tuning(run):
    run(f"{WRITERS['list']} scored")
    with open("scored", "rb") as file:
        assert (
            "is also the input"
            in run(f"score /dev/fd/{file.fileno()} --model length --out scored")[2]
        )
    with pytest.raises(wr.InputError, match="would replace"):
        wr.tune("dev.nbest", "dev.ref").weights.save("dev.ref", overwrite=True)


def test_the_functions_follow_the_same_rule():
    table = wr.read_nbest("dev.nbest", source="test.ref")
    rescored = wr.rescore(table, "tuned.json", refs="dev.ref")
    savers = [
        lambda path, **how: wr.write_nbest(rescored.table, path, **how),
        lambda path, **how: wr.write_html(rescored, path, **how),
        wr.export(rescored.table, "tuned.json").save,
    ]
    for save in [*savers, rescored.weights.save]:
        with pytest.raises(wr.InputError, match="text: exists"):
            save("text")
    for save in savers:
        for an_input in ("dev.nbest", "test.ref", "dev.ref"):
            with pytest.raises(wr.InputError, match="would replace"):
                save(an_input, overwrite=True)


def test_the_earlier_weights_take_no_name_that_is_in_use(run):
    run(f"{WRITERS['weights']} w.json")
    write("w.previous.json", "mine")
    assert "w.previous.json: exists" in run(f"{WRITERS['weights']} w.json")[2]
    shutil.copy("tuned.json", "w.previous.json")
    assert "would replace" in run(f"{WRITERS['weights']} w.json --start w.previous.json")[2]
    assert run(f"{WRITERS['weights']} w.json --start w.json")[0] == 0


def test_a_private_file_stays_private(run):
    Path("tuned.json").chmod(0o600)
    run(f"{WRITERS['weights']} tuned.json")
    assert Path("tuned.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/3"])
def test_an_open_file_is_appended_to(name):
    write("log", ["earlier"])
    line = f"'{sys.executable}' -m wikirescore {WRITERS['translations']} {name} >>log 3>>log"
    subprocess.run(line, shell=True, check=True)
    assert lines_of("log") == ["earlier", *wr.rescore("dev.nbest", by="TM0").translations]


def test_weights_can_go_to_standard_output(run):
    _, weights, figures = run(f"{WRITERS['weights']} - --model lm")
    assert json.loads(weights)["scorers"]["LSTM0"]["path"] == "lm" and "tuned BLEU" in figures
    assert not Path("-").exists()


@pytest.mark.parametrize(
    ("line", "kept"),
    [
        (f"train-lm {{}}.ref {TINY} --out made", "made.previous{}/manifest.json"),
        ("train-ngram {}.ref --order 2 --out made.arpa", "made.previous{}.arpa"),
        ("build-wikicat made --topics none --dump {}.jsonl", "made.previous{}/manifest.json"),
        (
            "nmt train --source {0}.ref --target {0}.ref --width 8 --epochs 1 --out made",
            "made.previous{}/manifest.json",
        ),
    ],
    ids=["lm", "arpa", "index", "nmt"],
)
def test_what_took_long_to_make_is_kept(run, line, kept):
    for half in ("dev", "test"):
        write(f"{half}.jsonl", [json.dumps({"text": text}) for text in lines_of(f"{half}.ref")])
    current = Path(kept.replace(".previous{}", ""))
    run(line.format("dev"))
    first = current.read_bytes()
    assert run(line.format("dev"))[0] == 0 and not Path(kept.format("")).exists()
    assert "from scratch" in run(line.format("test"))[2]
    second = current.read_bytes()
    run(line.format("dev"))
    assert [Path(kept.format(n)).read_bytes() for n in ("", 2)] == [first, second]
    run(line.format("test") + " --overwrite")
    assert current.read_bytes() == second and not Path(kept.format(3)).exists()


@pytest.mark.parametrize("own", [".git/HEAD", "model/manifest.json", "pages/notes.txt", ".notes"])
def test_an_index_with_the_users_files_is_added_to_but_not_replaced(run, own):
    Path("index", own).parent.mkdir(exist_ok=True)
    write(f"index/{own}", "{}")
    write("index/.DS_Store", "litter")
    os.utime("wiki.xml", (1, 1))  # as a copy or a second download has
    status, _, notes = run("build-wikicat index --dump wiki.xml --min-pages 3")
    assert (status, "building" in notes) == (0, False)
    write("other.xml", Path("wiki.xml").read_text().replace("One", "Two"))
    status, _, error = run("build-wikicat index --dump other.xml --overwrite")
    assert (
        status == 2
        and f"would delete {own.removesuffix('/HEAD').removesuffix('/manifest.json')}," in error
    )
    assert Path("index", own).exists()


@pytest.mark.parametrize("damage", [None, "{", '{"kind": "wikirescore %s", "format": 1}'])
@pytest.mark.parametrize(
    ("folder", "kind", "remedy"),
    [
        ("lm", "language model", f"train-lm dev.ref {TINY} --out lm"),
        ("index", "index", "build-wikicat index --dump wiki.xml --topics none"),
    ],
    ids=["lm", "index"],
)
def test_a_folder_with_a_damaged_manifest_can_be_made_again(run, folder, kind, remedy, damage):
    manifest = Path(folder, "manifest.json")
    write(manifest, damage.replace("%s", kind)) if damage else manifest.unlink()
    assert run(remedy)[0] == 0
    assert json.loads(manifest.read_text())["settings"]


def test_training_that_diverges_leaves_its_best_weights(run, monkeypatch):
    figures = iter([9.0, 7.0, 8.0, float("nan")])
    monkeypatch.setattr(Prediction, "perplexity", lambda task: {"word": next(figures)})
    status, _, notes = run(f"train-lm text {TINY} --out new")
    assert (status, "diverged" in notes) == (0, True)
    assert Model.load("new").settings.best.perplexity == {"word": 7}


def test_the_lock_is_closed_before_its_folder_goes(monkeypatch):
    import filelock

    events = []
    release, remove = filelock.FileLock.release, staging._remove_if_unused
    monkeypatch.setattr(
        filelock.FileLock, "release", lambda *a, **k: (release(*a, **k), events.append("closed"))
    )
    monkeypatch.setattr(
        staging, "_remove_if_unused", lambda root: (events.append("removed"), remove(root))
    )
    with staging.workspace(Path("out"), 1):
        pass
    assert events.index("closed") < events.index("removed") and not Path("out.partial").exists()
