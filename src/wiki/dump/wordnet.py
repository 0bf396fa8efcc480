"""WordNet's database files (wndb) as an encyclopedia, with hypernyms as its categories.

A synset is an article such as "Dog (n.01)", in the categories of its hypernyms, such as
"canine.n.02". Each lemma redirects to its most frequent sense, and by a qualified title to others.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rescoring.errors import InputError
from rescoring.storage.files import read_lines
from wiki.dump.pages import Page
from wiki.markup.site import CATEGORY, Site

PARTS_OF_SPEECH = {"n": "noun", "v": "verb", "a": "adj", "r": "adv"}
HYPERNYM_POINTERS = ("@", "@i")
ADJECTIVE_POSITION = re.compile(r"\((?:a|p|ip)\)$")

SynsetId = tuple[str, str]  # the part of speech, and the offset in its data file


class Synset(NamedTuple):
    """A set of synonyms, as they are spelt, with its hypernyms and its gloss."""

    lemmas: list[str]
    hypernyms: list[SynsetId]
    gloss: str


class IndexEntry(NamedTuple):
    """A lemma's senses under one part of speech, and how many of them a tagged corpus had."""

    senses: list[SynsetId]
    tagged_senses: int


def list_files(path: Path) -> list[Path]:
    """Return the database files in the folder `path` or its dict/, or none if it is no WordNet."""
    for folder in (path, path / "dict"):
        if (folder / "data.noun").is_file():
            names = [
                name for name in PARTS_OF_SPEECH.values() if (folder / f"data.{name}").exists()
            ]
            return [folder / f"{kind}.{name}" for name in names for kind in ("data", "index")]
    return []


def read_pages(path: Path, site: Site) -> Iterator[Page]:
    """Yield the articles, categories and redirects of the WordNet at `path`."""
    synsets: dict[SynsetId, Synset] = {}
    entries: dict[str, dict[str, IndexEntry]] = {}  # by lower-case lemma, then by part of speech
    letters = {name: letter for letter, name in PARTS_OF_SPEECH.items()}
    for file in list_files(path):
        pos = letters[file.suffix[1:]]
        for number, line in enumerate(read_lines(file), 1):
            if not line.strip() or re.match(r"\s*\d{1,3}(?: |$)(?!\s*[nvar] \d)", line):  # licence
                continue
            try:
                if file.stem == "data":
                    synsets[pos, line.split()[0]] = _parse_synset(line)
                else:
                    entries.setdefault(line.split()[0], {})[pos] = _parse_entry(line, pos)
            except (ValueError, IndexError):
                problem = "not a line of WordNet's database; install it again"
                raise InputError.at(file, number, problem) from None
    try:
        yield from _pages(synsets, entries, site)
    except (KeyError, ValueError) as error:
        problem = f"its files do not agree about {error}; install WordNet again"
        raise InputError(f"{path}: {problem}") from None


def _parse_synset(line: str) -> Synset:
    head, _, gloss = line.partition("|")
    fields = head.split()
    pointers_at = 4 + 2 * int(fields[3], 16)
    lemmas = [ADJECTIVE_POSITION.sub("", lemma) for lemma in fields[4:pointers_at:2]]
    starts = range(pointers_at + 1, pointers_at + 1 + 4 * int(fields[pointers_at]), 4)
    hypernyms = [(fields[i + 2], fields[i + 1]) for i in starts if fields[i] in HYPERNYM_POINTERS]
    return Synset(lemmas, hypernyms, gloss.strip())


def _parse_entry(line: str, pos: str) -> IndexEntry:
    fields = line.split()
    tagged_senses, *offsets = fields[5 + int(fields[3]) :]
    return IndexEntry([(pos, offset) for offset in offsets], int(tagged_senses))


def _pages(
    synsets: dict[SynsetId, Synset], entries: dict[str, dict[str, IndexEntry]], site: Site
) -> Iterator[Page]:
    def sense_tag(lemma: str, synset: SynsetId) -> str:
        pos = synset[0]
        return f"{pos}.{entries[lemma.lower()][pos].senses.index(synset) + 1:02}"

    def title(lemma: str, synset: SynsetId) -> str:
        return site.normalise_plain_title(f"{lemma} ({sense_tag(lemma, synset)})")

    def category(synset: SynsetId) -> str:
        lemma = synsets[synset].lemmas[0]
        return f"{lemma.lower()}.{sense_tag(lemma, synset)}"

    has_hyponyms = {hypernym for synset in synsets.values() for hypernym in synset.hypernyms}
    for synset_id, (lemmas, hypernyms, gloss) in synsets.items():
        article = title(lemmas[0], synset_id)
        parents = [category(hypernym) for hypernym in hypernyms]
        yield Page(article, f"{', '.join(lemmas).replace('_', ' ')}: {gloss}", parents)
        if synset_id in has_hyponyms:
            yield Page(category(synset_id), categories=parents, namespace=CATEGORY)
        for lemma in lemmas:
            by_pos = entries[lemma.lower()].values()
            if max(by_pos, key=lambda entry: entry.tagged_senses).senses[0] == synset_id:
                yield Page(site.normalise_plain_title(lemma), redirect=article)
            elif title(lemma, synset_id) != article:
                yield Page(title(lemma, synset_id), redirect=article)
