"""A model as a safetensors file, and back."""

import copy
import logging
from collections.abc import Mapping

import torch
from safetensors.torch import load, save
from torch import Tensor

from scen.acceleration import accelerate
from scen.calibration.acceptance import Acceptance
from scen.calibration.model import CalibratedModel
from scen.config import RunConfig
from scen.errors import MismatchError
from scen.methods.blend import Blend
from scen.methods.catalog import BUILT_IN, method_class
from scen.methods.shape import Shape
from scen.runs.plan import training_code
from scen.runs.run import Run
from scen.settings import flatten, override, resolve
from scen.training.loop import under

logger = logging.getLogger(__name__)


def to_safetensors(tensors: Mapping[str, Tensor]) -> bytes:
    # The format refuses tied weights and views, which a user's method may have.
    return save(
        {name: tensor.clone(memory_format=torch.contiguous_format) for name, tensor in tensors.items()}
    )


def serialise(model: CalibratedModel) -> bytes:
    acceptance = (
        model.acceptance._replace(references=model.acceptance.references.half()) if model.acceptance else None
    )
    groups = {
        "method.": model.method.state_dict(),
        "chosen.": {
            name: torch.tensor(value, dtype=torch.float64) for name, value in model.method.chosen.items()
        },
        "acceptance.": acceptance._asdict() if acceptance else {},
        "backbone.": model.backbone,
        "": {"offsets": model.offsets, "feasible": model.feasible},
    }
    return to_safetensors(
        {prefix + name: each for prefix, group in groups.items() for name, each in group.items()}
    )


def restore(run: Run, weights: bytes, device: torch.device, named: str | None = None) -> CalibratedModel:
    """`named` is the method that the user has named. The run's own word for it is never imported."""
    config, tensors = _config(run, _permitted(run, named)), load(weights)
    if config.method not in BUILT_IN and training_code(config) != run.plan.code:
        logger.warning(
            "%s or SCEN has changed since %s was trained. Today's code is used.", named, run.run_id
        )
    offsets, feasible = tensors.pop("offsets").to(device), tensors.pop("feasible").to(device)
    state, shape = (under("method.", tensors), run.shape) if run.shape else _from_format_1(tensors)
    backbone = under("backbone.", tensors)
    with torch.random.fork_rng([]):  # The starting weights are about to be replaced.
        method = method_class(config.method)(config, run.vocabulary, shape)
    if backbone:
        method = Blend(method, copy.deepcopy(method))
    try:
        method.load_state_dict(state)
    except RuntimeError:
        raise MismatchError(
            f"The networks of {config.method} have changed shape since {run.run_id} was trained. Train again."
        ) from None
    method.chosen = {name: float(value) for name, value in under("chosen.", tensors).items()}
    accelerate(method)
    acceptance = _acceptance({name: each.to(device) for name, each in under("acceptance.", tensors).items()})
    return CalibratedModel(method.to(device), offsets, feasible, run.calibration, acceptance, backbone)


def _acceptance(tensors: dict[str, Tensor]) -> Acceptance | None:
    return Acceptance(**tensors | {"references": tensors["references"].float()}) if tensors else None


def _permitted(run: Run, named: str | None) -> str:
    stored = run.plan.method
    if stored in BUILT_IN:
        return stored
    if named and named.partition(":")[2] == stored.partition(":")[2]:  # Its module may have moved.
        return named
    raise MismatchError(
        f"Run {run.run_id} was made by {stored}, and SCEN imports only code that you name. "
        f"If you trust it, give --method {stored} (in Python, method=)."
    )


def _config(run: Run, method: str) -> RunConfig:
    """The stored values, under the keys that the method has today."""
    # SCEN's own keys that a run lacks were added later, and `fast` has them switched off.
    config, stored = resolve("fast", method=method), flatten(run.plan.config)
    keys = flatten(config.model_dump()).keys() - {"method"}
    if added := sorted(keys - stored.keys() - flatten(resolve().model_dump()).keys()):
        logger.warning("Run %s has no value for %s, so the defaults apply.", run.run_id, ", ".join(added))
    return override(config, {key: stored[key] for key in keys & stored.keys()})


def _from_format_1(tensors: dict[str, Tensor]) -> tuple[dict[str, Tensor], Shape]:
    """It had one method, whose tensors have no prefix and tell the shape."""
    features, text = len(tensors["model.mean"]), tensors["names"].shape[1]
    return tensors, Shape(features=features, output=text or features, has_text=bool(text))
