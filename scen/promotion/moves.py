"""What moves `production:NAME`. Each move adds events to its history, and changes no file."""

from itertools import groupby

from scen.errors import ScenError
from scen.runs.production import FOLDER, Action, Event, next_number, production_names, read_events, standing
from scen.runs.run import Run, freeze_run
from scen.store.store import Store


def record_promotion(store: Store, name: str, events: list[Event], run: Run, held_out: Run, why: str) -> None:
    own, its = (freeze_run(store, f"{FOLDER}/{name}/runs", each) for each in (run, held_out))
    event = _event(name, events, "promoted", run, why).model_copy(update={"run": own, "held_out": its})
    store.write(event.key, event)


def record_refusal(store: Store, name: str, events: list[Event], run: Run, why: str) -> None:
    """The same refusal, night after night, stands once."""
    if not events or (events[-1].action, events[-1].weights, events[-1].why) != ("refused", run.weights, why):
        event = _event(name, events, "refused", run, why)
        store.write(event.key, event)


def was_rolled_back(events: list[Event], run: Run) -> bool:
    moves = [event.action for event in events if event.weights == run.weights and event.action != "refused"]
    return moves[-1:] == ["rolled back"]


def roll_back(store: Store, name: str, why: str | None = None) -> Event:
    """Returns the earlier promotion, which is in production again."""
    events = history(store, name)
    *earlier, last = _models(events) or [[]]
    if not earlier:
        raise ScenError(f"production:{name} has no earlier model to go back to. Promote another run.")
    restored = earlier[-1][-1]
    store.get(restored.weights, keep=False)  # Production must not move to a model that cannot be loaded.
    _end(store, events, last, "rolled back", f"Back to {restored.run_id}. {why or ''}".strip())
    return restored


def retire(store: Store, name: str, keep: int, why: str | None = None) -> list[Event]:
    """End all promotions but those of the `keep` newest models, so that the runs can be removed."""
    events = history(store, name)
    models = _models(events)
    ended = [event for model in models[: max(len(models) - keep, 0)] for event in model]
    _end(store, events, ended, "retired", why or f"Only the newest {keep} are kept.")
    return ended


def history(store: Store, name: str) -> list[Event]:
    if name not in (names := production_names(store)):
        raise ScenError(
            f"Nothing was ever promoted as '{name}' in {store.uri}. "
            + (f"Give one of {', '.join(names[:10])}." if names else "`scen promote RUN` does that.")
        )
    return read_events(store, name)


def _models(events: list[Event]) -> list[list[Event]]:
    """The standing promotions by model, as two commands at once may both have promoted one."""
    return [list(same) for _, same in groupby(standing(events), key=lambda event: event.run)]


def _end(store: Store, events: list[Event], promotions: list[Event], action: Action, why: str) -> None:
    for promotion in promotions:
        event = _event(promotion.name, events, action, promotion, why)
        store.write(event.key, event.model_copy(update={"ends": promotion.id}))


def _event(name: str, events: list[Event], action: Action, of: Run | Event, why: str) -> Event:
    number = next_number(events)
    return Event(name=name, number=number, action=action, run_id=of.run_id, weights=of.weights, why=why)
