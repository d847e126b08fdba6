"""Promotion through the gate, and the same comparison for the log of a retraining."""

import logging
from contextlib import suppress

from scen.errors import DamagedFileError, ScenError, StorageUnavailableError
from scen.pipeline.jobs import GateJob
from scen.pipeline.runner import Runner
from scen.promotion.gate import FOLDER, Contest, Ruling, Tally, rule_on_photos, rule_on_words
from scen.promotion.moves import record_promotion, record_refusal, was_rolled_back
from scen.runs.production import Event, Promotion, read_events, standing
from scen.runs.references import find_run
from scen.runs.run import Run, freeze_run, frozen_run, held_out_run, latest_run
from scen.source_code import code_id

logger = logging.getLogger("scen.steps")


def promote(
    runner: Runner,
    reference: str,
    force: bool = False,
    method: str | None = None,
    *,
    name: str | None = None,
    why: str | None = None,
    unattended: bool = False,
) -> Promotion:
    """A refusal is no error. `name` is by default the run's dataset, and `why` is added to the history.

    An `unattended` promotion does not bring back a model that somebody has rolled back.
    """
    store = runner.store
    run = find_run(store, reference)
    held_out = held_out_run(store, run)
    store.get(run.weights, keep=False)
    name = name or reference.partition(":")[2] or run.plan.dataset.name
    while True:
        events = read_events(store, name)
        current = standing(events)[-1:]
        if current and frozen_run(store, current[0].run) == run:
            return Promotion(name=name, run_id=run.run_id, promoted=True, why="It was so already.")
        if unattended and was_rolled_back(events, run):
            ruling = Ruling(False, "It was rolled back.")
        else:
            ruling = _gate(runner, run, held_out, current[0], method) if current else _FIRST
        if standing(events := read_events(store, name))[-1:] == current:  # Else it moved during the gate.
            break
    promoted = ruling.passes or force
    reason = " ".join(filter(None, ["Forced." if promoted != ruling.passes else None, why, ruling.why]))
    if promoted:
        record_promotion(store, name, events, run, held_out, reason)
    else:
        record_refusal(store, name, events, run, reason)
    return Promotion(name=name, run_id=run.run_id, promoted=promoted, why=reason)


def compare_with_latest(runner: Runner, name: str, run: Run, method: str | None) -> None:
    """Log how a held-out run of a new version does against the model that it is about to follow."""
    previous = None
    with suppress(DamagedFileError):
        previous = latest_run(runner.store, name)
    if not previous or previous.plan.dataset.fingerprint == run.plan.dataset.fingerprint:
        return
    try:
        why = _compare(runner, run, held_out_run(runner.store, previous), previous.run_id, method).why
    except StorageUnavailableError:
        raise
    except ScenError as error:  # The new model does not depend on the old one.
        why = f"It cannot be compared. {error}"
    logger.info("%s follows the previous model. %s", run.run_id, why)


_FIRST = Ruling(True, "There was no model to compare it with.")


def _gate(runner: Runner, run: Run, held_out: Run, current: Event, method: str | None) -> Ruling:
    try:
        return rule_on_words(runner.store, run.vocabulary, frozen_run(runner.store, current.run)) or _compare(
            runner, held_out, frozen_run(runner.store, current.held_out), current.run_id, method
        )
    except DamagedFileError as error:  # So that --force can replace a model that the store has lost.
        return rule_on_photos(Tally(unfair=str(error)), current.run_id)


def _compare(runner: Runner, candidate: Run, current: Run, current_id: str, method: str | None) -> Ruling:
    if candidate == current:
        return Ruling(True, f"It has the same held-out run as {current_id}.")
    store = runner.store
    new, old = (freeze_run(store, f"{FOLDER}/runs", each) for each in (candidate, current))
    contest = Contest(candidate=new, current=old, method=method, code=code_id("scen.promotion.scoring"))
    if not store.read_if_sound(contest.key, Tally):
        runner.run_jobs([GateJob(contest=contest)])
    tally = store.read(contest.key, Tally)
    assert tally
    return rule_on_photos(tally, current_id)
