"""Child processes that never outlive their parent, even one that is killed."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.process import BaseProcess

from .exiting import skip_the_last_collection


def start_child(target: Callable[..., None], *arguments: object) -> BaseProcess:
    child = multiprocessing.get_context("spawn").Process(target=_main, args=(target, *arguments), daemon=True)
    child.start()
    return child


def _main(target: Callable[..., None], *arguments: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    skip_the_last_collection()
    threading.Thread(target=_follow_parent, daemon=True).start()
    target(*arguments)


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
