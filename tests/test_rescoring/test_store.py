import json
from pathlib import Path

import pytest

from rescoring.storage.files import write_atomically
from rescoring.storage.folders import FolderKind, StoredFolder, write_manifest
from rescoring.storage.outputs import check_not_an_input, check_output_folder
from rescoring.storage.staging import workspace
from tests.helpers import write
from wikirescore import InputError

KIND = FolderKind("test folder", 1, "the test")


@pytest.fixture
def stored():
    Path("f").mkdir()
    write("f/data", "1234")
    write_manifest(Path("f"), KIND, {})
    return Path("f")


@pytest.mark.parametrize("damage", ["123", "1235"])
def test_a_changed_file_is_named(stored, damage):
    assert StoredFolder(stored, KIND).file("data").read_text() == "1234"
    write("f/data", damage)
    with pytest.raises(InputError, match="f: damaged .data has changed"):
        StoredFolder(stored, KIND).file("data")


def test_a_newer_format_and_another_kind_are_named(stored):
    with pytest.raises(InputError, match="a 'test folder', not a model"):
        StoredFolder(stored, FolderKind("model", 1, ""))
    manifest = json.loads(Path("f/manifest.json").read_text())
    write("f/manifest.json", json.dumps(manifest | {"format": 2, "files": "reshaped"}))
    with pytest.raises(InputError, match="format 2 is newer"):
        StoredFolder(stored, KIND)


def test_only_folders_that_wikirescore_wrote_are_replaced(stored):
    check_output_folder(stored, KIND)
    write("f/notes.txt", "mine")
    with pytest.raises(InputError, match="would delete notes.txt"):
        check_output_folder(stored, KIND)
    Path("f/manifest.json").unlink()
    with pytest.raises(InputError, match="is not a test folder"):
        check_output_folder(stored, KIND)


def test_an_input_is_never_an_output(stored):
    Path("link").symlink_to("f/data")
    for output in ("f/data", "f", "link"):
        with pytest.raises(InputError, match="would replace"):
            check_not_an_input(output, ["f/data"])


def test_a_failed_write_leaves_the_earlier_file():
    def chunks():
        yield b"half"
        raise OSError(28, "No space left on device")

    write("out", "whole")
    with pytest.raises(OSError, match="No space"):
        write_atomically("out", chunks())
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("out", "whole")]


@pytest.mark.parametrize(("job", "kept"), [("same", True), ("other", False)])
def test_only_the_same_job_finds_its_unfinished_work(job, kept):
    with pytest.raises(KeyboardInterrupt), workspace(Path("out"), "same") as folder:
        write(folder / "half", "done")
        raise KeyboardInterrupt
    with workspace(Path("out"), job) as folder:
        assert (folder / "half").exists() == kept
    assert not list(Path().iterdir())


def test_two_runs_cannot_write_one_output():
    with workspace(Path("out"), 1) as folder:
        with pytest.raises(InputError, match="another run"), workspace(Path("out"), 2):
            pass
        assert folder.exists()
