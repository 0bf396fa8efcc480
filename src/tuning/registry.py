"""The tuners by name. To add one, write its file and give it a line in `TUNERS`.

The command line reads this module for `--help`, so it must import nothing slow.
"""

from typing import NamedTuple


class TunerType(NamedTuple):
    """Where a tuner is, and how it is described.

    A tuner is a function that takes a `Problem` and the `Tuning` settings, and returns a weight
    vector.

    Attributes:
        location: The function as `module:function`. It is imported only when it is used.
        help: A phrase that describes the tuner in `--help`.
        combines_others: Whether it runs the other tuners. Such a tuner is not itself run by
            `auto` or `average`.
    """

    location: str
    help: str
    combines_others: bool = False


# The order matters: in `auto`, the earlier tuner wins a tie.
TUNERS: dict[str, TunerType] = {
    "listnet": TunerType("tuning.methods.listnet:tune_listnet", "a listwise ranking loss"),
    "mert": TunerType("tuning.methods.mert:tune_mert", "minimum error rate training"),
    "mira": TunerType("tuning.methods.mira:tune_mira", "k-best batch MIRA"),
    "pro": TunerType("tuning.methods.pro:tune_pro", "pairwise ranking optimisation"),
    "risk": TunerType("tuning.methods.risk:tune_risk", "minimum risk: expected BLEU, or MWER"),
    "auto": TunerType(
        "tuning.methods.combined:tune_auto",
        "the tuner that cross-validates best",
        combines_others=True,
    ),
    "average": TunerType(
        "tuning.methods.combined:tune_average",
        "the mean of the tuners' weights",
        combines_others=True,
    ),
}


def single_tuner_names() -> list[str]:
    """Return the names of the tuners that do not combine others, in the registry's order."""
    return [name for name, tuner_type in TUNERS.items() if not tuner_type.combines_others]
