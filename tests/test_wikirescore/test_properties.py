"""Seeded properties of the whole chain, on simulated lists."""

import json
import random
from importlib.util import find_spec
from pathlib import Path

import pytest

import wikirescore as wr
from tests.helpers import write
from tests.simulated_lists import lines_of, renumbered, write_list

STRAY_TOKENS = "UNK &amp; x@@ ##x ▁x Ġx x￭ @-@ a|B |0-1| a.m. <0x41> Über 猫。 ' \" </s>"
STRAY_VALUES = ["-0.01", "0", "1e6", "-1e6"]
QUICK = wr.Tuning(folds=0)


def tuned(*lists, **options):
    return wr.tune(list(lists), "dev.ref", tuning=QUICK, **options)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("style", ["tokenised", "raw", "unpunctuated", "pieces"])
def test_one_token_or_value_changes_at_most_its_sentence(labelled, style):
    changes = {
        "tokenised": str,
        "raw": lambda line: line.replace(" .", "."),
        "unpunctuated": lambda line: line.replace(" .", ""),
        "pieces": lambda line: line.replace("az", "a@@ z"),
    }
    write("dev.nbest", list(map(changes[style], write_list("dev", 1, labelled=labelled))))
    lines = list(map(changes[style], write_list("test", 2, labelled=labelled)))
    wr.train_ngram("dev.ref", "arpa", order=2)
    models = ["length", "consensus"]
    if find_spec("kenlm"):
        models.append("arpa")
    weights = tuned("dev.nbest", models=models).weights
    expected, rng = wr.rescore(write("list", lines), weights), random.Random(0)
    for stray in [*STRAY_TOKENS.split(), *STRAY_VALUES * 2]:
        row = rng.randrange(len(lines))
        words = lines[row].split(" ")
        if stray in STRAY_VALUES:
            words[-rng.choice([1, 3] if labelled else [1, 2])] = stray
        else:
            words[rng.randrange(2, 6)] = stray
        found = wr.rescore(
            write("list", [*lines[:row], " ".join(words), *lines[row + 1 :]]), weights
        )
        moved = {place // 6 for place in (found.scores != expected.scores).nonzero()[0]}
        assert moved <= {row // 6} and len(found.translations) == 60, stray


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("order", ["shuffled", "sorted", "reversed", "by feature", "partly"])
def test_any_order_of_lines_gives_the_same_result(order, seed):
    lines, rng = write_list("dev", seed), random.Random(seed)
    changed = {
        "shuffled": rng.sample(lines, len(lines)),
        "sorted": sorted(lines),
        "reversed": lines[::-1],
        "by feature": sorted(lines, key=lambda line: line.split("TM0=")[1], reverse=True),
        "partly": sorted(lines[:120]) + lines[120:],
    }[order]
    expected, found = tuned("dev.nbest"), tuned(write("list", changed))
    assert (found.figures, found.weights) == (expected.figures, expected.weights)
    assert wr.rescore("list", expected.weights).translations == (
        wr.rescore("dev.nbest", expected.weights).translations
    )


def test_any_order_of_shards_or_merged_lists_gives_the_same_result():
    lines = write_list("dev", 1)
    expected = tuned("dev.nbest")
    shards = [lines[start : start + 120] for start in (240, 0, 120)]
    assert tuned(write("list", sum(shards, []))).figures == expected.figures
    write("a", lines[::2]), write("b", lines[1::2])
    assert (
        tuned("a", "b").figures.oracle == tuned("b", "a").figures.oracle == expected.figures.oracle
    )


def test_any_order_of_scorers_or_features_gives_the_same_translations():
    write_list("dev", 1)
    lines = write_list("test", 2)
    first, second = (
        tuned("dev.nbest", models=["length", "consensus"][::step]).weights for step in (1, -1)
    )
    fields = [line.split(" ||| ") for line in lines]
    swapped = [
        f"{n} ||| {t} ||| TM0={f.split('TM0=')[1]} {f.split(' TM0')[0]} ||| {s}"
        for n, t, f, s in fields
    ]
    expected = wr.rescore("test.nbest", first).translations
    assert wr.rescore(write("swapped", swapped), second).translations == expected


@pytest.mark.parametrize("seed", range(5))
def test_the_output_has_one_line_per_sentence(command, seed):
    rng, first_id = random.Random(seed), seed % 2
    lines = write_list("dev", seed, sentences=20)
    gone = set(rng.sample(range(1, 19), 4))
    lines = [line for line in lines if int(line.split()[0]) not in gone]
    odd = ["\r", "\u2028", "\x0c", "\x85", "\t", "\x1c"]
    lines = [line.replace(" .", f"{rng.choice(odd)}.") for line in lines]
    write("list", renumbered(rng.sample(lines, len(lines)), first_id))
    output = command("rescore", "list", "--by", "TM0", "--source", "dev.src")[1].split("\n")
    assert len(output) == 21 and {n for n, line in enumerate(output[:-1]) if not line} == gone


@pytest.mark.parametrize("labelled", [True, False])
def test_a_command_its_function_and_an_experiment_agree(command, labelled):
    write_list("dev", 1, labelled=labelled)
    lines = write_list("test", 2, labelled=labelled)
    # Alone, this list's second column would be taken for a log-probability.
    write(
        "test.nbest",
        [
            line if n % 4 or labelled else line.rpartition(" ")[0] + " -1"
            for n, line in enumerate(lines)
        ],
    )
    write(
        "x.toml",
        'tune = { nbest = "dev.nbest", ref = "dev.ref" }\n'
        'test = { nbest = "test.nbest", ref = "test.ref" }\nsystems.one = "consensus"',
    )
    figures = json.loads(
        command(*["tune", "dev.nbest", "--ref", "dev.ref", "--model", "consensus", "--json"])[1]
    )
    result = wr.tune("dev.nbest", "dev.ref", "consensus")
    wr.run("x.toml")
    assert figures["tuned"] == result.figures.tuned
    assert wr.Weights.load("weights.json") == result.weights
    assert wr.Weights.load("x-results/systems/one/weights.json") == result.weights
    assert (
        command("rescore", "test.nbest")[1].splitlines()
        == wr.rescore(wr.read_nbest("test.nbest"), result.weights).translations
        == lines_of(Path("x-results/systems/one/test.txt"))
    )
