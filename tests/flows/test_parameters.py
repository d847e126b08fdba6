"""What a coordinator asks of its jobs."""

import pytest

from scen.datasets.source import Source
from scen.pipeline import commands, steps
from scen.pipeline.jobs import ExtractJob
from scen.pipeline.parameters import Search, Training
from scen.pipeline.runner import Runner


class EnoughError(Exception):
    pass


class Planner(Runner):
    """Runs no job, and stops where training would start."""

    def width(self):
        return 8

    def run_jobs(self, jobs, **_):
        self.jobs = jobs

    def step(self, function, *args, **kwargs):
        if function is steps.train_seeds:
            self.seeds = list(args[2])
            raise EnoughError
        return args[2][0] if function is steps.run_study else function(self, *args, **kwargs)


@pytest.mark.parametrize(
    ("command", "more", "seeds"),
    [
        (commands.train, [], [0]),
        (commands.compare, [], [0, 1, 2]),
        (commands.ablate, [], [0, 1, 2]),
        (commands.search, [Search(study="first")], [1, 2, 3]),
    ],
)
def test_a_form_left_alone_gives_the_commands_seeds(store, photos, quick, command, more, seeds):
    with pytest.raises(EnoughError):
        command(planner := Planner(store), Source(uri=str(photos)), *more, Training(settings=quick))
    assert planner.seeds == seeds


def test_a_studys_workers_also_train_its_last_seeds(store, photos, quick):
    asked = {}

    class Recorder(Runner):
        def run_jobs(self, jobs, *, slots=None, **_):
            asked[type(jobs[0]).__name__] = slots
            super().run_jobs(jobs)

    search, training = Search(study="wide", trials=3, workers=3), Training(settings=quick, seeds=1)
    commands.search(Recorder(store), Source(uri=str(photos)), search, training)
    assert asked["SearchJob"] == asked["TrainJob"] == 3


def test_jobs_for_thousands_of_shards_are_small_and_cover_each_once(store, photos, quick, monkeypatch):
    shards = [f"images/data/{number:064x}.parquet" for number in range(7001)]
    monkeypatch.setattr(ExtractJob, "missing", lambda *_: dict.fromkeys(shards))
    with pytest.raises(EnoughError):
        commands.train(planner := Planner(store), Source(uri=str(photos)), Training(settings=quick))
    assert max(len(job.model_dump_json()) for job in planner.jobs) < 4096
    assert [each for job in planner.jobs for each in shards if job.share[0] <= each <= job.share[1]] == shards
