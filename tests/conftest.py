import os
from typing import NamedTuple

import pytest
import torch

from rescoring.runtime.threads import set_threads
from tests import german_wiki, toy_language
from wikirescore import Architecture, Labelling, Training, build_index, cli, train_lm


class Device(NamedTuple):
    name: str
    tolerance: float  # of a sentence's score, in nats


DEVICES = [Device("cpu", 1e-3)]
if torch.cuda.is_available():
    DEVICES.append(Device("cuda", 0.05))
else:
    os.environ["TRITON_INTERPRET"] = "1"  # must be set before Triton is first imported


@pytest.fixture(params=DEVICES, ids=lambda device: device.name)
def device(request, monkeypatch):
    """Each device here in turn. It is what `auto` means, however small the job."""
    monkeypatch.setattr(
        "rescoring.runtime.devices._repays_gpu", lambda size: request.param.name == "cuda"
    )
    return request.param


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WIKIRESCORE_CACHE", str(tmp_path / ".cache"))
    yield
    set_threads(None)


@pytest.fixture
def command(capsys):
    """Runs a command line in this process, and returns its status, output and messages."""

    def run(*words):
        status = cli.run([str(word) for word in words])
        return status, *capsys.readouterr()

    return run


@pytest.fixture(scope="session")
def german_index(tmp_path_factory):
    folder = tmp_path_factory.mktemp("german")
    (folder / "dewiki.xml").write_text(german_wiki.DUMP)
    return build_index(folder / "index", folder / "dewiki.xml", topics=["tfidf", "lsa", "lda"])


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    """A folder with the toy language's text, index, lists and a trained word + category model."""
    folder = tmp_path_factory.mktemp("toy")
    toy_language.write_files(folder)
    build_index(folder / "index", folder / "wiki.xml", labelling=Labelling(min_pages=2))
    set_threads(1)  # the network is too small for two to help
    small = Architecture(embedding=16, factor_embedding=8, layers=(24, 40))
    options = {"architecture": small, "training": Training(epochs=5), "wiki": folder / "index"}
    train_lm(folder / "text", folder / "lm", factors=["word", "category"], device="cpu", **options)
    set_threads(None)
    return folder
