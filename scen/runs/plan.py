"""What decides a run's result, and the ids that follow from it."""

from functools import cache
from pathlib import Path

from scen.config import RunConfig
from scen.datasets.dataset import IMPORTED, Dataset, Version
from scen.errors import ScenError
from scen.features.cache import features_key
from scen.features.extractor import Extractor, prepare_extractor
from scen.records import Record, digest
from scen.settings import override
from scen.store.store import Store

ABLATION_ROWS = {
    "classifiers": {"loss.contrast": 0, "loss.beta": 0},
    "contrastive": {"loss.beta": 0},
    "stm": {"loss.contrast": 0},
    "both": {},
}


class Plan(Record):
    dataset: Version
    extractor: Extractor | None  # None when the dataset brought its features.
    config: RunConfig
    preset: str
    code: str

    @property
    def features(self) -> str:
        return features_key(self.extractor)

    @property
    def backbone(self) -> str:
        return self.config.features.backbone if self.extractor else IMPORTED

    @property
    def config_id(self) -> str:
        # The features' key stands in for their branch, which may hold a path.
        config = self.config.model_dump(exclude={"features"})
        return digest(self.dataset.fingerprint, self.features, config, self.code)[:12]

    def run_id(self, seed: int) -> str:
        return f"{self.config_id}-{seed}"

    def with_config(self, config: RunConfig) -> "Plan":
        """The same dataset and features, trained another way."""
        return self.model_copy(update={"config": config})


def make_plan(dataset: Dataset, config: RunConfig, preset: str, store: Store) -> Plan:
    if not dataset.splits["val"].images:
        raise ScenError(f"'{dataset.version.name}' has no validation images, which training needs. Add some.")
    extractor = None if dataset.imported else prepare_extractor(config.features, store)
    return Plan(
        dataset=dataset.version, extractor=extractor, config=config, preset=preset, code=code_digest()
    )


def ablation_rows(config: RunConfig) -> dict[str, RunConfig]:
    """The paper's four rows."""
    if not (config.loss.beta and config.loss.contrast):
        raise ScenError("An ablation switches terms off, so loss.beta and loss.contrast must start above 0.")
    return {row: override(config, settings) for row, settings in ABLATION_ROWS.items()}


@cache
def code_digest() -> str:
    """Researchers edit the model and its training, and must not be handed the old code's results."""
    package = Path(__file__).parent.parent
    paths = sorted([*package.glob("model/*.py"), *package.glob("training/*.py")])
    return digest([path.read_text(encoding="utf-8") for path in paths])


def require_same_code(plan: Plan) -> None:
    if plan.code != code_digest():
        raise ScenError(
            "This worker's model code differs from the coordinator's. Install the same SCEN on both."
        )
