"""What the coordinator and the workers of a study agree on."""

import re
import time

from scen.config import RunConfig
from scen.errors import ScenError
from scen.records import Record, digest
from scen.runs.plan import Plan
from scen.search.space import Space


class StudyPlan(Record):
    name: str
    space: Space
    plans: tuple[Plan, ...]  # One for each choice of features; the first is the starting config's.
    seed: int
    trials: int  # Complete or pruned, in all.
    deadline: float | None  # Seconds since the epoch, after which no trial starts.

    @property
    def identity(self) -> dict[str, str]:
        """What may not change when the study is resumed."""
        start = self.plans[0]
        return {
            "dataset": start.dataset.fingerprint,
            "space": digest(self.space.varied),
            "config": digest(start.recipe, [plan.features for plan in self.plans]),
            "seed": str(self.seed),
            "version of the code": start.code,
        }

    def is_out_of_time(self) -> bool:
        return bool(self.deadline and time.time() > self.deadline)

    def plan_for(self, config: RunConfig) -> Plan:
        features = config.features.model_dump()
        return next(plan for plan in self.plans if plan.config["features"] == features).with_config(config)


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ScenError(f"'{name}' cannot name a study. Use up to 100 letters, digits, dots and dashes.")


def best_config_key(name: str) -> str:
    return f"studies/{name}/best.yaml"
