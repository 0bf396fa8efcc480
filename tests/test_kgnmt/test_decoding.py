from itertools import product

import numpy as np
import pytest
import torch

from kgnmt.decoding.beam import _largest, beam_search
from kgnmt.decoding.forced import paired_scores, shared_scores
from kgnmt.decoding.stepper import Ready
from kgnmt.network.parts import Dropout
from kgnmt.network.routes import TRANSLATION, Network, padded
from kgnmt.settings import Search, Size
from kgnmt.text.side import END, Side, Spelling
from kgnmt.training.loss import SmoothedLoss
from rescoring.arrays import offsets_from_lengths
from rescoring.text.tokens import Tokens

UNITS = 5


def tokens(rows):
    ids = np.array([unit for row in rows for unit in row], np.int64)
    return Tokens([], ids, offsets_from_lengths([len(row) for row in rows]))


@pytest.fixture(params=["transformer", "rnn"])
def ready(request, device):
    torch.manual_seed(3)
    torch.set_num_threads(1)
    side = Side(Spelling(granularity="word", lowercase=False, tokenised=True, units=["x"] * UNITS))
    network = Network(request.param, Size(width=16, heads=2, feed_forward=8), side, side, [], 0)
    for weight in network.parameters():  # so that the choice of unit is not a foregone one
        weight.data += 0.3 * torch.randn_like(weight)
    return Ready.of(network.to(device.name).eval().requires_grad_(False).routes[TRANSLATION])


@pytest.fixture
def sources():
    rng = np.random.default_rng(0)
    return [rng.integers(1, UNITS, rng.integers(1, 8)).tolist() for _ in range(12)]


def next_scores(ready, source, prefix):
    """By a plain pass over one sentence, with no cache or batch."""
    return ready.output(ready.route.states(tokens([source]), tokens([prefix]))[0][-1]).log_softmax(
        0
    )


def test_a_beam_of_one_is_greedy_search(ready, sources):
    found = beam_search(ready, tokens(sources), Search(beam=1))
    for source, (best,) in zip(sources, found, strict=True):
        greedy = [1 + int(next_scores(ready, source, [])[1:].argmax())]
        while len(greedy) < 2 * len(source) + 10:
            if (unit := int(next_scores(ready, source, greedy).argmax())) == END:
                break
            greedy.append(unit)
        assert best.units == greedy


def test_forced_scores_equal_beam_scores(ready, sources, device):
    found = beam_search(ready, tokens(sources), Search(beam=6))
    sentences = np.array([n for n, each in enumerate(found) for _ in each])
    targets = tokens([one.units for each in found for one in each])
    expected = [one.log_probability for each in found for one in each]
    assert len(expected) == 6 * len(sources)
    shared = shared_scores(ready, tokens(sources), targets, sentences)
    np.testing.assert_allclose(shared, expected, atol=device.tolerance)
    alone = paired_scores(ready, tokens(sources).take(sentences), targets)
    np.testing.assert_allclose(alone, expected, atol=device.tolerance)


def test_a_wide_beam_finds_what_brute_force_does(ready, sources, device):
    every = [list(units) for n in (1, 2, 3) for units in product(range(1, UNITS), repeat=n)]
    found = beam_search(ready, tokens(sources), Search(beam=100), most_units=3)
    for source, each in zip(sources, found, strict=True):
        scores = paired_scores(ready, tokens([source] * len(every)), tokens(every))
        ranked = np.sort(scores / [len(units) + 1 for units in every])[::-1]
        np.testing.assert_allclose([one.score for one in each], ranked, atol=device.tolerance)


@pytest.mark.parametrize("ready", ["rnn"], indirect=True)
def test_each_unit_is_aligned_with_the_word_that_a_plain_pass_attends_to(ready, sources):
    route, found = ready.route, beam_search(ready, tokens(sources), Search(beam=3), aligns=True)
    for source, one in ((s, one) for s, each in zip(sources, found, strict=True) for one in each):
        encoded, mask = route.encode(padded(tokens([source]), route.device))
        x = route.writes(torch.tensor([[END, *one.units[:-1]]], device=route.device))
        step = route.decoder._run(x, route.decoder.start(encoded, mask)[1], encoded, mask, None)
        assert one.attended == step.attention[0, :, :-1].argmax(1).tolist()


def test_the_blockwise_top_equals_torchs(device):
    scores = torch.randn(20, 5001, generator=torch.Generator().manual_seed(0)).to(device.name)
    scores[0, -1] = 9
    np.testing.assert_array_equal(_largest(scores, 6)[1], scores.topk(6).indices.cpu())


def test_the_loss_and_its_gradients_equal_torchs(device):
    torch.manual_seed(0)
    states, table = (torch.randn(n, 6, requires_grad=True, device=device.name) for n in (9, 7))
    targets = torch.randint(7, (9,), device=device.name)
    weights = (torch.arange(9, device=device.name) < 7).float()
    ours = SmoothedLoss.apply(states, table, targets, weights, 0.1)
    theirs = torch.nn.functional.cross_entropy(
        states[:7] @ table.T, targets[:7], reduction="sum", label_smoothing=0.1
    )
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        *(torch.autograd.grad(2 * x, (states, table)) for x in (ours, theirs))
    )


def test_dropout_drops_its_share_and_keeps_the_mean(device):
    torch.manual_seed(0)
    kept = Dropout(0.25)(torch.ones(100_001, device=device.name)).cpu()
    assert (kept == 0).float().mean() == pytest.approx(0.25, abs=0.01)
    assert kept.mean() == pytest.approx(1, abs=0.01)
