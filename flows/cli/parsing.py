"""From options to flow parameters. Whatever can be refused is refused here, before any long work."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from scen.datasets.source import Source
from scen.datasets.staging import check_source
from scen.errors import ScenError
from scen.features.extractor import check_folder, is_folder
from scen.pipeline.parameters import Search, Training
from scen.pipeline.variants import compared_configs
from scen.runs.plan import own_code
from scen.search.plan import check_name
from scen.search.space import parse_space
from scen.settings import flatten, parse_setting, read_settings, resolve
from scen.store.location import absolute, is_remote
from scen.store.opening import open_location

from .options import Launch, Recipe, Staging
from .terminal import say


def portable(uri: str, launch: Launch) -> str:
    if launch.submit and not (is_remote(uri) or Path(uri).is_absolute()):
        raise ScenError(
            f"Workers cannot find the relative path '{uri}'. Give an s3:// URI, or a shared absolute path"
            + (", as --store or SCEN_STORE." if uri == launch.store else ".")
        )
    return absolute(uri)


def source(dataset: str, staging: Staging, launch: Launch) -> Source:
    paths = {
        "uri": dataset,
        "images": staging.images,
        "features": staging.features,
        "allowed_pairs": staging.allowed_pairs,
    }
    columns = [text.partition("=") for text in staging.column or ()]
    if bad := [role for role, _, header in columns if not header]:
        raise ScenError(f"--column '{bad[0]}' names no header. Write ROLE=HEADER, as in state=Colour.")
    parsed = Source(
        name=staging.name,
        split_name=staging.split_name,
        split_seed=staging.split_seed,
        max_skipped=staging.max_skipped,
        columns={role.strip().lower(): header for role, _, header in columns},
        **{key: portable(uri, launch) for key, uri in paths.items() if uri is not None},
    )
    if not launch.submit:  # Workers may see paths that this machine does not.
        check_source(parsed)
    return parsed


def demo_source(launch: Launch) -> Source:
    from scen.datasets.demo import draw_demo

    target = open_location(f"{portable(launch.store, launch)}/demo")
    if not target.stat("labels.csv"):
        with TemporaryDirectory() as folder:
            draw_demo(Path(folder))
            drawn = open_location(folder)
            for key in sorted((entry.key for entry in drawn.list()), key=lambda key: key == "labels.csv"):
                target.write(key, drawn.read(key))
    say(
        f"The demo's images are synthetic, so its figures say nothing about photos. They are in {target.uri}."
    )
    return Source(uri=target.uri, name="demo")


def training(recipe: Recipe, launch: Launch, compared: list[str] | None = None) -> Training:
    """`compared` is a comparison's methods, among which the settings are shared out."""
    settings = read_settings(recipe.config) if recipe.config else {}
    if recipe.backbone:
        settings["features.backbone"] = recipe.backbone
    if recipe.tune:
        settings["tune.enabled"] = True
    settings |= (typed := dict(map(parse_setting, recipe.set or ())))
    parsed = Training(
        method=recipe.method,
        preset=recipe.preset,
        settings=settings,
        label=recipe.label,
        seed=recipe.seed,
        seeds=recipe.seeds,
        splits=recipe.splits,
        force=recipe.force,
    )
    configs = (
        [resolve(recipe.preset, settings, recipe.method)]
        if compared is None
        else compared_configs(parsed, compared)
    )
    # A file may spell out a whole preset, which has such keys.
    if "tune.enabled" not in settings and (idle := [key for key in typed if key.startswith("tune.")]):
        raise ScenError(f"{idle[0]} does nothing unless the backbone is tuned. Add --tune.")
    code = {method: each for config in configs for method, each in own_code(config).items()}
    parsed, backbone = parsed.model_copy(update={"own_code": code}), configs[0].features.backbone
    if not is_folder(backbone):
        return parsed
    folder = portable(backbone, launch)
    if not launch.submit:
        check_folder(Path(folder))
    return parsed.model_copy(update={"settings": settings | {"features.backbone": folder}})


def search(
    study: str,
    trials: int,
    workers: int | None,
    space: str | None,
    minutes: float | None,
    start: Training,
    launch: Launch,
) -> Search:
    check_name(study)
    if launch.submit and not os.environ.get("SCEN_STUDY_STORAGE"):
        raise ScenError(
            "Workers need shared study storage. Set SCEN_STUDY_STORAGE to a PostgreSQL URL, here and there."
        )
    spec = read_settings(space) if space else {}
    parsed = parse_space(spec, resolve(start.preset, start.settings, start.method))
    wanted = flatten(parsed.start)
    for key, value in parsed.first_params().items():
        if value != wanted[key]:
            say(
                f"The space lacks the starting {key} of {wanted[key]}, so the first trial has {value}. "
                "To keep a value in every trial, pin it in --space."
            )
    return Search(study=study, trials=trials, workers=workers, space=spec, minutes=minutes)
