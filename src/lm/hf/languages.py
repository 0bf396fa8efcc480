"""From a user's language code, such as de, to a multilingual model's tag, such as deu_Latn."""

import re
from collections.abc import Collection

from rescoring.errors import InputError

# Where ISO 639-1 names a group of languages, models tag its standard written member.
STANDARD_MEMBERS = {
    "als": "sq",
    "arb": "ar",
    "ayr": "ay",
    "azj": "az",
    "cmn": "zh",
    "fuv": "ff",
    "gaz": "om",
    "khk": "mn",
    "kmr": "ku",
    "lvs": "lv",
    "nb": "no",
    "npi": "ne",
    "ory": "or",
    "pbt": "ps",
    "pes": "fa",
    "plt": "mg",
    "quy": "qu",
    "swh": "sw",
    "uzn": "uz",
    "ydd": "yi",
    "zsm": "ms",
}
EXAMPLES = 6


def short_code(code: str) -> str:
    """The language of a code or a tag, in two letters if it has them: deu_Latn gives de."""
    language = _bare(code).partition("_")[0]
    if len(language) != 3:
        return language
    from nltk.langnames import iso639short  # slow to import

    return iso639short.get(language, language)


def find_tag(code: str, tags: Collection[str], flag: str, model: str) -> str:
    """The one tag that `code`, the value of `flag`, means."""
    language = short_code(code)
    exact = [tag for tag in tags if _bare(tag) == _bare(code)]
    matches = exact or _tags_of(language, tags)
    script = _script(code)
    if script and not exact:
        matches = [tag for tag in matches if _script(tag) in (script, None)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise InputError(
            f"hf:{model}: {flag} {code} could mean {' or '.join(map(_bare, matches))}; give one"
        )
    near = sorted(tags, key=lambda tag: _bare(tag)[:1] != language[:1])
    raise InputError(
        f"hf:{model}: has no tag for {flag} {code}; give one of its own, {examples(near)}"
    )


def examples(tags: Collection[str]) -> str:
    """Some tags, as a user would give them."""
    return "such as " + ", ".join(map(_bare, list(tags)[:EXAMPLES]))


def _tags_of(language: str, tags: Collection[str]) -> list[str]:
    """The tags of this language, or else those of its group or of its standard member."""
    same = [tag for tag in tags if short_code(tag) == language]
    return same or [tag for tag in tags if _group(tag) == _group(language)]


def _group(code: str) -> str:
    language = short_code(code)
    return STANDARD_MEMBERS.get(language, language)


def _bare(code: str) -> str:
    """Without the marks of >>de<<, <2de> or __de__."""
    return code.removeprefix("<2").strip("<>_").replace("-", "_").lower()


def _script(code: str) -> str | None:
    match = re.search(r"_([a-z]{4})(_|$)", _bare(code))
    return match[1] if match else None
