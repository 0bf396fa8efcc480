import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from tests import toy_decoder
from tests.helpers import write
from wikirescore import Decoding, InputError, Tuning, Weights, tune_decoder

DECODER = shlex.join([sys.executable, "-S", toy_decoder.__file__])
CONFIG = "# mine\n[feature]\nKENLM name=LM0\n\n[weight]\nTM0= 0.1\nLM0= 0.9\n\n[stack]\n100\n"
SMALL = Decoding(work="a b; touch hacked", nbest_size=4)


@pytest.fixture(autouse=True)
def files():
    rng = np.random.default_rng(0)
    words = [["".join(rng.choice(list("abcdefgh"), 5)) for _ in range(5)] for _ in range(40)]
    write("source", [" ".join(f"{word}/{word[::-1]}" for word in line) for line in words])
    write("ref", [" ".join(line) for line in words])
    write("moses.ini", CONFIG)


def loop(decoder=DECODER, **options):
    return tune_decoder(decoder, "moses.ini", "source", "ref", decoding=SMALL, **options)


def calls():
    return len(Path("calls").read_text().splitlines())


@pytest.mark.parametrize("method", ["listnet", "mert"])
def test_it_finds_the_weights_and_changes_nothing_else(method):
    tuned = loop(tuning=Tuning(method=method))
    assert tuned.runs[0].score < 50 and tuned.runs[tuned.best - 1].score > 90
    assert "stopped changing" in tuned.reason
    weights = Weights.load(tuned.config).values
    assert weights["TM0"] > 2 * abs(weights["LM0"])
    lines = zip(Path(tuned.config).read_text().split("\n"), CONFIG.split("\n"), strict=True)
    assert [old for new, old in lines if new != old] == ["TM0= 0.1", "LM0= 0.9"]
    assert Path("moses.ini").read_text() == CONFIG
    assert not Path("hacked").exists()


def test_a_failed_decode_loses_nothing_and_the_loop_resumes():
    write("fail-run2.moses.ini", "")
    with pytest.raises(InputError, match="ended with status 1.*out of memory"):
        loop()
    Path("fail-run2.moses.ini").unlink()
    resumed = loop()
    assert calls() == len(resumed.runs) + 1
    assert loop("false") == resumed  # every run is there
    write("moses.ini", CONFIG.replace("0.9", "0.8"))
    with pytest.raises(InputError, match="has runs with other models"):
        loop()


def test_a_list_that_is_cut_short_is_not_kept():
    with pytest.raises(InputError, match="40 lines, but .* has 3 sentences"):
        loop(f"head -3 {{source}} | {DECODER} -config '{{config}}' -n-best-list /dev/stdout 4 x")
    assert not list(Path(SMALL.work).glob("*.gz"))


def test_a_mistyped_placeholder_is_named():
    with pytest.raises(InputError, match="has no {nbest}"):
        loop("echo {config} {nbset}")


def test_the_command(command):
    inputs = [
        "tune",
        "--decoder",
        DECODER,
        "--start",
        "moses.ini",
        "--source",
        "source",
        "--ref",
        "ref",
    ]
    assert "would replace moses.ini" in command(*inputs, "--out", "moses.ini")[2]
    assert "leave out any list" in command(*inputs, "--model", "consensus")[2]
    assert not Path("calls").exists()
    status, out, _ = command(*inputs, "--max-runs", 2, "--nbest-size", 3)
    assert (status, calls()) == (0, 2)
    assert "mert-work/moses.ini, from run 2" in out
