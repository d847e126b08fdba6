"""How users name a run."""

from scen.errors import ScenError
from scen.runs.production import Event, production_names, read_events, standing
from scen.runs.run import Run, finished_run, frozen_run, latest_run, names_in, run_ids
from scen.store.store import Store


def require_runs(store: Store) -> list[str]:
    if not (ids := run_ids(store)):
        raise ScenError(
            f"{store.uri} holds no trained model. Run `scen train`, or point --store at your store."
        )
    return ids


def find_run(store: Store, reference: str) -> Run:
    """From an id, a unique prefix of one, `latest:NAME` or `production:NAME`. With one name, it can go.

    `production` gives the run as it was promoted, so its id alone may name another model by now.
    """
    ids = require_runs(store)
    word, _, name = reference.partition(":")
    if word == "production":
        return frozen_run(store, _in_production(store, name).run)
    if word == "latest":
        known = names_in(store, "latest")
        matches = [each for each in known if name in ("", each)]
        run = latest_run(store, _only(store, reference, matches, known, "datasets with runs", "latest:NAME"))
    else:
        matches = [reference] if reference in ids else [each for each in ids if each.startswith(reference)]
        run = finished_run(store, _only(store, reference, matches, ids, "runs", "a whole id"))
    if not run:
        raise ScenError(f"The run that '{reference}' names has been removed from {store.uri}. Give a run id.")
    return run


def published_run(store: Store, reference: str) -> Run:
    """`find_run` for what goes through the tables, which know a model only by its run's id."""
    run = find_run(store, reference)
    if (stored := finished_run(store, run.run_id)) and stored.weights != run.weights:
        raise ScenError(
            f"{reference} is {run.run_id} as it was promoted. --force has trained that run afresh since, and "
            "the tables show the new model. Give the run's id for that, or promote it."
        )
    return run


def _in_production(store: Store, name: str) -> Event:
    names = production_names(store)
    stacks = {each: standing(read_events(store, each)) for each in ([name] if name in names else names)}
    known = [each for each, stack in stacks.items() if stack]
    if name not in known and (name or len(known) != 1):
        others = f", or give production:NAME with one of {', '.join(known[:10])}" if known else ""
        raise ScenError(
            f"'production{name and ':'}{name}' names no one model in {store.uri}. "
            f"Promote one with `scen promote RUN`{others}."
        )
    return stacks[name or known[0]][-1]


def _only(store: Store, reference: str, matches: list[str], known: list[str], kind: str, remedy: str) -> str:
    if len(matches) != 1:
        listed = ", ".join((matches or known)[:10]) or "there is none yet, so give a run id"
        raise ScenError(
            f"'{reference}' matches {len(matches)} {kind} in {store.uri}. Give {remedy}: {listed}."
        )
    return matches[0]
