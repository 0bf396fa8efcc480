import json
import shutil
from pathlib import Path

import pytest
import sacrebleu

import wikirescore
from tests.helpers import write
from wikirescore.experiment.planner import Planner, read_document

EXPERIMENT = """
both-ways = true
[index.wiki]
dump = "wiki.xml"
min-pages = 2
topics = "none"

[train-lm]
text = "text"
layers = [12]
embedding = 8
epochs = 1
[train-lm.word]
seeds = [1, 2]
[train-lm.category]
wiki = "wiki"

[tune]
nbest = "dev.nbest"
ref = "dev.ref"
[test]
nbest = "test.nbest"
ref = "test.ref"

[systems]
features = []
word = "word"
both = { model = ["category", "length"], method = "mert", restarts = 2, against = "word" }
single = { model = "category", by = "LSTM0.word" }
chosen.choose = ["features", "both"]
"""
ROOT = Path(__file__).parents[2]
EXAMPLES = [*ROOT.glob("examples/*.toml"), *ROOT.glob("benchmarks/experiments/*.toml")]


@pytest.fixture(autouse=True)
def here(toy, tmp_path, monkeypatch, device):
    monkeypatch.setattr(
        "rescoring.runtime.devices.thread_count", lambda: 1
    )  # for such tiny networks
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True)


def lines(path):
    return Path(path).read_text().splitlines()


def stamps():
    made = (*Path("a-results").glob("made/*/network*"), *Path("a-results").glob("*/*/outcome.json"))
    return {path.parent.name + path.suffix: path.stat().st_mtime_ns for path in made}


def test_an_experiment_gives_what_the_single_commands_do(command):
    results = json.loads(command("run", write("a.toml", EXPERIMENT), "--json")[1])
    systems = {system["name"]: system for system in results["systems"]}
    command(
        *[
            "train-lm",
            "text",
            "--wiki",
            "index",
            "--layers",
            "12",
            "--embedding",
            "8",
            "--epochs",
            "1",
            "--out",
            "own",
        ]
    )
    outputs, references = [], []
    for tuned_on, scored in (("dev", "test"), ("test", "dev")):
        options = ["--model", "own", "length", "--method", "mert", "--restarts", "2"]
        command("tune", f"{tuned_on}.nbest", "--ref", f"{tuned_on}.ref", *options)
        outputs += command("rescore", f"{scored}.nbest")[1].splitlines()
        references += lines(f"{scored}.ref")
    assert outputs == [
        *lines("a-results/systems/both/test.txt"),
        *lines("a-results/systems/both/tune.txt"),
    ]
    both = systems["both"]
    bleu = sacrebleu.corpus_bleu(outputs, [references], tokenize="none", force=True).score
    assert (
        both["evaluation"]["score"]
        == pytest.approx(bleu)
        == systems["chosen"]["evaluation"]["score"]
    )
    assert both["against"][1]["baseline"] == pytest.approx(
        sum(systems["word"]["evaluation"]["runs"]) / 2
    )
    assert both["costs"]["LSTM0 (category)"] > both["costs"]["Length0 (length)"]
    for name in ("single", "chosen"):
        folder = Path("a-results/systems", name)
        again = command("rescore", "test.nbest", "--weights", folder / "weights.json")[1]
        assert again.splitlines() == lines(folder / "test.txt")
    assert r"\end{document}" in Path("a-results/tables.tex").read_text()


def test_only_what_changed_is_made_again(monkeypatch):
    path = write("a.toml", EXPERIMENT).resolve()
    with monkeypatch.context() as patch:
        patch.setattr("wikirescore.experiment.trials.Trials._choose_among", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            wikirescore.run(path)
    before = stamps()
    with monkeypatch.context() as patch:
        patch.chdir("index")  # paths start from the file, wherever the command does
        wikirescore.run(path)
    assert stamps() == before and len(before) == 7

    def changed():
        earlier = stamps()
        wikirescore.run(path)
        return {name for name, stamp in stamps().items() if stamp != earlier[name]}

    write("a.toml", EXPERIMENT.replace('wiki = "wiki"', 'wiki = "wiki"\ndropout = 0.2'))
    assert changed() == {"category.safetensors", "both.json", "single.json"}
    write("dev.ref", lines("dev.ref")[:-1] + ["another reference ."])
    assert changed() == {"features.json", "word.json", "both.json", "single.json"}
    Path("a-results/made/word.2/network.safetensors").write_bytes(b"damaged")
    assert changed() == {"word.2.safetensors"}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("epochs =", "epoch =", "[train-lm.word]: no key 'epoch'; did you mean 'epochs'?"),
        ("both-ways", "bothways", "did you mean 'both-ways'?"),
        ("restarts", "restart", "[systems.both]: no key 'restart'"),
        ("epochs = 1", 'epochs = "one"', "epochs: invalid int value"),
        ("seeds = [1, 2]", "reverse = 1", "reverse: expected true or false"),
        ('wiki = "wiki"', 'wiki = "wiki"\nfactors = "wrd"', "no factor 'wrd'"),
        ('"test.ref"', '"none.ref"', "there is no none.ref"),
        ('"test.ref"', '"text"', "1500 lines, but test.nbest has 40"),
        ('word = "word"', 'word = "wrd"', "wrd: no such model"),
        ('against = "word"', 'against = "single"', "no system 'single' comes before it"),
        ('against = "word"', "depth = 2", "set it in [tune]"),
        ("features = []", '"../x" = []', "cannot use the name '../x'"),
        ("both-ways = true", 'out = "index"', "wikirescore did not write it"),
        ("[test]", "[test", "not TOML"),
    ],
)
def test_a_faulty_file_is_refused_before_any_work(command, old, new, message):
    status, _, error = command("run", write("a.toml", EXPERIMENT.replace(old, new)))
    assert (status, error.count("\n"), Path("a-results").exists()) == (2, 1, False)
    assert message in error


@pytest.mark.parametrize("path", sorted(EXAMPLES), ids=lambda p: p.name)
def test_the_shipped_files_are_sound(path):
    def touch(table):
        for value in table.values():
            if isinstance(value, dict):
                touch(value)
            for name in value if isinstance(value, list) else [value]:
                if isinstance(name, str) and ("." in name or "/" in name) and ":" not in name:
                    Path(name).parent.mkdir(parents=True, exist_ok=True)
                    Path(name).touch()

    touch(document := read_document(path))
    assert len(Planner(document, path.name).plan().systems) == len(document["systems"])
