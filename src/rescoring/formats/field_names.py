"""Which field of a JSON object, or column of a table, holds what.

The settings import this module, so it must import nothing slow.
"""

import re
from collections.abc import Collection, Mapping

from rescoring.errors import InputError, check_choice

# Each role's usual names, which may also be plural.
USUAL_NAMES = {
    "id": "id sentence_id sent_id segment_id seg_id utterance_id utt_id utt uttid uid key "
    "sample_id example_id query_id qid",
    "text": "text candidate hypothesis hypotheses hyp hypo translation mt output prediction "
    "nbest n_best sample completion response generated_text choice",
    "score": "score total logprob log_prob log_probability avg_logprob sequences_score",
    "cost": "cost nll",
    "rank": "rank",
    "source": "source src source_text",
    "reference": "reference ref target tgt",
    "features": "feature",
}
ROLES = tuple(USUAL_NAMES)
ROLE_OF_NAME = {name: role for role, names in USUAL_NAMES.items() for name in names.split()}
NO_FIELD = "none"


def _normalise(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", name.strip().lower())


def role_of(name: str) -> str | None:
    """Return the role that a field with this name usually has, or None."""
    name = _normalise(name)
    numbered_role = ROLE_OF_NAME.get(stem_of(name))
    if numbered_role in ("text", "score", "reference"):
        return numbered_role
    return ROLE_OF_NAME.get(name) or ROLE_OF_NAME.get(name.removesuffix("s"))


def stem_of(name: str) -> str:
    """Return a name without its number, as columns that stand side by side have: hyp1, hyp_2."""
    return _normalise(name).rstrip("0123456789").removesuffix("_")


def parse_role(text: str) -> tuple[str, str]:
    """Return the role and the names in an argument like `text=hyp` or `features=lm,am`."""
    role, equals, names = text.partition("=")
    if not (equals and names.strip()):
        raise InputError(f"{text!r} is not like text=NAME or features=NAME,NAME")
    return canonical_role(role), names


def canonical_role(name: str) -> str:
    """Return the role that a user means by a name such as `candidates`, or raise InputError."""
    role = role_of(name) or name
    check_choice("role", role, ROLES)
    return role


def assign_roles(
    names: Collection[str], given: Mapping[str, str], fallback: Mapping[str, str]
) -> dict[str, list[str]]:
    """Find the fields that may have each role.

    Args:
        names: The fields that are there.
        given: The user's names for some roles, joined by commas. Those that are not there are
            left out.
        fallback: The same for a similar list. They count only where all of them are there.

    Returns:
        The fields of each role that has any.
    """
    spellings = {_normalise(name): name for name in names} | {name: name for name in names}
    roles = {}
    for role, wanted in {**fallback, **given}.items():
        parts = [wanted] if wanted in names else [part.strip() for part in wanted.split(",")]
        found = [spellings.get(part) or spellings.get(_normalise(part)) for part in parts]
        if role in given or all(found) or wanted == NO_FIELD:
            roles[role] = [name for name in found if name]
    named_roles = set(roles)
    taken = {name for fields in roles.values() for name in fields}
    for name in names:
        usual_role = role_of(name)
        if usual_role and usual_role not in named_roles and name not in taken:
            roles.setdefault(usual_role, []).append(name)
    return {role: fields for role, fields in roles.items() if fields}


def check_given_fields(given: Mapping[str, str], names: Collection[str], path: str) -> None:
    """Raise InputError if the user named a field that is not among the `names`."""
    known = {NO_FIELD, *map(_normalise, names)}
    for wanted in given.values():
        for part in [wanted] if wanted in names else wanted.split(","):
            if _normalise(part) not in known:
                raise InputError(f"{path}: has no field {part.strip()!r}; it has {listed(names)}")


def listed(names: Collection[str]) -> str:
    """Return the first of some fields' names, for a message."""
    return ", ".join(repr(name[:40]) for name in list(names)[:12])
