"""The state of an unfinished run, from which any worker can go on."""

from typing import TYPE_CHECKING

from scen.errors import ScenError, StorageUnavailableError
from scen.store.store import Manifest, Store
from scen.training.records import Epoch

if TYPE_CHECKING:
    from scen.tuning.tuner import Training


class Checkpoint(Manifest):
    force_id: str | None
    tensors: str
    history: tuple[Epoch, ...]


def save_checkpoint(store: Store, run_id: str, force_id: str | None, trainer: Training) -> None:
    from scen.runs.weights import to_safetensors

    previous = store.read(_pointer(run_id), Checkpoint)
    tensors = store.put(f"checkpoints/{run_id}", to_safetensors(trainer.state()), ".safetensors")
    store.write(
        _pointer(run_id), Checkpoint(force_id=force_id, tensors=tensors, history=tuple(trainer.history))
    )
    if previous and previous.tensors != tensors:
        store.location.delete(previous.tensors)


def restore_checkpoint(store: Store, run_id: str, force_id: str | None, trainer: Training) -> None:
    from safetensors.torch import load

    try:
        checkpoint = store.read(_pointer(run_id), Checkpoint)
        if checkpoint and force_id in (None, checkpoint.force_id):
            trainer.restore(load(store.get(checkpoint.tensors, keep=False)), checkpoint.history)
    except StorageUnavailableError:
        raise
    except ScenError:  # Damaged, or just replaced by a twin of this run. Starting over costs only time.
        store.location.delete(_pointer(run_id))


def remove_checkpoints(store: Store, run_id: str) -> None:
    for entry in list(store.location.list(f"checkpoints/{run_id}")):
        store.location.delete(entry.key)


def _pointer(run_id: str) -> str:
    return f"checkpoints/{run_id}/checkpoint.json"
