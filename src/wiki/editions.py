"""Wikipedia's editions, whose names are not always their languages' codes."""

# A dump's xml:lang holds the code; addresses and lists of namespaces use the edition's name.
EDITION_LANGUAGES = {
    "als": "gsw",
    "bat-smg": "sgs",
    "bh": "bho",
    "eml": "egl",
    "fiu-vro": "vro",
    "map-bms": "jv",
    "no": "nb",
    "nrm": "nrf",
    "roa-rup": "rup",
    "roa-tara": "nap",
    "simple": "en",
    "zh-classical": "lzh",
    "zh-min-nan": "nan",
    "zh-yue": "yue",
}
# These write the capitals of i and ı as İ and I.
DOTTED_I_LANGUAGES = ("az", "gag", "kaa", "tr")


def base_code(code: str) -> str:
    """Return a language code without its region or script: 'pt' for 'pt-BR', 'yue' for 'zh-yue'."""
    code = code.lower().replace("_", "-")
    if "-" in code:
        return EDITION_LANGUAGES.get(code, code.partition("-")[0])
    return code


def canonical_language(code: str) -> str:
    """Return one code for an edition's name and its language's code: 'nb' for 'no' and 'nb-NO'."""
    code = base_code(code)
    return EDITION_LANGUAGES.get(code, code)


def capitalise(title: str, language: str) -> str:
    """Return the title with its first letter as the Wikipedia in `language` stores it."""
    first = title[:1]
    if first == "i" and language in DOTTED_I_LANGUAGES:
        return "İ" + title[1:]
    # Georgian has capitals, but starts no word with one: its letters are their own title case.
    if first == first.title() or not first.isalpha():
        return title
    for capital in (first.upper(), first.title()):
        if len(capital) == 1:  # ß does not become SS
            return capital + title[1:]
    return title
