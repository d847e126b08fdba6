"""One self-contained HTML page for a run, a comparison, an ablation or a study."""

import re
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from scen.errors import ScenError
from scen.results.formats import display, printable
from scen.results.reports.group_page import group_page
from scen.results.reports.run_page import run_page
from scen.store.store import Store


def render_report(store: Store, *, run_id: str | None = None, name: str | None = None) -> str:
    """The page for a run, by its full id, or for a comparison, an ablation or a study, by its name."""
    if run_id is not None and name is None:
        template, content = "run.jinja", run_page(store, run_id)
    elif name is not None and run_id is None:
        template, content = "group.jinja", group_page(store, name)
    else:
        raise ScenError("A report is of one thing. Give either a run, or the name of a group of runs.")
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else display(value),
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"fixed": _fixed, "percent": _percent, "prose": _prose}
    return environment.get_template(template).render(content)


def _fixed(value: float | None, digits: int = 1) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def _percent(value: float | None) -> str:
    return "–" if value is None else f"{value:.1f}%"


def _prose(text: str) -> Markup:
    """A sentence that the terminal shows too, with its `commands` set as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(printable(text)))))
