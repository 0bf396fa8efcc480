import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import sacrebleu

import wikirescore
from tests.helpers import write
from wikirescore.cli import COMMANDS

SCRIPTS = Path(sys.executable).parent


@pytest.fixture
def here(toy, tmp_path, device):
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True)


def bleu(text, reference="test.ref"):
    return sacrebleu.corpus_bleu(
        text.splitlines(), [Path(reference).read_text().splitlines()], tokenize="none", force=True
    ).score


def snapshot():
    return {
        path: path.read_bytes()
        for path in Path().rglob("*")
        if path.is_file() and ".cache" not in path.parts
    }


def test_the_main_job(here, command):
    assert command("build-wikicat", "new-index", "--dump", "wiki.xml")[0] == 0
    status, output, _ = command(
        "train-lm",
        "text",
        "--wiki",
        "new-index",
        "--out",
        "new",
        "--epochs",
        1,
        "--layers",
        "16,16",
    )
    assert (status, "category perplexity" in output) == (0, True)
    shutil.rmtree("new-index")  # the model has its own labels
    figures = json.loads(
        command("tune", "dev.nbest", "--ref", "dev.ref", "--model", "new", "--json")[1]
    )
    assert (
        figures["decoder"]
        < 50
        < figures["cross_validated"]
        <= figures["oracle"]
        == pytest.approx(100)
    )
    status, best, notes = command("rescore", "test.nbest", "--ref", "test.ref")
    assert bleu(best) > 90 and f"BLEU {bleu(best):.2f}" in notes
    found = json.loads(
        command(
            "evaluate", write("best", best), "--ref", "test.ref", "--nbest", "test.nbest", "--json"
        )[1]
    )[0]
    assert found["score"] == pytest.approx(bleu(best)) and found["comparison"]["bootstrap_p"] < 0.01


def test_scoring_first_gives_the_same_translations(here, command):
    command("tune", "dev.nbest", "--ref", "dev.ref", "--model", "lm", "consensus")
    expected = command("rescore", "test.nbest")[1]
    for half in ("dev", "test"):
        command(
            "score", f"{half}.nbest", "--model", "lm", "--model", "consensus", "--out", f"{half}.xz"
        )
    assert command("rescore", "test.xz")[1] == expected
    command("tune", "dev.xz", "--ref", "dev.ref")
    assert command("rescore", "test.xz")[1] == expected


def test_weights_follow_their_folder_and_refuse_a_changed_model(here, command):
    Path("a").mkdir()
    Path("lm").rename("a/lm")
    command("tune", "dev.nbest", "--ref", "dev.ref", "--model", "a/lm", "--out", "a/w.json")
    Path("a").rename("b")
    status, expected, _ = command("rescore", "test.nbest", "--weights", "b/w.json")
    Path("b/lm").rename("moved")
    assert (
        status == 0
        and "name it with --model" in command("rescore", "test.nbest", "--weights", "b/w.json")[2]
    )
    assert (
        command("rescore", "test.nbest", "--weights", "b/w.json", "--model", "moved")[1] == expected
    )
    command("train-lm", "dev.ref", "--out", "b/lm", "--epochs", 1)
    assert "has changed since" in command("rescore", "test.nbest", "--weights", "b/w.json")[2]


def test_a_weights_file_never_runs_code(here, command):
    write(
        "own.py",
        "open('ran', 'w').close()\ndef ends(texts): return [text.endswith('.') for text in texts]",
    )
    command("tune", "dev.nbest", "--ref", "dev.ref", "--model", "py:own.py:ends")
    Path("ran").unlink()
    write(
        "edited.json",
        Path("weights.json").read_text().replace('"name": null', '"name": "py:own.py:ends"'),
    )
    for weights in ("weights.json", "edited.json"):
        assert (
            "name it again with --model"
            in command("rescore", "test.nbest", "--weights", weights)[2]
        )
    assert not Path("ran").exists()
    assert command("rescore", "test.nbest", "--model", "py:own.py:ends")[1].count(".\n") == 40


def test_explain_and_top(command):
    write(
        "list",
        [
            "0 ||| a ||| A= 1 B= 0 ||| 9 ||| 0-0",
            "0 ||| b ||| A= 0 B= 3 ||| 8 ||| 1-1",
            "0 ||| c ||| A= 0 B= 0 ||| 7 ||| 2-2",
            "1 ||| d ||| A= 0 B= 0 ||| 7 ||| 0-0",
        ],
    )
    weights = ["--weights", write("w", "A 2\nB 1\n")]
    assert command("rescore", "list", *weights, "--explain")[1].splitlines() == [
        "sentence 0: the decoder's choice 2 wins",
        "  was      a",
        "  now      b",
        "  for      B +3",
        "  against  A -2",
    ]
    assert command("rescore", "list", *weights, "--top", 2)[1].splitlines() == [
        "0 ||| b ||| A= 0 B= 3 ||| 3.0 ||| 1-1",
        "0 ||| a ||| A= 1 B= 0 ||| 2.0 ||| 0-0",
        "1 ||| d ||| A= 0 B= 0 ||| 0.0 ||| 0-0",
    ]


def test_a_single_score_needs_no_weights(here, command):
    assert bleu(command("rescore", "test.nbest", "--model", "lm", "--by", "LSTM0")[1]) > 90
    values = wikirescore.rescore("test.nbest", models="lm", by="LSTM0").weights.values
    assert {n: value for n, value in values.items() if value} == {
        "LSTM0.word": 1,
        "LSTM0.category": 1,
    }


def test_ids_from_one_carry_over_from_tuning(command):
    write("list", ["1 ||| a b c d ||| F= 0", "2 ||| e f g h ||| F= 0", "2 ||| e ||| F= -1"])
    assert (
        json.loads(
            command("tune", "list", "--ref", write("ref", ["a b c d", "e f g h"]), "--json")[1]
        )["tuned"]
        == 100
    )
    assert command("rescore", "list")[1:] == ("a b c d\ne f g h\n", "")


def test_label(german_index, command):
    output = command(
        "label", german_index.path, write("text", ["Die Säulen tragen das Dach."]), "--articles", 1
    )[1]
    assert "Säulen     Säule > Stütze (Bau) (2) > Bauwesen nach Bauteil (15)" in output
    assert "(nearest)  Bauwesen" in output and "coverage: 16.7% of the words" in output


def test_check(here, command):
    status, output, _ = command("check", "dev.nbest", "--ref", "dev.ref", "--model", "lm")
    assert (status, "0.0% of the words are unknown to LSTM0" in output) == (0, True)
    lines = [f"w{n} x{n} y{n} z{n}" for n in range(12)]
    write(
        "list",
        [
            f"{n} ||| {line} {end} ||| F= {n}"
            for n, line in enumerate(lines)
            for end in ("a@@ b", "c")
            if n != 2
        ],
    )
    status, output, _ = command(
        "check",
        "list",
        "--ref",
        write("ref", ["Extra", *lines[1:6], *lines[7:], "x"]),
        "--model",
        "lm",
    )
    expected = [
        "(id 2)",
        "has capitals",
        "sentences 8 to 12 each fit the previous line",
        "pieces (@@)",
        "not tuned: F",
        "problem: 100.0%",
    ]
    assert status == 1 and [text for text in expected if text not in output] == []
    for name in ("tune", "rescore"):
        assert "seem shifted" in command(name, "list", "--ref", "ref")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("tune nowhere --ref dev.ref", "nowhere: No such file"),
        ("tune dev.nbest --ref nowhere", "nowhere: No such file"),
        ("tune bad.nbest --ref dev.ref", "bad.nbest:241: 2 of 4 fields"),
        ("tune dev.nbest --ref text", "text:41: 1500 lines, but dev.nbest has 40"),
        ("tune dev.nbest --ref dev.ref --model nowhere", "nowhere: no such model"),
        (
            "tune dev.nbest --ref dev.ref --model index/pages",
            "index part: pages', not a wikirescore language model",
        ),
        ("tune dev.nbest --ref dev.ref --out dev.ref", "would replace dev.ref"),
        ("tune dev.nbest --ref dev.ref --model lm --out lm/manifest.json", "part of lm"),
        ("tune dev.nbest --ref dev.ref --folds 1", "1 folds"),
        ("rescore test.nbest --weights nowhere", "make weights with 'wikirescore tune"),
        ("rescore bad.nbest --out text --overwrite", "bad.nbest:241"),
        ("rescore test.nbest --out weights.json", "would replace weights.json"),
        ("rescore test.nbest --out lm/lexicon.json", "is part of"),
        ("rescore test.nbest --out index", "is a folder"),
        ("score dev.nbest --model lm --out dev.nbest", "would replace dev.nbest"),
        ("train-lm nowhere --out lm", "nowhere: No such file"),
        ("train-lm text --out index", "index: exists and is not"),
        ("train-lm text --out .", "would replace text"),
        ("train-ngram text --out text", "would replace text"),
        ("build-wikicat lm --dump wiki.xml", "lm: exists and is not"),
        ("build-wikicat index --dump nowhere", "nowhere: No such file"),
        ("build-wikicat nowhere", "does not exist"),
        ("evaluate text --ref dev.ref", "40 lines, but text has 1500"),
        ("demo --out lm", "lm: exists and is not"),
    ],
)
def test_bad_input_gives_one_message_and_changes_nothing(here, command, words, message):
    write("bad.nbest", Path("dev.nbest").read_text() + "39 ||| cut off")
    command("tune", "dev.nbest", "--ref", "dev.ref", "--model", "lm", "--folds", 0)
    before = snapshot()
    status, output, errors = command(*words.split(), "--quiet")
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors and snapshot() == before


@pytest.mark.parametrize("name", COMMANDS)
def test_help_shows_an_example(name, command, capsys):
    with pytest.raises(SystemExit, match="0"):
        command(name, "--help")
    assert name in capsys.readouterr().out.partition("example:")[2]


def imported_by(*words):
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    code += "; from wikirescore.cli import main; main()"
    done = subprocess.run(
        [sys.executable, "-c", code, *words], capture_output=True, text=True, check=True
    )
    return set(done.stderr.split())


def test_heavy_libraries_load_only_when_needed(here):
    assert not imported_by("--help") & {"numpy", "numba", "pyarrow", "torch"}
    scoring = imported_by("score", "dev.nbest", "--model", "lm", "--device", "cpu")
    assert "numba" in scoring and not scoring & {
        "torch",
        "gensim",
        "sklearn",
        "kenlm",
        "mwparserfromhell",
    }
    training = imported_by(
        "train-lm", "dev.ref", "--wiki", "index", "--out", "new", "--epochs", "1"
    )
    assert "torch" in training and not training & {"gensim", "sklearn", "kenlm", "mwparserfromhell"}


def test_every_public_name_exists():
    assert all(getattr(wikirescore, name).__name__ == name for name in wikirescore.__all__)


def test_standard_input_any_locale_a_closed_pipe_and_a_full_disk():
    data = "".join(f"{n // 2} ||| é{'x' * 99} ||| F= 1\n" for n in range(10000)).encode()
    words = [SCRIPTS / "rescore", "-", "--weights", write("w", "F 1")]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(
        words, env=os.environ | {"PYTHONIOENCODING": "ascii"}, **pipes
    ) as process:
        process.stdin.write(data)
        process.stdin.close()
        assert process.stdout.readline().decode() == f"é{'x' * 99}\n"
        process.stdout.close()
        assert process.stderr.read() == b""
    if Path("/dev/full").exists():
        with open("/dev/full", "wb") as full:
            done = subprocess.run(words, input=data, stdout=full, stderr=subprocess.PIPE)
        assert (done.returncode, done.stderr) == (
            2,
            b"wikirescore: error: No space left on device\n",
        )


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_killed_run_leaves_the_earlier_model(here, command, how):
    before = Path("lm/manifest.json").read_bytes()
    words = [
        SCRIPTS / "wikirescore",
        "train-lm",
        "text",
        "--out",
        "lm",
        "--epochs",
        "999",
        "--patience",
        "999",
    ]
    with subprocess.Popen(
        words,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert "words; " in process.stderr.readline()
        time.sleep(0.5)
        process.send_signal(how)
        assert "Traceback" not in process.stderr.read()
    assert (
        process.returncode in (130, -signal.SIGKILL)
        and Path("lm/manifest.json").read_bytes() == before
    )
    assert command("score", "dev.nbest", "--model", "lm")[0] == 0
    assert command("score", "dev.nbest", "--model", "lm.partial")[0] == 2
    assert (
        command("train-lm", "dev.ref", "--out", "lm", "--epochs", 1)[0] == 0
        and not Path("lm.partial").exists()
    )


@pytest.mark.parametrize(
    "words",
    [
        "build-wikicat index --dump other.xml",
        "train-lm dev.ref --out lm --epochs 1",
        "train-ngram text --out dev.ref --overwrite",
        "score dev.nbest --model length --out dev.ref --overwrite",
    ],
)
def test_a_disk_that_fills_leaves_earlier_outputs(here, command, words):
    write("other.xml", Path("wiki.xml").read_text().replace("One", "Two"))
    assert (
        command(*words.replace("--out ", "--out trial.").replace("index", "trial").split())[0] == 0
    )  # compiles
    before = snapshot()
    done = subprocess.run(
        [SCRIPTS / "wikirescore", *words.split(), "--quiet"],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (6000, 6000)),
    )
    assert (done.returncode, done.stderr.count("\n"), "File too large" in done.stderr) == (
        2,
        1,
        True,
    )
    assert {
        path: data for path, data in snapshot().items() if ".partial" not in str(path)
    } == before


def test_the_demo_improves_its_simulated_lists(command):
    status, output, _ = command("demo")
    found = wikirescore.evaluate(
        "demo/best.txt", "demo/test.ref", nbest="demo/test.simulated.nbest"
    )[0]
    assert (status, "simulated" in output) == (0, True)
    assert found.comparison.interval[0] > 1
    assert "has “neil armstrong" in output and "now        neil armstrong walked" in output
