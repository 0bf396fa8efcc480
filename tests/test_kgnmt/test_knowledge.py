"""A constructed task, where guessing gets 0.25. benchmarks/accuracy/knowledge.py has more seeds."""

import pytest

from tests.entity_world import accuracies, write_world
from wikirescore import set_threads


@pytest.fixture(autouse=True)
def one_thread(device):
    set_threads(1)  # the networks are too small for two to help


def test_sub_entity_multitask_and_semkge_reach_entities_that_only_the_graph_holds(tmp_path):
    world = write_world(tmp_path, pieces=True)
    baseline = accuracies(world, "transformer")["graph"]
    for system in ("multitask", "semkge"):
        control = accuracies(world, f"{system}+scrambled")["graph"]
        assert accuracies(world, system)["graph"] > max(baseline, control) + 0.1


def test_linking_reaches_them_and_the_relation_constraint_cannot(tmp_path):
    world = write_world(tmp_path)
    systems = ("word", "word+el-kge", "word+el-kge+scrambled", "word+rc")
    baseline, linked, control, constrained = (accuracies(world, system) for system in systems)
    assert linked["graph"] > max(baseline["graph"], control["graph"]) + 0.3
    assert constrained["text"] > baseline["text"] + 0.05
    assert constrained["graph"] == baseline["graph"] == 0.25
