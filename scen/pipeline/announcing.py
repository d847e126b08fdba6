"""A command says in the store what it is working on, so that `scen rm` and `scen gc` leave that alone."""

import functools
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import Concatenate

from scen.datasets.source import Source
from scen.datasets.staging import dataset_name
from scen.pipeline.parameters import Search
from scen.pipeline.runner import Runner
from scen.runs.references import find_run
from scen.store.activity import Work, at_work


def announced[**P, R](command: Callable[Concatenate[Runner, P], R]) -> Callable[Concatenate[Runner, P], R]:
    """Its subjects are its parameters: any source, any search, and a run if it begins with a reference."""

    @functools.wraps(command)
    def run(runner: Runner, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with ExitStack() as ending:
            runner.step(announce_work, ending, command.__name__, [*args, *kwargs.values()])
            return command(runner, *args, **kwargs)

    return run


def announce_work(runner: Runner, ending: ExitStack, command: str, given: list[object]) -> None:
    datasets = tuple(dataset_name(each) for each in given if isinstance(each, Source))
    studies = tuple(each.study for each in given if isinstance(each, Search))
    runs = tuple(run_id for each in given[:1] if isinstance(each, str) for run_id in _runs(runner, each))
    title = " ".join(["scen", command, *runs[:1], *datasets])
    ending.enter_context(
        at_work(runner.store, Work(title=title, datasets=datasets, runs=runs, studies=studies))
    )


def _runs(runner: Runner, reference: str) -> Iterable[str]:
    run = find_run(runner.store, reference)
    return filter(None, (run.run_id, run.held_out))
