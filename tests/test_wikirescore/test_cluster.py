import os
import shutil
import signal
from pathlib import Path

import pytest

import wikirescore
from rescoring.runtime.cluster import cluster_map
from rescoring.storage.folders import StoredFolder
from wiki.articles import PAGES
from wikirescore.inputs import sharding

distributed = pytest.importorskip("distributed")


@pytest.fixture(autouse=True)
def here(toy, tmp_path, monkeypatch):
    shutil.copytree(toy, tmp_path, dirs_exist_ok=True)
    monkeypatch.setattr(sharding, "SHARD_ROWS", 12)


@pytest.fixture(scope="module")
def client():
    """Two worker processes on this machine. A nanny restarts one that dies."""
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


def loads():
    return sharding._loaded.cache_info()


def done_by_workers(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_every_step_gives_what_one_process_does(client, command, monkeypatch):
    def results(name, *options):
        steps = [
            f"build-wikicat {name} --dump wiki.xml --topics none",
            "score dev.nbest --model lm consensus --no-cache --device cpu",
            f"tune dev.nbest --ref dev.ref --method mert --folds 0 --out {name}.json",
        ]
        found, counts = [], [done_by_workers(client)]
        for step in steps:
            status, output, error = command(*step.split(), *options)
            assert status == 0, error
            found.append(output.replace(name, ""))
            counts.append(done_by_workers(client))
        pages = StoredFolder(f"{name}/pages", PAGES).fingerprint
        return [*found, pages, Path(f"{name}.json").read_text()], counts

    local, idle = results("local")
    remote, counts = results("remote", "--scheduler", client.scheduler.address)
    assert remote == local
    assert len(set(idle)) == 1 and len(set(counts)) == 4
    workers = client.run(loads).values()
    assert max(w.misses for w in workers) == 1 and sum(w.hits + w.misses for w in workers) == 20


def test_a_worker_killed_midway_changes_nothing(client, monkeypatch):
    scoring = wikirescore.Scoring(cache=False, device="cpu")
    expected = wikirescore.score("test.nbest", "lm", scoring=scoring).features.matrix
    mark, score = Path("killed").resolve(), sharding._score

    def dying(model, shard):
        if shard.hypotheses.line_numbers[0] == 121 and not mark.exists():
            mark.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return score(model, shard)

    monkeypatch.setattr(sharding, "cluster_map", lambda _, *others: cluster_map(dying, *others))
    with wikirescore.cluster(client.scheduler.address):
        found = wikirescore.score("test.nbest", "lm", scoring=scoring).features.matrix
    assert mark.exists() and (found == expected).all()


def test_an_address_that_is_not_one(command):
    status, _, error = command("score", "dev.nbest", "--model", "lm", "--scheduler", "no://thing")
    assert status == 2 and "no Dask scheduler answers" in error
