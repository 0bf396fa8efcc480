from itertools import product

import numpy as np
import pytest
import torch

from kgnmt.decoding.beam import beam_search
from kgnmt.decoding.forced import score_nbest, score_pairs
from kgnmt.decoding.incremental import InferenceModel
from kgnmt.decoding.top_k import top_k
from kgnmt.network.parts import Dropout
from kgnmt.network.routes import TRANSLATION, NmtNetwork, pad_batch
from kgnmt.settings import Search, Size
from kgnmt.text.side import END, Side, TokeniserSettings
from kgnmt.training.loss import SmoothedLoss
from rescoring.arrays import offsets_from_lengths
from rescoring.text.tokens import Tokens

VOCABULARY_SIZE = 5


def tokens(rows):
    ids = np.array([unit for row in rows for unit in row], np.int64)
    return Tokens([], ids, offsets_from_lengths([len(row) for row in rows]))


@pytest.fixture(params=["transformer", "rnn"])
def model(request, device):
    torch.manual_seed(3)
    torch.set_num_threads(1)
    vocabulary = ["x"] * VOCABULARY_SIZE
    tokeniser = Side(
        TokeniserSettings(granularity="word", lowercase=False, tokenised=True, units=vocabulary)
    )
    size = Size(width=16, heads=2, feed_forward=8)
    network = NmtNetwork(request.param, size, tokeniser, tokeniser, reasons=[], dropout=0)
    for weight in network.parameters():  # so that the choice of unit is not a foregone one
        weight.data += 0.3 * torch.randn_like(weight)
    network.to(device.name).eval().requires_grad_(False)
    return InferenceModel.build(network.routes[TRANSLATION])


@pytest.fixture
def sources():
    rng = np.random.default_rng(0)
    return [rng.integers(1, VOCABULARY_SIZE, rng.integers(1, 8)).tolist() for _ in range(12)]


def next_log_probs(model, source, prefix):
    """By a plain pass over one sentence, with no cache or batch."""
    states, _ = model.encoder_decoder.teacher_force(tokens([source]), tokens([prefix]))
    return model.output_layer(states[-1]).log_softmax(0)


def test_a_beam_of_one_is_greedy_search(model, sources):
    beams = beam_search(model, tokens(sources), Search(beam=1))
    for source, (best,) in zip(sources, beams, strict=True):
        greedy = [1 + int(next_log_probs(model, source, [])[1:].argmax())]  # END cannot be first
        while len(greedy) < 2 * len(source) + 10:
            unit = int(next_log_probs(model, source, greedy).argmax())
            if unit == END:
                break
            greedy.append(unit)
        assert best.units == greedy


def test_forced_scores_equal_beam_scores(model, sources, device):
    beams = beam_search(model, tokens(sources), Search(beam=6))
    source_indices = np.array([index for index, beam in enumerate(beams) for _ in beam])
    hypotheses = [hypothesis for beam in beams for hypothesis in beam]
    targets = tokens([hypothesis.units for hypothesis in hypotheses])
    expected = [hypothesis.log_probability for hypothesis in hypotheses]
    assert len(expected) == 6 * len(sources)
    nbest_scores = score_nbest(model, tokens(sources), targets, source_indices)
    np.testing.assert_allclose(nbest_scores, expected, atol=device.tolerance)
    pair_scores = score_pairs(model, tokens(sources).take(source_indices), targets)
    np.testing.assert_allclose(pair_scores, expected, atol=device.tolerance)


def test_a_wide_beam_finds_what_brute_force_does(model, sources, device):
    targets = []
    for length in (1, 2, 3):
        targets += product(range(1, VOCABULARY_SIZE), repeat=length)
    beams = beam_search(model, tokens(sources), Search(beam=100), max_length=3)
    for source, beam in zip(sources, beams, strict=True):
        log_probs = score_pairs(model, tokens([source] * len(targets)), tokens(targets))
        expected = np.sort(log_probs / [len(units) + 1 for units in targets])[::-1]
        scores = [hypothesis.score for hypothesis in beam]
        np.testing.assert_allclose(scores, expected, atol=device.tolerance)


@pytest.mark.parametrize("model", ["rnn"], indirect=True)
def test_each_unit_is_aligned_with_the_word_that_a_plain_pass_attends_to(model, sources):
    encoder_decoder = model.encoder_decoder
    decoder = encoder_decoder.decoder
    beams = beam_search(model, tokens(sources), Search(beam=3), align=True)
    for source, beam in zip(sources, beams, strict=True):
        encoded, mask = encoder_decoder.encode(pad_batch(tokens([source]), model.device))
        _, past = decoder.start(encoded, mask)
        for hypothesis in beam:
            inputs = torch.tensor([[END, *hypothesis.units[:-1]]], device=model.device)
            output = decoder._run_layers(encoder_decoder.writes(inputs), past, encoded, mask)
            assert hypothesis.alignment == output.attention[0, :, :-1].argmax(1).tolist()


def test_blockwise_top_k_equals_torchs(device):
    scores = torch.randn(20, 5001, generator=torch.Generator().manual_seed(0)).to(device.name)
    scores[0, -1] = 9
    _, columns = top_k(scores, 6)
    np.testing.assert_array_equal(columns, scores.topk(6).indices.cpu())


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
