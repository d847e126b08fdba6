"""The `scen` command."""

import sys
from typing import Any

import typer
from typer.core import TyperGroup

from scen.errors import ScenError

from ..exiting import skip_the_last_collection
from .commands.compare import compare
from .commands.evaluate import evaluate
from .commands.export import export
from .commands.predict import predict, retrieve
from .commands.promote import models, promote, retire, rollback
from .commands.publish import publish
from .commands.query import query
from .commands.refit import refit
from .commands.report import report
from .commands.results import results
from .commands.rm import gc, rm
from .commands.score import score
from .commands.search import search
from .commands.stage import stage
from .commands.tag import tag
from .commands.train import ablate, demo, train


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.BadParameter as error:  # Typer checks choices with pydantic, and passes on its prefix.
            error.message = error.message.removeprefix("Value error, ")
            raise


app = typer.Typer(
    cls=_Commands,
    help="Recognise state-object pairs that were never seen in training.",
    epilog="Example: scen demo",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    *(demo, stage, train, refit, compare, ablate, search, evaluate, publish),
    *(promote, rollback, retire, models),
    *(predict, tag, retrieve, export),
    *(results, query, report, score),
    *(rm, gc),
):
    app.command()(command)


def main() -> None:
    skip_the_last_collection()
    try:
        app()
    except ScenError as error:
        _refuse(str(error))
    except OSError as error:
        if not error.strerror:
            raise
        _refuse(f"{error.strerror}: {error.filename or 'a write failed'}. Check the path and the disk.")


def _refuse(message: str) -> None:
    from scen.results.formats import printable

    print("Error:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    sys.exit(2)
