"""The options that the `nmt` commands share with each other, and with [nmt] tables."""

from typing import TYPE_CHECKING, Annotated

from msgspec.structs import replace

from kgnmt.settings import PARTS, PRESETS, Data, Recipe, Size, System
from rescoring.neural.settings import Training
from rescoring.options import Option, Settings
from rescoring.text.result_tables import TABLE_STYLES
from wikirescore.inputs.settings import Device
from wikirescore.options.flags import Group, Overrides

if TYPE_CHECKING:
    from kgnmt.model import NmtModelSettings

SYSTEM_HELP = "parts joined by +, at most one of each kind: " + "; ".join(
    "|".join(parts) for parts in PARTS.values()
)


class RecipeOptions(Settings, frozen=True, kw_only=True):
    """A preset, and the changes to it."""

    preset: Annotated[
        str,
        Option(
            "other defaults for the network and its training; base and rnn-500 are the papers'",
            choices=PRESETS,
        ),
    ] = "small"
    size: Annotated[Overrides[Size], Group("network")]
    changes: Annotated[Overrides[Recipe], Group("training")]
    training: Annotated[
        Overrides[Training], Group("training", without=("samples", "self-normalise"))
    ]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.resolve()  # refuses bad values before any work

    def resolve(self) -> Recipe:
        """The preset's recipe, with the changes."""
        preset = PRESETS[self.preset]
        return replace(
            self.changes.applied_to(preset),
            size=self.size.applied_to(preset.size),
            training=self.training.applied_to(preset.training),
        )


TableStyle = Annotated[str, Option("how to write the tables", choices=TABLE_STYLES, noun="style")]
DataGroup = Annotated[Data, Group("data")]
RecipeGroup = Annotated[RecipeOptions, Group("network")]


class NmtOptions(Settings, frozen=True, kw_only=True):
    """Which translation system is trained, on what, and how."""

    system: Annotated[str, Option(SYSTEM_HELP)] = "transformer"
    data: DataGroup
    recipe: RecipeGroup
    device: Device = "auto"

    def __post_init__(self) -> None:
        super().__post_init__()
        System.named(self.system)  # refuses a bad name before any work

    def make(self, out: str, overwrite: bool) -> "NmtModelSettings":
        """Train the system into the folder `out`, and return its settings and perplexities."""
        from wikirescore.api.nmt import train

        recipe = self.recipe.resolve()
        return train(self.data, out, self.system, recipe, self.device, overwrite=overwrite)
