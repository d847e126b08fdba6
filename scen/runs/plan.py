"""What decides a run's result, and the ids that follow from it."""

from scen.config import ConfigTree, RunConfig, TrainedConfig
from scen.datasets.dataset import IMPORTED, Dataset, Version, read_samples
from scen.errors import ScenError
from scen.features.cache import features_key
from scen.features.extractor import Extractor, needs_photo_side, prepare_extractor
from scen.features.photo_size import typical_side
from scen.methods.catalog import BUILT_IN, module_of
from scen.records import Record, digest
from scen.settings import parse_config, presets, resolve
from scen.source_code import code_id
from scen.store.store import Store

# What these give is covered by the dataset's fingerprint, the features' key and the config.
_COVERED = ("scen.datasets", "scen.features", "scen.settings", "scen.methods.configs")


class Plan(Record):
    dataset: Version
    extractor: Extractor | None  # None when the dataset brought its features.
    config: ConfigTree  # Plain data, so that a stored run keeps the keys that it had, and imports nothing.
    preset: str
    code: str
    final: str | None = None  # For a final model, the id of the code that refits.

    @property
    def method(self) -> str:
        return str(self.config.get("method", "scen"))  # Format 1 had one method.

    @property
    def features(self) -> str:
        return features_key(self.extractor)

    @property
    def backbone(self) -> str:
        return str(self.config.get("features", {}).get("backbone")) if self.extractor else IMPORTED

    @property
    def recipe(self) -> ConfigTree:
        """The config without the features' branch, which may hold a path. Their key stands in for it."""
        return {name: branch for name, branch in self.config.items() if name != "features"}

    @property
    def config_id(self) -> str:
        held_out = digest(self.dataset.fingerprint, self.features, self.recipe, self.code)
        return (digest(held_out, self.final) if self.final else held_out)[:12]

    def run_id(self, seed: int) -> str:
        return f"{self.config_id}-{seed}"

    def as_final(self) -> Plan:
        """The same recipe on every labelled image."""
        return self.model_copy(update={"final": code_id("scen.runs.refit", skip=_COVERED)})

    def with_config(self, config: RunConfig) -> Plan:
        """The same dataset and features, trained another way."""
        return self.model_copy(
            update={"config": config.model_dump(mode="json"), "code": training_code(config)}
        )


def make_plan(dataset: Dataset, config: RunConfig, preset: str, store: Store) -> Plan:
    name = dataset.version.name
    if not dataset.splits["val"].images:
        raise ScenError(f"'{name}' has no validation images, which training needs. Add some.")
    if dataset.imported:
        if config.features.backbone not in {resolve(each).features.backbone for each in presets()}:
            raise ScenError(f"'{name}' has features and no images, so --backbone cannot apply.")
        return plan_on(dataset.version, None, config, preset)
    side = None
    if needs_photo_side(config.features):
        side = typical_side(store, read_samples(store, dataset, "train").contents)
    return plan_on(dataset.version, prepare_extractor(config.features, store, side), config, preset)


def plan_on(dataset: Version, extractor: Extractor | None, config: RunConfig, preset: str) -> Plan:
    if not can_run(config, extractor):
        raise ScenError(
            f"The method {config.method} needs images, and a backbone that embeds text: --backbone siglip."
        )
    if not extractor and isinstance(config, TrainedConfig) and config.tune.enabled:
        raise ScenError(f"'{dataset.name}' has features and no images, so there is no backbone to tune.")
    tree, code = config.model_dump(mode="json"), training_code(config)
    return Plan(dataset=dataset, extractor=extractor, config=tree, preset=preset, code=code)


def can_run(config: RunConfig, extractor: Extractor | None) -> bool:
    return not config.needs_text or bool(extractor and extractor.has_text)


def training_code(config: RunConfig) -> str:
    """Researchers edit methods and their training, and must not be handed the old code's results."""
    return code_id(module_of(config.method), "scen.runs.training", skip=_COVERED)


def own_code(config: RunConfig) -> dict[str, str]:
    """The id of a user's method alone, without SCEN's code. Empty for a built-in one."""
    return (
        {}
        if config.method in BUILT_IN
        else {config.method: code_id(module_of(config.method), skip=("scen",))}
    )


def config_to_train(plan: Plan) -> RunConfig:
    """For a plan that a flow was given. It imports the plan's method."""
    config = parse_config(plan.config)
    if plan.code != training_code(config):
        raise ScenError(
            "This worker's code differs from the coordinator's. Install the same SCEN and method on both."
        )
    return config
