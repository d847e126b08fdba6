"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, Literal

from typer import Argument, Option

Dataset = Annotated[
    str, Argument(metavar="DATASET", help="A folder, a label table, an archive or an s3:// URI.")
]
RunName = Annotated[
    str, Argument(metavar="RUN", help="A run id, a unique prefix, latest[:NAME] or production[:NAME].")
]
StoreUri = Annotated[
    str, Option("--store", envvar="SCEN_STORE", metavar="URI", help="A folder or s3://bucket/prefix.")
]
Devices = Annotated[
    str | None,
    Option(
        "--devices",
        envvar="SCEN_DEVICES",
        metavar="LIST",
        help="cpu, cuda, or GPUs as in 0,2,3. By default, the first GPU.",
    ),
]
Splits = Annotated[Literal["val", "all"], Option("--splits", help="'val' leaves the test split unscored.")]
Format = Annotated[
    Literal["table", "markdown", "csv", "latex"], Option("--format", help="How to write the table.")
]
OwnMethod = Annotated[
    str | None,
    Option("--method", metavar="MODULE:CLASS", help="For a run of your own method: the code to import."),
]
Preset = Annotated[str, Option(help="default, fast, paper, paper-mit-states, paper-ut-zappos or paper-cgqa.")]
Promote = Annotated[
    bool, Option("--promote", help="Make the model production:NAME, unless it is clearly worse.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON document.")]

STORE = "scen-store"


@dataclass
class Staging:
    name: Annotated[str | None, Option(help="The dataset's name in the store. By default, from its URI.")] = (
        None
    )
    images: Annotated[str | None, Option(metavar="ROOT", help="Where the table's image paths start.")] = None
    column: Annotated[
        list[str] | None,
        Option(metavar="ROLE=HEADER", help="A column's own name, as in state=Colour. Repeatable."),
    ] = None
    split_name: Annotated[str | None, Option(help="Which split of the field's folder layout to read.")] = None
    split_seed: Annotated[
        int | None, Option(min=0, help="Another number gives another split, where SCEN makes the split.")
    ] = None
    max_skipped: Annotated[int, Option(min=0, help="How many missing or unreadable images to leave out.")] = 0
    features: Annotated[
        str | None, Option(metavar="FILE", help="Your own embeddings, in place of images.")
    ] = None
    allowed_pairs: Annotated[
        str | None, Option(metavar="FILE", help="The pairs that the open world may name.")
    ] = None


@dataclass
class Recipe:
    method: Annotated[
        str | None,
        Option(help="scen (the default), probe, zero-shot, compcos, or your own as package.module:Class."),
    ] = None
    preset: Preset = "default"
    config: Annotated[str | None, Option(metavar="FILE", help="YAML that changes the preset.")] = None
    set: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="As in train.epochs=20. Repeatable.")
    ] = None
    backbone: Annotated[
        str | None, Option(help="siglip, resnet18, resnet50, dinov2, any timm model, or a weights folder.")
    ] = None
    tune: Annotated[bool, Option("--tune", help="Train the backbone too. It is slow without a GPU.")] = False
    label: Annotated[str | None, Option(metavar="TEXT", help="What tables and reports call this config.")] = (
        None
    )
    seed: Annotated[int, Option(min=0, help="The first seed.")] = 0
    seeds: Annotated[
        int | None, Option(min=1, help="How many seeds: by default 1, or 3 to compare, ablate or search.")
    ] = None
    splits: Splits = "all"
    force: Annotated[bool, Option("--force", help="Train afresh even if the store has the run.")] = False


@dataclass
class DemoRecipe(Recipe):
    preset: Preset = "fast"


@dataclass
class Launch:
    store: StoreUri = STORE
    devices: Devices = None
    submit: Annotated[bool, Option("--submit", help="Run on the workers of the Prefect server.")] = False
    wait: Annotated[bool, Option(help="With --submit, wait for the end.")] = True
    json: Json = False


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter, and hand the command the dataclass."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {p.name: p.annotation for p in own if is_dataclass(p.annotation)}
    fields = {name: inspect.signature(group).parameters for name, group in groups.items()}

    @functools.wraps(command)
    def flat(**values: Any) -> None:
        built = {
            name: group(**{field: values.pop(field) for field in fields[name]})
            for name, group in groups.items()
        }
        command(**values, **built)

    parameters = [p for p in own if p.name not in groups] + [
        p for each in fields.values() for p in each.values()
    ]
    flat.__signature__ = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in parameters])  # type: ignore[attr-defined]
    flat.__annotations__ = {p.name: p.annotation for p in parameters}
    return flat
