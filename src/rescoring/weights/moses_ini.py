"""The weights of a moses.ini, in today's layout and in that of Moses 1.0."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from rescoring.errors import InputError
from rescoring.formats.features import label_of
from rescoring.storage.files import AnyPath, read_utf8
from rescoring.weights.decoder_weights import (
    UNTUNEABLE,
    Line,
    by_column,
    check_weight,
    filled_lines,
    label_and_values,
    parse_labelled,
)

# Moses 1.0 has a section for each label, with a value on each line.
OLD_SECTIONS = {
    "d": "weight-d",
    "lm": "weight-l",
    "tm": "weight-t",
    "w": "weight-w",
    "g": "weight-generation",
    "lex": "weight-lex",
    "I": "weight-i",
    "u": "weight-u",
}


class MosesIni:
    """A configuration's lines, by section."""

    def __init__(self, text: str, path: AnyPath) -> None:
        self.text = text
        self.path = path
        self.sections: dict[str, list[Line]] = {}
        lines: list[Line] = []
        for line in filled_lines(text):
            if line.text[0] == "[":
                lines = self.sections.setdefault(line.text.strip("[] \t").lower(), [])
            else:
                lines.append(line)

    @property
    def has_weights(self) -> bool:
        """Whether it has a section for them, in either layout."""
        return not self.sections.keys().isdisjoint(["weight", *OLD_SECTIONS.values()])

    def weights(self) -> dict[str, float]:
        """Those of the values that a list prints, and those in any [weight-file]."""
        labelled = parse_labelled(self.sections.get("weight", []), self.path)
        for label, texts in labelled.items():
            labelled[label] = [texts[place] for place in self._printed(label, texts)]
        for label, section in OLD_SECTIONS.items():
            for line in self.sections.get(section, []):
                for text in line.text.split():
                    check_weight(text, self.path, line.number)
                    labelled.setdefault(label, []).append(text)
        for file in self.weight_files():
            labelled = parse_labelled(filled_lines(read_utf8(file).decode()), file) | labelled
        return by_column(labelled)

    def weight_files(self) -> list[Path]:
        """Moses looks for them from where it runs, which is usually the file's own folder."""
        files = []
        folder = Path(self.path).parent
        for line in self.sections.get("weight-file", []):
            places = (folder / line.text, Path(line.text), folder / Path(line.text).name)
            found = next((place for place in places if place.is_file()), None)
            if found is None:
                problem = f"there is no {line.text}; put that beside this file"
                raise InputError.at(self.path, line.number, problem)
            files.append(found)
        return files

    def with_weights(self, weights: Mapping[str, float]) -> str:
        """The whole text, with these weights in place of its own. All else stays as it is."""
        lines = self.text.split("\n")
        ending = "\r" if lines[0].endswith("\r") else ""
        missing = _normalised(weights)
        for line in self.sections.get("weight", []):
            label, texts = label_and_values(line, self.path)
            if label in missing:
                places = self._printed(label, texts)
                for place, value in zip(places, self._take(missing, label, places), strict=True):
                    texts[place] = value
                new = f"{label}= {' '.join(texts)}"
                lines[line.number - 1] = lines[line.number - 1].replace(line.text, new, 1)
        for label, section in OLD_SECTIONS.items():
            if label in missing and (old := self.sections.get(section)):
                for line, value in zip(old, self._take(missing, label, old), strict=True):
                    lines[line.number - 1] = lines[line.number - 1].replace(line.text, value, 1)
        for label in missing:
            if "_" not in label or not self.sections.get("weight") or self.weight_files():
                raise InputError(
                    f"{self.path}: has no line for the weight of {label}; export to a new file, "
                    "and merge that in by hand"
                )
        if missing:  # sparse features, which fired for the first time
            last = self.sections["weight"][-1].number
            lines[last:last] = [
                f"{label}= {values[0]}{ending}" for label, values in missing.items()
            ]
        return "\n".join(lines)

    def _take(
        self, weights: dict[str, list[str]], label: str, slots: list[int] | list[Line]
    ) -> list[str]:
        if len(weights[label]) != len(slots):
            raise InputError(
                f"{self.path}: has {len(slots)} weight(s) for {label}, but the list has "
                f"{len(weights[label])} value(s); give the file that the list was decoded with"
            )
        return weights.pop(label)

    def _printed(self, label: str, texts: list[str]) -> list[int]:
        """The places of a label's values that Moses prints: all but the untuneable ones."""
        flags = self._feature_options().get(label, {}).get("tuneable-components", "").split(",")
        if len(flags) != len(texts):
            flags = ["1"] * len(texts)
        return [
            place
            for place, (text, flag) in enumerate(zip(texts, flags, strict=True))
            if text != UNTUNEABLE and flag.lower() not in ("0", "false", "no")
        ]

    def _feature_options(self) -> dict[str, dict[str, str]]:
        """By the name that Moses gives each feature."""
        options = {}
        unnamed: Counter[str] = Counter()
        for line in self.sections.get("feature", []):
            kind, *pairs = line.text.split()
            own = dict(pair.partition("=")[::2] for pair in pairs)
            if "name" not in own:
                own["name"] = f"{kind}{unnamed[kind]}"
                unnamed[kind] += 1
            options[own["name"]] = own
        return options


def format_moses(weights: Mapping[str, float]) -> str:
    """As Moses's tuners leave them: at unit L1 norm, with the unknown-word penalty at 1."""
    by_label = _normalised(weights)
    if by_label and by_label.keys() <= OLD_SECTIONS.keys():
        sections = ([f"[{OLD_SECTIONS[label]}]", *values, ""] for label, values in by_label.items())
        return "\n".join("\n".join(section) for section in sections)
    if "WordPenalty0" in by_label:
        by_label.setdefault("UnknownWordPenalty0", ["1"])
    lines = (f"{label}= {' '.join(values)}\n" for label, values in by_label.items())
    return "[weight]\n" + "".join(lines)


def _normalised(weights: Mapping[str, float]) -> dict[str, list[str]]:
    norm = sum(map(abs, weights.values())) or 1
    by_label: dict[str, list[str]] = {}
    for name, value in weights.items():
        by_label.setdefault(label_of(name), []).append(repr(value / norm))
    return by_label
