"""Every real list, as two halves that each have their references and any source."""

from dataclasses import replace

from rescoring.storage.files import read_lines
from wikirescore import read_nbest

LLM_RUNS = ("demo", "greedy", "kw", "smp1", "smp2", "smp3", "topic")
HALVES = ("dev", "test")
NAMES = (
    *("en-sw-moses", "fr-en-news", "fr-en-moses", "clean", "other", "beam10", "beam50"),
    *("de-en", "en-de", "zh-en", "alpaca-7b", "text-davinci-003"),
)
SPEECH = ("clean", "other")


def metric_of(name):
    return "wer" if name in SPEECH else "bleu"


def system_files(data, name):
    """The folder, and each system's file by name. It is None for an n-best list."""
    if (data / "wmt22" / name).is_dir():
        files = sorted((data / "wmt22" / name).glob("system.*.xz"))
        return data / "wmt22" / name, {file.name.split(".")[1]: file for file in files}
    if (data / f"llm-de-en/{name}.greedy.xz").exists():
        return data / "llm-de-en", {run: data / f"llm-de-en/{name}.{run}.xz" for run in LLM_RUNS}
    return None


def list_files(data, name, half):
    """An n-best list's path, its references' and its source's."""
    if name in SPEECH:
        return (
            data / f"librispeech/{name}.{half}.nbest.xz",
            data / f"librispeech/{name}.{half}.ref.xz",
            None,
        )
    if name.startswith("beam"):
        folder = data / "en-de-nmt"
        return (
            folder / f"{name}.{half}.nbest.xz",
            folder / f"{half}.ref.xz",
            folder / f"{half}.src.xz",
        )
    source = data / name / f"{half}.src"
    return (
        data / name / f"{half}.nbest.xz",
        data / name / f"{half}.ref",
        source if source.exists() else None,
    )


def half_of(path, half):
    lines = read_lines(path)
    return lines[: len(lines) // 2] if half == "dev" else lines[len(lines) // 2 :]


def load_half(data, name, half):
    if found := system_files(data, name):
        folder, files = found
        systems = {system: half_of(file, half) for system, file in files.items()}
        table = read_nbest(systems=systems, source=half_of(folder / "src.xz", half))
        return replace(table, references=(half_of(folder / "ref.xz", half),))
    nbest, references, source = list_files(data, name, half)
    return replace(read_nbest(nbest, source=source), references=(read_lines(references),))


def cheap_scorers(name, index=None):
    """Those that need no network. The index is English, and the same for all English lists."""
    models = (
        ["consensus", "length", "mbr:wer"]
        if name in SPEECH
        else ["consensus", "length", "mbr:chrf", "mbr:bleu", "surface"]
    )
    is_english = name not in ("en-sw-moses", "beam10", "beam50", "en-de")
    return [*models, index] if index and is_english else models
