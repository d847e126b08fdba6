"""The config tree. Its defaults are the `default` preset."""

from typing import Literal

from pydantic import Field

from scen.records import Record


class FeatureConfig(Record):
    backbone: str = Field("resnet18", description="A named backbone, any timm model, or a weights folder.")
    size: int | None = Field(
        None, ge=32, le=1024, description="Input side in pixels; null for the backbone's own."
    )
    crop: bool = Field(
        False, description="Crop the centre, as the field does, instead of keeping the whole image."
    )
    layers: Literal["last", "all"] = Field("all", description="Pool the last layer alone, or inner ones too.")


class ModelConfig(Record):
    hidden: int = Field(384, ge=1, description="Hidden units of each encoder.")
    width: int = Field(128, ge=1, description="Width of the state and object prototypes.")
    stm_hidden: int = Field(128, ge=1, description="Hidden units of the generator and the discriminator.")
    standardise: bool = Field(True, description="Take features' signed roots, and standardise them.")
    layer_norm: bool = Field(True, description="Layer norms in the encoders and the STM.")
    dropout: float = Field(0.5, ge=0, lt=1, description="Dropout on the encoders' hidden units.")
    plausibility: bool = Field(
        True, description="In the open world, favour pairs that the seen ones make likely."
    )


class ContrastConfig(Record):
    tau_state: float = Field(0.1, gt=0, description="Temperature of the state space.")
    tau_object: float = Field(0.1, gt=0, description="Temperature of the object space.")
    negatives: int = Field(10, ge=1, description="K: irrelevant images for each anchor, from its batch.")
    positives: Literal["batch", "dataset"] = Field("batch", description="Where positives are drawn from.")


class LossConfig(Record):
    alpha: float = Field(1.0, gt=0, description="Weight of the classifiers and the contrastive terms.")
    beta: float = Field(0.03, ge=0, description="Weight of the STM; 0 leaves it out.")
    contrast: float = Field(
        0.1, ge=0, description="Weight of the contrastive terms within alpha; 0 leaves them out."
    )
    adversarial: float = Field(0.1, ge=0, description="Weight of the adversarial term within beta.")
    joint: bool = Field(
        True, description="One softmax over the seen pairs, instead of one for each classifier."
    )
    label_smoothing: float = Field(0.1, ge=0, lt=1, description="Label smoothing of the classifiers.")


class TrainConfig(Record):
    epochs: int = Field(15, ge=1, description="Passes over the training images, each followed by validation.")
    min_steps: int = Field(
        20, ge=1, description="Fewest steps in an epoch; a small set is gone through again."
    )
    batch_size: int = Field(256, ge=2, description="Anchors in a step.")
    virtual_share: float = Field(
        0.25, gt=0, le=1, description="Share of the anchors that the STM transforms."
    )
    learning_rate: float = Field(5e-3, gt=0, description="AdamW's constant learning rate.")
    weight_decay: float = Field(0.3, ge=0, description="AdamW's weight decay; 0 is plain Adam.")
    averaging: float = Field(
        0.15, ge=0, description="Memory of the weights' moving average, as a share of all steps."
    )


class RunConfig(Record):
    features: FeatureConfig = FeatureConfig()
    model: ModelConfig = ModelConfig()
    contrast: ContrastConfig = ContrastConfig()
    loss: LossConfig = LossConfig()
    train: TrainConfig = TrainConfig()
