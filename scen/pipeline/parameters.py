"""What commands take and give. Prefect's UI builds its forms from these."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from scen.datasets.dataset import SplitCounts
from scen.pairs import Split
from scen.records import Record

Splits = Literal["val", "all"]


def _number_fields(schema: dict[str, Any]) -> None:
    """Prefect's database loses the fields' order, and its forms go by these numbers."""
    for position, field in enumerate(schema["properties"].values()):
        field["position"] = position


class Training(Record):
    model_config = ConfigDict(json_schema_extra=_number_fields)

    method: str | None = Field(
        None,
        description="scen (the default), probe, zero-shot, compcos, or your own as package.module:Class.",
    )
    preset: str = Field(
        "default", description="default, paper, paper-mit-states, paper-ut-zappos or paper-cgqa."
    )
    settings: dict[str, Any] = Field(
        default_factory=dict, description='Changes to the preset, such as {"train.epochs": 20}.'
    )
    label: str | None = Field(None, description="What tables and reports call this config.")
    seed: int = Field(0, ge=0, description="The first seed.")
    seeds: int | None = Field(
        None, ge=1, description="How many seeds: by default 1 to train, and 3 to compare, ablate or search."
    )
    splits: Splits = Field("all", description="'val' leaves the test split unscored.")
    force: bool = Field(False, description="Train afresh even if the store has the run.")
    own_code: dict[str, str] = Field(
        default_factory=dict,
        description="Leave it empty. Commands put the ids of your methods' code here, for workers to match.",
    )


class Search(Record):
    model_config = ConfigDict(json_schema_extra=_number_fields)

    study: str = Field(description="The study's name. The same name resumes or extends it.")
    trials: int = Field(30, ge=1, description="Complete or pruned trials, in all.")
    workers: int | None = Field(
        None, ge=1, description="Workers at once. By default, one for each device, or SCEN_POOL_WIDTH."
    )
    space: dict[str, Any] = Field(
        default_factory=dict, description='Such as {"loss.beta": {"low": 0.01, "high": 1, "log": true}}.'
    )
    minutes: float | None = Field(None, gt=0, description="Start no trial after this long.")


class Staged(Record):
    name: str
    fingerprint: str
    states: int
    objects: int
    splits: dict[Split, SplitCounts]
    notes: tuple[str, ...]


class Outcome(Record):
    runs: tuple[str, ...] = ()
    staged: Staged | None = None
    name: str | None = None  # Of the comparison, the ablation or the study.
    best_config: str | None = None
