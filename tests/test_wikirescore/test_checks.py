"""Inputs that do not belong together are refused, by every command and function alike."""

import json
import os
import random
import shutil
from functools import partial
from pathlib import Path

import pytest

import wikirescore as wr
from tests.helpers import write
from tests.simulated_lists import FOREIGN, lines_of, renumbered, write_list

EXPERIMENT = """
tune = { nbest = "dev.nbest", ref = "dev.ref" }
test = { nbest = "test.nbest", ref = "test.ref" }
systems.plain = []
"""
WITH_REFERENCES = [
    "check dev.nbest --ref dev.ref",
    "tune dev.nbest --ref dev.ref",
    "rescore dev.nbest --ref dev.ref",
    "evaluate best --ref dev.ref",
    "evaluate best --ref dev.ref --nbest dev.nbest",
    "run x.toml",
]
WITH_THE_LIST = [
    *WITH_REFERENCES[:3],
    *WITH_REFERENCES[4:],
    "rescore dev.nbest",
    "export dev.nbest",
]


@pytest.fixture(autouse=True)
def here(command):
    write_list("dev", 1, sentences=100)
    write_list("test", 2, sentences=100)
    write("x.toml", EXPERIMENT)
    wr.tune("dev.nbest", "dev.ref", tuning=wr.Tuning(folds=0)).weights.save("weights.json")
    write("best", wr.rescore("dev.nbest").translations)


def assert_all_refuse(command, lines, message):
    before = Path("weights.json").read_bytes()
    for line in lines:
        status, output, error = command(*line.split())
        assert status in ((1, 2) if line.startswith("check") else (2,)), line
        assert message in output + error, line
    assert Path("weights.json").read_bytes() == before


def shuffled(lines):
    return random.Random(0).sample(lines, len(lines))


BAD_REFERENCES = {
    "another set": (lambda lines: lines_of("test.ref"), "no better than any others"),
    "shuffled": (shuffled, "no better than any others"),
    "the source": (lambda lines: lines_of("dev.src"), "almost no common words"),
    "a header": (lambda lines: ["target", *lines[:-1]], "missing or surplus line"),
    "half shifted": (lambda lines: [*lines[:50], *lines[51:], "x"], "missing or surplus line"),
    "a third shifted by 3": (lambda lines: lines[:66] + lines[69:] + lines[:3], "many of its"),
    "ids": (lambda lines: [f"spk-{n} {line}" for n, line in enumerate(lines)], "start with an id"),
    "numbers": (lambda lines: [f"{n}\t{line}" for n, line in enumerate(lines)], "start with an id"),
    "sclite": (lambda lines: [f"{line} (a_{n})" for n, line in enumerate(lines)], "end with an id"),
    "tags": (lambda lines: [f"<seg id=1>{line}</seg>" for line in lines], "SGML"),
    "columns": (lambda lines: [f"{line.translate(FOREIGN)}\t{line}" for line in lines], "columns"),
    "capitals": (lambda lines: [line.upper() for line in lines], "give --lowercase"),
}


@pytest.mark.parametrize("fault", BAD_REFERENCES)
def test_references_that_are_not_the_lists(command, fault):
    change, message = BAD_REFERENCES[fault]
    write("dev.ref", change(lines_of("dev.ref")))
    assert_all_refuse(command, WITH_REFERENCES, message)
    rescored = wr.rescore("dev.nbest")
    for call in (
        partial(wr.tune, "dev.nbest", "dev.ref"),
        partial(wr.evaluate, "best", "dev.ref"),
        partial(wr.write_html, rescored, "report.html", refs="dev.ref"),
    ):
        with pytest.raises(wr.InputError, match=message):
            call()
    flag = "--lowercase" if fault == "capitals" else "--trust-inputs"
    assert command("evaluate", "best", "--ref", "dev.ref", flag)[0] == 0


def test_a_few_shifted_lines_are_only_a_warning(command):
    lines = lines_of("dev.ref")
    write("dev.ref", [*lines[:40], *lines[41:47], "x", *lines[47:]])
    for line in WITH_REFERENCES[1:]:
        status, _, notes = command(*line.split())
        assert (status, "sentences 42 to 47 each fit the previous line" in notes) == (0, True)


def test_a_baseline_of_other_sentences(command):
    assert command("evaluate", "best", "--ref", "dev.ref", "--baseline", "test.ref")[0] == 2


@pytest.mark.parametrize("sentences", [10, 30, 300])
def test_a_weak_system_is_not_refused(sentences):
    write_list("weak", 3, sentences, most_errors=1)
    assert wr.tune("weak.nbest", "weak.ref", tuning=wr.Tuning(folds=0)).figures.decoder < 12
    assert wr.check(wr.read_nbest("weak.nbest", source="weak.src"), "weak.ref").problems == []


def test_another_sets_source(command):
    lines = [f"{line} --source test.src" for line in WITH_THE_LIST if not line.startswith("run")]
    assert_all_refuse(
        command, [*lines, "score dev.nbest --model length --source test.src"], "--source"
    )


@pytest.mark.parametrize("second", [100, 30, 2])
def test_shards_that_each_count_from_0(command, second):
    expected = wr.rescore("dev.nbest").translations + wr.rescore("test.nbest").translations[:second]
    write("dev.nbest", lines_of("dev.nbest") + lines_of("test.nbest")[: 6 * second])
    assert_all_refuse(command, WITH_THE_LIST, "dev.nbest:601: the ids start again")
    assert command("rescore", "dev.nbest", "--shards")[1].splitlines() == expected


@pytest.mark.parametrize("change", [sorted, shuffled, partial(sorted, key=lambda x: int(x[:2]))])
def test_shards_that_were_joined_and_then_sorted(command, change):
    write("dev.nbest", change(lines_of("dev.nbest") + lines_of("test.nbest")))
    assert_all_refuse(command, WITH_THE_LIST, "--shards")


def test_more_hypotheses_of_the_same_sentences_are_no_shards():
    lines, expected = lines_of("dev.nbest"), wr.rescore("dev.nbest").translations
    for ranks in ([[0, 1, 2], [3, 4, 5]], [[rank] for rank in range(6)]):
        write("list", [line for each in ranks for n, line in enumerate(lines) if n % 6 in each])
        assert wr.rescore("list").translations == expected


def test_lists_of_different_sentences_are_not_merged(command):
    line = "tune dev.nbest test.nbest --ref dev.ref test.ref"
    assert_all_refuse(command, [line], "does not translate the same sentences")
    write("deeper", lines_of("dev.nbest")[1::2])
    assert command("tune", "dev.nbest", "deeper", "--ref", "dev.ref")[0] == 0


def test_ids_from_1_that_nothing_settles(command):
    write("test.nbest", renumbered(lines_of("dev.nbest"), 1))
    assert_all_refuse(command, ["rescore test.nbest", "check test.nbest"], "give --first-id 1")
    for settled in ("--first-id 1", "--ref dev.ref", "--source dev.src"):
        assert command("rescore", "test.nbest", *settled.split())[1] == Path("best").read_text()


def test_hypotheses_that_are_all_empty(command):
    write("dev.nbest", [f"{n // 2} |||  ||| LM0= -1 TM0= {n} ||| -1" for n in range(200)])
    assert_all_refuse(command, WITH_THE_LIST, "every hypothesis is empty")


@pytest.mark.parametrize("change", [sorted, shuffled])
def test_a_list_without_totals_whose_order_is_lost(command, change):
    lines = [line.rpartition(" ||| ")[0] for line in lines_of("dev.nbest")]
    write("dev.nbest", lines)
    assert command("tune", "dev.nbest", "--ref", "dev.ref")[0] == 0
    write("dev.nbest", change(lines))
    assert_all_refuse(command, WITH_REFERENCES[:3], "nothing shows what the decoder chose")


def test_systems_that_were_joined_end_to_end(command):
    texts = [line.split(" ||| ")[1] for line in lines_of("dev.nbest")]
    command("tune", write("pasted", texts), "--ref", "dev.ref", "--per-sentence", 6)
    write("joined", [text for rank in range(6) for text in texts[rank::6]])
    assert_all_refuse(command, ["rescore joined", "rescore joined --per-sentence 6"], "paste")


def test_totals_that_have_become_costs_or_the_reverse(command):
    write("costs", [line.replace("||| -", "||| ") for line in lines_of("dev.nbest")])
    assert_all_refuse(command, ["rescore costs"], "run the other way")
    command("tune", "costs", "--ref", "dev.ref")
    assert_all_refuse(command, ["rescore test.nbest"], "run the other way")
    assert (
        command("rescore", write("shuffled", shuffled(lines_of("costs"))))[1]
        == (command("rescore", "costs")[1])
    )


def test_a_list_that_ends_inside_its_last_total(command):
    text = Path("dev.nbest").read_text()
    assert command("rescore", write("unended", text.rstrip()))[0] == 0
    write("dev.nbest", text[:-6])
    assert_all_refuse(command, WITH_THE_LIST, "dev.nbest:600: has no line end")


def test_an_experiment_that_tests_on_its_tuning_sentences_says_so(command):
    write("x.toml", EXPERIMENT.replace("test.", "dev."))
    assert "new text will gain less" in command("run", "x.toml")[2]
    assert "new text will gain less" in Path("x-results/report.html").read_text()


def test_ids_in_the_translations_are_refused_and_call_signs_are_not():
    def starting(name, form):
        return write(name + "2", [f"{form.format(n)} {x}" for n, x in enumerate(lines_of(name))])

    with pytest.raises(wr.InputError, match="best2: its lines start with an id"):
        wr.evaluate(starting("best", "utt{}-1"), "dev.ref")
    assert wr.evaluate(starting("best", "BA1{}"), starting("dev.ref", "BA1{}"))[0].score > 50


OWN_CODE = """
def good(texts): return [-len(set(text.split()) & {"bala", "bale", "bali"}) for text in texts]
def long(texts): return [len(text) for text in texts]
"""


def test_own_scorers_are_matched_by_name(command):
    write("own.py", OWN_CODE), write("other.py", OWN_CODE.replace("len(text)", "text.count('a')"))
    models = ["py:own.py:good", "py:own.py:long", "py:other.py:long"]
    command("tune", "dev.nbest", "--ref", "dev.ref", "--model", *models, "--fix", "Function1=3")
    first, second = (wr.rescore("test.nbest", models=models[::step]).scores for step in (1, -1))
    assert (first == second).all()
    status, _, error = command("rescore", "test.nbest", "--model", *models[1:], models[1])
    assert (status, "own code (good)" in error) == (2, True)
    write("other.py", OWN_CODE.replace("len(text)", "-len(text)"))
    assert "other.py: has changed" in command("rescore", "test.nbest", "--model", *models)[2]


def test_lambdas_and_objects_are_told_apart():
    class Counting:
        kind, fingerprint = "Function", None

        def __init__(self, letter):
            self.letter = letter

        def score(self, table):
            return {"score": [line.count(self.letter) for line in table.tokens.lines()]}

    models = [lambda texts: [len(t) for t in texts], lambda texts: [t.count("a") for t in texts]]
    models += [Counting("a"), Counting("e")]
    bounds = {f"Function{n}": (n + 1.0, n + 1.0) for n in range(4)}
    weights = wr.tune("dev.nbest", "dev.ref", models, tuning=wr.Tuning(bounds=bounds)).weights
    first, second = (wr.rescore("test.nbest", weights, models=models[::s]).scores for s in (1, -1))
    assert (first == second).all()


@pytest.mark.parametrize(
    ("names", "headers"),
    [
        (["{}.lm", "{}.tm"], False),
        (["lm/{}", "tm/{}"], False),
        (["{}1", "2{}"], True),
        (["{}.lm", "{0}.{0}2"], False),
    ],
)
def test_files_of_scores_are_matched_by_name(command, names, headers):
    rng = random.Random(0)
    for half in ("dev", "test"):
        for number, name in enumerate(names):
            Path(name).parent.mkdir(exist_ok=True)
            write(name.format(half), [f"c{number}"] * headers + [rng.random() for _ in range(600)])
    dev, test = ([name.format(half) for name in names] for half in ("dev", "test"))
    command("tune", "dev.nbest", "--ref", "dev.ref", "--columns", *dev, "--fix", "File0=50")
    expected = command("rescore", "test.nbest", "--columns", *test)[1]
    assert expected and command("rescore", "test.nbest", "--columns", *test[::-1])[1] == expected
    table = wr.read_nbest("test.nbest", columns=test[::-1])
    assert wr.rescore(table).translations == expected.splitlines()


@pytest.mark.parametrize(
    "flag", ["--bfloat16", "--prompt x", "--skip-normaliser", "--topic-per hypothesis"]
)
def test_a_setting_that_the_weights_were_not_tuned_with(command, toy, flag):
    command("tune", toy / "dev.nbest", "--ref", toy / "dev.ref", "--model", toy / "lm")
    status, _, error = command("rescore", toy / "test.nbest", *flag.split())
    assert (status, flag.split()[0] in error) == (2, True)
    assert command("rescore", toy / "test.nbest", "--topic-per", "list", "--lang", "en")[0] == 0


def test_references_from_a_pipe_are_read_once(command):
    reader, writer = os.pipe()
    os.write(writer, Path("dev.ref").read_bytes()), os.close(writer)
    assert (
        command("rescore", "dev.nbest", "--ref", f"/dev/fd/{reader}", "--report", "r.html")[0] == 0
    )
    os.close(reader)
    assert "BLEU" in Path("r.html").read_text()


class TestAnExperimentsFileAloneDecides:
    INDEX = (
        '[index.wiki]\ndump = "wiki.jsonl"\n{}\n[train-ngram.n]\ntext = "dev.ref"\nwiki = "wiki"\n'
    )

    @pytest.fixture(autouse=True)
    def dump(self):
        pages = [{"title": w, "text": f"{w} bala", "categories": ["A"]} for w in ("bale", "bali")]
        write("wiki.jsonl", list(map(json.dumps, pages)))

    def test_a_deleted_key_goes(self, command):
        for keys in ('min-pages = 1\ntopics = "tfidf"', 'topics = "none"'):
            write("x.toml", EXPERIMENT + self.INDEX.format(keys))
            assert command("run", "x.toml")[0] == 0
        index = wr.Index("x-results/made/wiki")
        assert (index.settings.labelling, index.spaces) == (wr.Labelling(), [])
        assert not list(Path("x-results").rglob("made/*previous*"))

    def test_an_edited_table_is_kept(self, command):
        command("run", "x.toml")
        write("x-results/tables.tex", "edited")
        command("run", "x.toml"), command("run", "x.toml")
        kept = {path.name: path.read_text() for path in Path("x-results").glob("*previous*")}
        assert kept == {"tables.previous.tex": "edited"}

    def test_a_copy_makes_nothing_again(self, command, tmp_path):
        systems = EXPERIMENT.replace("plain = []", 'plain = "n"')
        write("x.toml", systems + self.INDEX.format('topics = "none"'))
        expected = command("run", "x.toml")[1]
        shutil.copytree(tmp_path, "copy", copy_function=shutil.copy, ignore=lambda *_: ["copy"])
        _, output, notes = command("run", "copy/x.toml")
        assert output == expected and not {"making", "building", "trying"} & set(notes.split())
