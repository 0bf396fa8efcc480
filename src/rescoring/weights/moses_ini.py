"""The weights of a moses.ini, in today's layout and in that of Moses 1.0."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from rescoring.errors import InputError
from rescoring.formats.features import label_of
from rescoring.storage.files import AnyPath, read_utf8
from rescoring.weights.decoder_weights import (
    UNTUNEABLE,
    ConfigLine,
    check_weight,
    config_lines,
    parse_weight_lines,
    split_weight_line,
    weights_by_column,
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
    """A Moses configuration.

    Attributes:
        text: The whole file.
        path: Its name, for messages and for finding the files that it names.
        sections: The lines of each section, by its name in lower case.
    """

    def __init__(self, text: str, path: AnyPath) -> None:
        self.text = text
        self.path = path
        self.sections: dict[str, list[ConfigLine]] = {}
        section: list[ConfigLine] = []
        for line in config_lines(text):
            if line.text.startswith("["):
                name = line.text.strip("[] \t").lower()
                section = self.sections.setdefault(name, [])
            else:
                section.append(line)

    @property
    def has_weights(self) -> bool:
        """Whether it has a section for weights, in either layout."""
        return any(name in self.sections for name in ("weight", *OLD_SECTIONS.values()))

    def weights(self) -> dict[str, float]:
        """Return by column name the weights of what a list prints, and of any [weight-file]."""
        by_label = parse_weight_lines(self.sections.get("weight", []), self.path)
        for label, values in by_label.items():
            by_label[label] = [values[index] for index in self._tuneable_indices(label, values)]
        for label, section in OLD_SECTIONS.items():
            for line in self.sections.get(section, []):
                for value in line.text.split():
                    check_weight(value, self.path, line.number)
                    by_label.setdefault(label, []).append(value)
        for path in self.weight_files():
            lines = config_lines(read_utf8(path).decode())
            by_label = parse_weight_lines(lines, path) | by_label
        return weights_by_column(by_label)

    def weight_files(self) -> list[Path]:
        """Return the paths of the files under [weight-file].

        Moses looks for them from where it runs, which is usually the configuration's own folder.
        """
        return [self._find_file(line) for line in self.sections.get("weight-file", [])]

    def _find_file(self, line: ConfigLine) -> Path:
        folder = Path(self.path).parent
        path = Path(line.text)
        for candidate in (folder / path, path, folder / path.name):
            if candidate.is_file():
                return candidate
        problem = f"there is no {line.text}; put that beside this file"
        raise InputError.at(self.path, line.number, problem)

    def with_weights(self, weights: Mapping[str, float]) -> str:
        """Return the whole text with `weights`, at unit L1 norm, in place of its own.

        All else stays as it is.
        """
        lines = self.text.split("\n")
        carriage_return = "\r" if lines[0].endswith("\r") else ""
        pending = _normalise_by_label(weights)
        for line, new_text in self._replacements(pending):
            lines[line.number - 1] = lines[line.number - 1].replace(line.text, new_text, 1)

        # What is left must be sparse features, which fired for the first time.
        new_lines = []
        for label, values in pending.items():
            if "_" not in label or not self.sections.get("weight") or self.weight_files():
                raise InputError(
                    f"{self.path}: has no line for the weight of {label}; export to a new file, "
                    "and merge that in by hand"
                )
            new_lines.append(f"{label}= {values[0]}{carriage_return}")
        if new_lines:
            section_end = self.sections["weight"][-1].number
            lines[section_end:section_end] = new_lines
        return "\n".join(lines)

    def _replacements(self, pending: dict[str, list[str]]) -> list[tuple[ConfigLine, str]]:
        """Return the lines to change, with their new text. Their labels leave `pending`."""
        replacements = []
        for line in self.sections.get("weight", []):
            label, values = split_weight_line(line, self.path)
            if label in pending:
                indices = self._tuneable_indices(label, values)
                new_values = self._pop_values(pending, label, len(indices))
                for index, value in zip(indices, new_values, strict=True):
                    values[index] = value
                replacements.append((line, f"{label}= {' '.join(values)}"))
        for label, section in OLD_SECTIONS.items():
            lines = self.sections.get(section)
            if label in pending and lines:
                new_values = self._pop_values(pending, label, len(lines))
                replacements.extend(zip(lines, new_values, strict=True))
        return replacements

    def _pop_values(self, pending: dict[str, list[str]], label: str, count: int) -> list[str]:
        values = pending.pop(label)
        if len(values) != count:
            raise InputError(
                f"{self.path}: has {count} weight(s) for {label}, but the list has "
                f"{len(values)} value(s); give the file that the list was decoded with"
            )
        return values

    def _tuneable_indices(self, label: str, values: list[str]) -> list[int]:
        """Return the indices of a label's tuneable values, the only ones that Moses prints."""
        options = self._feature_options().get(label, {})
        flags = options.get("tuneable-components", "").split(",")
        if len(flags) != len(values):
            flags = ["1"] * len(values)
        indices = []
        for index, value in enumerate(values):
            if value != UNTUNEABLE and flags[index].lower() not in ("0", "false", "no"):
                indices.append(index)
        return indices

    def _feature_options(self) -> dict[str, dict[str, str]]:
        """Return the options of each line under [feature], by the name that Moses gives it."""
        by_name = {}
        unnamed_counts: Counter[str] = Counter()
        for line in self.sections.get("feature", []):
            feature_type, *assignments = line.text.split()
            options = {}
            for assignment in assignments:
                key, _, value = assignment.partition("=")
                options[key] = value
            if "name" not in options:
                options["name"] = f"{feature_type}{unnamed_counts[feature_type]}"
                unnamed_counts[feature_type] += 1
            by_name[options["name"]] = options
        return by_name


def format_moses(weights: Mapping[str, float]) -> str:
    """Return the weight sections of a moses.ini for `weights`.

    They are as Moses's tuners leave them: at unit L1 norm, with the unknown-word penalty at 1.
    """
    by_label = _normalise_by_label(weights)
    lines = []
    if by_label and by_label.keys() <= OLD_SECTIONS.keys():
        for label, values in by_label.items():
            lines += [f"[{OLD_SECTIONS[label]}]", *values, ""]
        return "\n".join(lines)
    if "WordPenalty0" in by_label:
        by_label.setdefault("UnknownWordPenalty0", ["1"])
    for label, values in by_label.items():
        lines.append(f"{label}= {' '.join(values)}\n")
    return "[weight]\n" + "".join(lines)


def _normalise_by_label(weights: Mapping[str, float]) -> dict[str, list[str]]:
    """Scale the weights to unit L1 norm, and return each label's values as text."""
    norm = sum(map(abs, weights.values())) or 1
    by_label: dict[str, list[str]] = {}
    for name, value in weights.items():
        by_label.setdefault(label_of(name), []).append(repr(value / norm))
    return by_label
