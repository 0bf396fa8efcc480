"""A triple as a file states it, and the normal form of the names in it."""

import re
from typing import NamedTuple
from urllib.parse import unquote

from rescoring.text.normalisation import plain

RDFS = "http://www.w3.org/2000/01/rdf-schema#"
SKOS = "http://www.w3.org/2004/02/skos/core#"
# The relations that name an entity. DBpedia's own `label` property is a record label.
LABEL = f"{RDFS}label"
ALT_LABEL = f"{SKOS}altLabel"
LABEL_RELATIONS = {LABEL: LABEL, f"{SKOS}prefLabel": LABEL, ALT_LABEL: ALT_LABEL}
# A TSV file's plain `label`, which may be either kind.
BARE_LABEL = "_label"

NAMESPACE = re.compile(r"^(dbr[_:]|\w+://[^/]+/(resource/|.*[/#])?)")


class Fact(NamedTuple):
    """A triple of names, before its entities and its relation get ids.

    Attributes:
        head: The subject's local name.
        relation: A local name, or one of LABEL, ALT_LABEL and BARE_LABEL.
        tail: The object's local name, or the text of a label.
    """

    head: str
    relation: str
    tail: str


def local_name(name: str) -> str:
    """Return a name without its namespace, escapes and underscores.

    Kiwi_(people), dbr:Kiwi_(people) and their IRI all give "Kiwi (people)".
    """
    local = NAMESPACE.sub("", name)
    if local != name:  # only an IRI is percent-encoded
        local = unquote(local)
    return plain(" ".join(local.replace("_", " ").split()))
