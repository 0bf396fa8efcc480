"""From a user's language code, such as de, to a multilingual model's tag, such as deu_Latn."""

import re
from collections.abc import Collection

from rescoring.errors import InputError

# Where ISO 639-1 names a macrolanguage, models tag its standard written member.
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
MAX_EXAMPLES = 6


def short_code(code: str) -> str:
    """Return the language of a code or a tag, in two letters if it has them: deu_Latn gives de."""
    language = _normalise(code).partition("_")[0]
    if len(language) != 3:
        return language
    from nltk.langnames import iso639short  # slow to import

    return iso639short.get(language, language)


def find_tag(code: str, tags: Collection[str], flag: str, model: str) -> str:
    """Return the one tag that a language code means, or raise an InputError.

    Args:
        code: What the user gave, such as de, zh-hant or deu_Latn.
        tags: All the model's language tags.
        flag: The option that gave `code`, for messages.
        model: The model's name, for messages.
    """
    language = short_code(code)
    matches = [tag for tag in tags if _normalise(tag) == _normalise(code)]
    if not matches:
        matches = _tags_of_language(language, tags)
        script = _script(code)
        if script:
            matches = [tag for tag in matches if _script(tag) in (script, None)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = " or ".join(_normalise(tag) for tag in matches)
        raise InputError(f"hf:{model}: {flag} {code} could mean {choices}; give one")
    same_initial_first = sorted(tags, key=lambda tag: _normalise(tag)[:1] != language[:1])
    examples = format_examples(same_initial_first)
    raise InputError(f"hf:{model}: has no tag for {flag} {code}; give one of its own, {examples}")


def format_examples(tags: Collection[str]) -> str:
    """Return "such as" and the first few of `tags`, written as a user would give them."""
    examples = [_normalise(tag) for tag in list(tags)[:MAX_EXAMPLES]]
    return "such as " + ", ".join(examples)


def _tags_of_language(language: str, tags: Collection[str]) -> list[str]:
    """Return the tags of this language, or else those of its macrolanguage or standard member."""
    matches = [tag for tag in tags if short_code(tag) == language]
    return matches or [tag for tag in tags if _macrolanguage(tag) == _macrolanguage(language)]


def _macrolanguage(code: str) -> str:
    language = short_code(code)
    return STANDARD_MEMBERS.get(language, language)


def _normalise(code: str) -> str:
    """Lower-case the code, write _ for -, and drop the marks of >>de<<, <2de> or __de__."""
    return code.removeprefix("<2").strip("<>_").replace("-", "_").lower()


def _script(code: str) -> str | None:
    match = re.search(r"_([a-z]{4})(_|$)", _normalise(code))
    return match[1] if match else None
