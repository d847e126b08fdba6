import errno
import subprocess
import sys

import pandas as pd
import pytest

from scen import Prediction
from scen.errors import ScenError, StorageUnavailableError
from scen_flows.cli.commands.report import _is_report, report
from scen_flows.cli.predictions import writer

ROW = Prediction("a.jpg", 1, "red", "apple", 0.5, True, 0.6, 0.7, True)
suffixes = pytest.mark.parametrize("name", ["out.csv", "out.parquet"])


def failing(error):
    yield ROW._replace(state="green")
    raise error


@suffixes
def test_only_earlier_predictions_are_replaced_without_force(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(labels := b"image,state,object\na.jpg,red,apple\n")
    with pytest.raises(ScenError, match=r"is not a file of predictions.*--force"):
        writer(path, False)
    assert path.read_bytes() == labels
    writer(path, False, force=True)([ROW])
    first = path.read_bytes()
    writer(path, False)([ROW, ROW])
    assert labels != first != path.read_bytes()


@suffixes
@pytest.mark.parametrize(
    ("error", "raised"),
    [
        (OSError(errno.ENOSPC, "No space"), ScenError),
        (KeyboardInterrupt(), KeyboardInterrupt),
        (StorageUnavailableError("Cannot reach the images"), StorageUnavailableError),
    ],
)
def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, name, error, raised):
    writer(tmp_path / name, False)([ROW])
    old = (tmp_path / name).read_bytes()
    with pytest.raises(raised):
        writer(tmp_path / name, False)(failing(error))
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [(name, old)]


def test_the_first_releases_predictions_are_replaced_but_not_ones_with_added_columns(tmp_path):
    header = "image,rank,state,object,probability,is_seen"
    (csv := tmp_path / "old.csv").write_text(f"{header}\r\na.jpg,1,red,apple,0.5,True\r\n")
    pd.read_csv(csv).to_parquet(parquet := tmp_path / "old.parquet")
    for path, read in {csv: pd.read_csv, parquet: pd.read_parquet}.items():
        writer(path, False)([ROW])
        assert read(path).to_dict("records") == [ROW._asdict()]
    csv.write_text(f"{header},checked\n")
    with pytest.raises(ScenError, match="is not a file of predictions"):
        writer(csv, False)


def test_the_terminal_shows_the_parts_and_what_is_accepted(capsys):
    writer(None, False)([ROW, ROW._replace(rank=2, is_seen=False, accepted=False)])
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "a.jpg",
        "1. 50.0% red apple state 60.0% object 70.0% accepted",
        "2. 50.0% red apple (unseen) state 60.0% object 70.0%",
    ]


def test_unreadable_images_leave_the_rows_of_the_others(tmp_path):
    with pytest.raises(ScenError, match="Cannot read 1"):
        writer(tmp_path / "out.csv", False)(failing(ScenError("Cannot read 1 of the images")))
    assert "a.jpg,1,green,apple" in (tmp_path / "out.csv").read_text()


def test_a_report_replaces_only_a_report(tmp_path):
    (photo := tmp_path / "a.jpg").write_bytes(b"photo")
    with pytest.raises(ScenError, match="is not a report"):
        report(output=photo, store=str(tmp_path / "store"))
    (page := tmp_path / "old.html").write_text(
        f"{'x' * 9000}<footer>Made by <code>scen report</code></footer>"
    )
    assert (photo.read_bytes(), _is_report(page)) == (b"photo", True)


def test_a_process_that_has_imported_the_backbones_libraries_ends_in_silence():
    script = "from scen_flows.cli import main; import timm; main()"
    ended = subprocess.run(
        [sys.executable, "-c", script, "--help"], capture_output=True, text=True, check=True
    )
    assert ended.stdout and not ended.stderr
