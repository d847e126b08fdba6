"""The part of the config tree that all methods share. Each method adds its own branches."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from scen.records import Record

ConfigTree = dict[str, Any]  # A config as plain data, which is how it is stored and sent to workers.


class FeatureConfig(Record):
    backbone: str = Field("siglip", description="A named backbone, any timm model, or a weights folder.")
    size: int | None = Field(
        None,
        ge=32,
        le=1024,
        description="Input side in pixels; null to suit the backbone and the photos.",
    )
    crop: bool = Field(
        False, description="Crop the centre, as the field does, instead of keeping the whole image."
    )
    layers: Literal["last", "all"] = Field("all", description="Pool the last layer alone, or inner ones too.")


class TrainConfig(Record):
    epochs: int = Field(15, ge=1, description="Passes over the training images, each followed by validation.")
    min_steps: int = Field(
        20, ge=1, description="Fewest steps in an epoch; a small set is gone through again."
    )
    batch_size: int = Field(256, ge=2, description="Images in a step.")
    learning_rate: float = Field(5e-3, gt=0, description="AdamW's constant learning rate.")
    weight_decay: float = Field(0.3, ge=0, description="AdamW's weight decay; 0 is plain Adam.")
    averaging: float = Field(
        0.15, ge=0, description="Memory of the weights' moving average, as a share of all steps."
    )


class TuneConfig(Record):
    enabled: bool = Field(False, description="After the frozen model, train a copy of it and its backbone.")
    stages: int | None = Field(
        4, ge=1, description="How many of the backbone's last blocks are trained; null for all of it."
    )
    size: int | None = Field(
        None, ge=32, le=1024, description="The copy's input side, less for small photos; null for the same."
    )
    epochs: int = Field(3, ge=1, description="Passes over the training images.")
    min_steps: int = Field(60, ge=1, description="Fewest steps in an epoch.")
    batch_size: int = Field(32, ge=2, description="Images in a step.")
    learning_rate: float | None = Field(
        None, gt=0, description="The backbone's; null for 1e-4 with batch norms, and otherwise 2e-5."
    )
    shift: float = Field(
        0.1, ge=0, lt=1, description="Images are moved at random by up to this share of a side."
    )


class RunConfig(Record):
    search_space: ClassVar[dict[str, Any]] = {}  # What a study varies unless it is told otherwise.
    ablation: ClassVar[dict[str, dict[str, Any]]] = {}  # The settings of each row, the baseline first.
    needs_text: ClassVar[bool] = False  # Whether the backbone must have a text tower.

    method: str = Field("scen", description="A built-in method's name, or package.module:Class.")
    features: FeatureConfig = FeatureConfig()


class TrainedConfig(RunConfig):
    """Of a method that learns from losses on batches."""

    search_space: ClassVar[dict[str, Any]] = {
        "train.learning_rate": {"low": 1e-4, "high": 2e-2, "log": True},
        "train.weight_decay": {"low": 1e-3, "high": 1.0, "log": True},
    }

    train: TrainConfig = TrainConfig()
    tune: TuneConfig = TuneConfig()
