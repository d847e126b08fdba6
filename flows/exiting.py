"""A quick end for the processes that are wholly ours."""

import atexit
import gc
import os


def skip_the_last_collection() -> None:
    """It would take a second over Prefect's and PyTorch's objects. Call this before importing them."""
    atexit.register(_leave_all)


def _leave_all() -> None:
    gc.freeze()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # Or Triton lists what is left, as leaks.
