"""The built-in methods' configs, apart from their code so that reading one does not import torch."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from scen.config import RunConfig, TrainConfig, TrainedConfig
from scen.records import Record


class ModelConfig(Record):
    hidden: int = Field(384, ge=1, description="Hidden units of each encoder.")
    width: int = Field(128, ge=1, description="Width of the state and object prototypes.")
    stm_hidden: int = Field(128, ge=1, description="Hidden units of the generator and the discriminator.")
    standardise: bool = Field(True, description="Take features' signed roots, and standardise them.")
    axes: int | None = Field(
        768, ge=1, description="The encoders see this many principal axes of the features; null for all."
    )
    linear: bool = Field(True, description="Add the logits of a linear model on the backbone's output.")
    layer_norm: bool = Field(True, description="Layer norms in the encoders and the STM.")
    dropout: float = Field(0.5, ge=0, lt=1, description="Dropout on the encoders' hidden units.")
    noise: float = Field(
        0.5, ge=0, description="Noise along the principal axes in training, as a share of their spread."
    )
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


class ScenTrainConfig(TrainConfig):
    virtual_share: float = Field(
        0.25, gt=0, le=1, description="Share of the anchors that the STM transforms."
    )


class ScenConfig(TrainedConfig):
    # Adam sees only the weights' ratios, so loss.alpha stays as it is.
    search_space: ClassVar[dict[str, Any]] = {
        "contrast.tau_state": {"low": 0.03, "high": 1.0, "log": True},
        "contrast.tau_object": {"low": 0.03, "high": 1.0, "log": True},
        "contrast.negatives": {"low": 2, "high": 128, "log": True},
        "loss.beta": {"low": 0.003, "high": 1.0, "log": True},
        "loss.contrast": {"low": 0.01, "high": 2.0, "log": True},
    }
    ablation: ClassVar[dict[str, dict[str, Any]]] = {
        "classifiers": {"loss.contrast": 0, "loss.beta": 0},
        "contrastive": {"loss.beta": 0},
        "stm": {"loss.contrast": 0},
        "both": {},
    }

    train: ScenTrainConfig = ScenTrainConfig()
    model: ModelConfig = ModelConfig()
    contrast: ContrastConfig = ContrastConfig()
    loss: LossConfig = LossConfig()


class RegressionConfig(Record):
    penalty: float | None = Field(
        None, gt=0, description="L2 penalty beside the mean loss; null to choose it on validation."
    )


class ProbeConfig(RunConfig):
    search_space: ClassVar[dict[str, Any]] = {"probe.penalty": {"low": 1e-5, "high": 10.0, "log": True}}

    probe: RegressionConfig = RegressionConfig()


class PromptConfig(Record):
    prompt: str = Field(
        "a photo of a {state} {object}.",
        pattern=r"\{state\}.*\{object\}|\{object\}.*\{state\}",
        description="What is said of each pair, with {state} and {object} for its words.",
    )


class ZeroShotConfig(RunConfig):
    needs_text: ClassVar[bool] = True

    zero_shot: PromptConfig = PromptConfig()


class EmbeddingConfig(Record):
    hidden: int = Field(768, ge=1, description="Hidden units of the image's projection.")
    width: int = Field(600, ge=1, description="Width of the space that images and pairs share.")
    dropout: float = Field(0.5, ge=0, lt=1, description="Dropout on the hidden units.")
    scale: float = Field(20, gt=0, description="What cosines are multiplied by.")


class CompCosConfig(TrainedConfig):
    train: TrainConfig = TrainConfig(learning_rate=1e-3)
    compcos: EmbeddingConfig = EmbeddingConfig()
