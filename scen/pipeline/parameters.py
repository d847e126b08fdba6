"""What commands take and give. Prefect's UI builds its forms from these."""

from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from scen.datasets.dataset import Dataset, SplitCounts
from scen.pairs import Split
from scen.records import Record
from scen.runs.production import Promotion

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
        "default", description="default, fast, paper, paper-mit-states, paper-ut-zappos or paper-cgqa."
    )
    settings: dict[str, Any] = Field(
        default_factory=dict, description='Changes to the preset, such as {"tune.enabled": true}.'
    )
    label: str | None = Field(None, description="What tables and reports call this config.")
    seed: int = Field(0, ge=0, description="The first seed.")
    seeds: int | None = Field(
        None, ge=1, description="How many seeds: by default 1 to train, and 3 to compare, ablate or search."
    )
    splits: Splits = Field("all", description="'val' leaves the test split unscored.")
    force: bool = Field(False, description="Train afresh even if the store has the run.")
    promote: bool = Field(False, description="Make the model production:NAME, unless it is clearly worse.")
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


class Tagging(Record):
    model_config = ConfigDict(json_schema_extra=_number_fields)

    topk: int = Field(3, ge=1, description="Pairs for each image.")
    precision: float | None = Field(
        None, gt=0, le=1, description="Accept the answers that are right this often, such as 0.9."
    )
    unseen_share: float | None = Field(
        None, ge=0, le=1, description="The share of images that show an unseen pair, such as 0.1."
    )
    pairs: str = Field("feasible", description="What may be named: feasible, seen, or a file of pairs.")
    bias: float | None = Field(None, description="Favour for unseen pairs, in place of their share.")


class Staged(Record):
    name: str
    fingerprint: str
    states: int
    objects: int
    splits: dict[Split, SplitCounts]
    notes: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        return cls(
            **dataset.version.model_dump(),
            states=len(dataset.vocabulary.states),
            objects=len(dataset.vocabulary.objects),
            splits=dataset.splits,
            notes=dataset.notes,
        )


class Tagged(Record):
    run_id: str
    images: int  # All that were found: the sum of the next three.
    new: int
    unchanged: int
    unreadable: int
    accepted: int  # Of the new and the unchanged ones.


class Outcome(Record):
    runs: tuple[str, ...] = ()
    final: str | None = None  # The model that was trained on every labelled image.
    promotion: Promotion | None = None
    tagged: Tagged | None = None
    staged: Staged | None = None
    name: str | None = None  # Of the comparison, the ablation or the study.
    best_config: str | None = None
