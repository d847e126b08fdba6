"""A run's stored weights as a model again."""

import torch
from safetensors.torch import load

from scen.errors import MismatchError
from scen.model.scen import Scen
from scen.runs.run import Run
from scen.training.deployment import Deployed
from scen.training.loop import under


def restore(run: Run, weights: bytes, device: torch.device) -> Deployed:
    tensors, vocabulary = load(weights), run.vocabulary
    with torch.random.fork_rng([]):  # The starting weights are about to be replaced.
        model = Scen(
            len(tensors["model.mean"]), len(vocabulary.states), len(vocabulary.objects), run.plan.config.model
        )
    try:
        model.load_state_dict(under("model.", tensors))
    except RuntimeError:
        raise MismatchError(
            f"The model's code has changed shape since {run.run_id} was trained. Train again."
        ) from None
    names, offsets, feasible = (tensors[name].to(device) for name in ("names", "offsets", "feasible"))
    return Deployed(model.to(device), vocabulary, names, offsets, feasible, run.calibration)
