"""Categories that say nothing of what a word means."""

import re

MAINTENANCE = (
    r"^wikipedia\b|^wikiproje[ck]t|^(?:all )?(?:articles|pages|redirects)\b|^cs1\b"
    r"|^use \w+ (?:dates|english)"
    r"|\b(?:articles|pages|templates|categories)"
    r"(?: (?:with|without|needing|lacking|using|containing|that|to|from|by)\b|$)"
    r"|^webarchive|wikidata|^commons |^coordinates (?:not )?on|^short description|^hidden categor"
    r"|^wartung|^versteckte|^articole |^pagini |^article (?:à|de|avec|contenant|utilisant)"
    r"|^page (?:avec|utilisant)"
    r"|^portail:|^catégorie |维基|維基|条目|條目|页面|頁面"
)
STUBS = r"\bstubs?\b|ébauche|\bciot(?:uri)?\b|\besbo[zç]os?\b|заготовки|小作品"
DISAMBIGUATION = r"disambigua|begriffsklärung|dezambiguiz|homonymie|desambigua|消歧"
LIFE_DATES = (
    r"\b(?:births|deaths)$|^(?:possibly )?living people$|^(?:year|date|place) of (?:birth|death)"
    r"|^(?:geboren|gestorben|nașteri|naşteri|decese|naissance|décès|nacidos|fallecidos)\b"
    r"|^(?:mann|frau|hombres|mujeres|oameni în viață|在世人物)$|年(?:出生|逝世)$"
)
YEARS = r"^\d{3,4}s?(?:$|[ 年])|(?<!iso)[ (](?:1\d|20)\d\ds?\)?$|\bin (?:the )?\d{3,4}s?\b"

NOISE = re.compile("|".join([MAINTENANCE, STUBS, DISAMBIGUATION, LIFE_DATES, YEARS]))
# Every category directly under one of these is hidden.
HIDDEN_PARENTS = (
    "Hidden categories",
    "Tracking categories",
    "Kategorie:Versteckt",
    "Catégorie cachée",
)


def is_disambiguation_category(name: str) -> bool:
    """Return whether a category's name shows that its pages only list a title's meanings."""
    name = name.lower()
    return bool(re.search(DISAMBIGUATION, name)) and not re.search(r"\blinks?\b|\barticles\b", name)


def is_noise(name: str) -> bool:
    """Return whether a category's name shows it to be about upkeep, stubs, dates or the like."""
    return bool(NOISE.search(name.lower()))
