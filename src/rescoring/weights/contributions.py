"""Why one hypothesis beats another: what each feature adds to its lead."""

from collections.abc import Mapping

from rescoring.arrays import Ints
from rescoring.nbest.table import Table


def contributions(
    table: Table, weights: Mapping[str, float], losers: Ints, winners: Ints
) -> list[dict[str, float]]:
    """Return, for each pair of rows, the weighted differences that are not 0, largest first."""

    def features_of(rows: Ints) -> list[dict[str, float]]:
        features = table.features.of_rows(rows)
        for name in table.derived_names:
            if weights.get(name):
                for values, value in zip(features, table.column(name)[rows].tolist(), strict=True):
                    values[name] = value
        return features

    leads = []
    for old, new in zip(features_of(losers), features_of(winners), strict=True):
        amounts = {
            name: weights.get(name, 0) * (new.get(name, 0) - old.get(name, 0)) for name in old | new
        }
        largest_first = sorted(amounts, key=lambda name: -amounts[name])
        leads.append({name: amounts[name] for name in largest_first if amounts[name]})
    return leads


def strongest(amounts: Mapping[str, float], count: int) -> tuple[str, str]:
    """Return the `count` largest contributions for a change, and those against it, as text."""
    supporting = [name for name in amounts if amounts[name] > 0]
    opposing = [name for name in reversed(list(amounts)) if amounts[name] < 0]

    def listed(names: list[str]) -> str:
        return ", ".join(f"{name} {amounts[name]:+.3g}" for name in names[:count])

    return listed(supporting), listed(opposing)
