import argparse
import os
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import commands, extraction, library
from benchmarks.measure import Setting

BENCHMARKS = {
    benchmark.__name__: benchmark
    for benchmark in (
        library.limits,
        library.training,
        library.tuning,
        extraction.extraction,
        extraction.feed,
        library.evaluation,
        commands.latency,
        commands.open_world,
        commands.scale,
        commands.growth,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description="Time each stage beside its baseline and the machine's limit."
    )
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"Some of {', '.join(BENCHMARKS)}. By default, all."
    )
    parser.add_argument("--dataset", help="Labelled photos, for the rows that need real ones.")
    parser.add_argument("--folder", type=Path, help="Keep the inputs here for the next time.")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {min(unknown)}")
    with TemporaryDirectory() as scratch:
        setting = Setting((options.folder or Path(scratch)).resolve(), options.dataset)
        os.environ.update(
            PREFECT_HOME=str(setting.folder / "prefect"),
            SCEN_CACHE=str(setting.folder / "cache"),
            SCEN_DEVICES="cpu",
        )
        os.environ.pop("PREFECT_API_URL", None)
        for name in options.names or BENCHMARKS:
            print(name)
            BENCHMARKS[name](setting)


if __name__ == "__main__":
    main()
