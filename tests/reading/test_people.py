"""Several people are never read as one, and sessions come in the order of time."""

import json

import matio
import numpy as np
import pandas as pd
import pytest

from dynobs.errors import InputError
from dynobs.reading import read_trials
from dynobs.trials import checked_table

ROWS = "".join(f"{n % 3 - 1},{n % 2}\n" for n in range(6))


def saved(folder, files):
    for name, content in files.items():
        (folder / name).write_text(content)
    return folder


def cell(shape, make):
    cells = np.empty(shape, object)
    for number, index in enumerate(np.ndindex(shape)):
        cells[index] = make(number)
    return cells


def test_gorilla(tmp_path):
    rows = "".join(f"{who},BEGIN TASK,,\n{who},1,1,0\n{who},3,2,1\n" for who in (701, 702))
    content = f"Participant Private ID,Trial Number,stimulus,Response\n{rows}END OF FILE,,,\n"
    trials = checked_table(read_trials(saved(tmp_path, {"a.csv": content})))
    assert trials.subject.tolist() == ["701", "701", "702", "702"]
    assert trials.trial.tolist() == [1, 3, 1, 3]


@pytest.mark.parametrize(("second", "subjects"), [(0, 2), (4, 1)])
def test_jatos_runs_are_people_unless_their_counter_runs_on(tmp_path, second, subjects):
    runs = [[{"trial_index": n + start, "response": 1} for n in range(4)] for start in (0, second)]
    trials = read_trials(saved(tmp_path, {"a.txt": "\n".join(map(json.dumps, runs))}))
    assert trials.get("subject", pd.Series("one")).nunique() == subjects


@pytest.mark.parametrize("version", ["v7", "v7.3"])
@pytest.mark.parametrize("wrap", [lambda rows: rows, lambda rows: {"trials": rows}])
def test_a_cell_for_each_subject(tmp_path, version, wrap):
    data = cell((1, 3), lambda n: wrap(np.full((5 + n, 2), float(n))))
    matio.save_to_mat(str(tmp_path / "a.mat"), {"data": data}, version=version)
    assert read_trials(tmp_path).groupby("subject").size().to_dict() == {"1": 5, "2": 6, "3": 7}
    assert set(read_trials(tmp_path, columns={"subject": ""}).subject) == {"all"}


@pytest.mark.parametrize("version", ["v7", "v7.3"])
def test_a_matrix_of_cells_comes_row_by_row_and_is_asked_about(tmp_path, version):
    data = cell((2, 3), lambda n: {"response": np.arange(5.0) + 5 * n})
    matio.save_to_mat(str(tmp_path / "a.mat"), {"data": data}, version=version)
    assert read_trials(tmp_path).response.tolist() == list(range(30))
    with pytest.raises(InputError, match="may be different people"):
        checked_table(read_trials(tmp_path))


def test_joined_files(tmp_path):
    saved(tmp_path, {"a.csv": f"stimulus,response\n{ROWS}" * 2})
    with pytest.raises(InputError, match="subject=file_part"):
        checked_table(read_trials(tmp_path))
    for theirs, count in (("file_part", 2), ("", 1)):
        trials = checked_table(read_trials(tmp_path, columns={"subject": theirs}))
        assert trials.subject.nunique() == count


@pytest.mark.parametrize(
    ("names", "number"), [(("s-1", "s-2"), 1), (("2024-01-05", "2024-01-06"), 0)]
)
def test_files_that_hold_one_number(tmp_path, names, number):
    header = "subject_nr,stimulus,response\n"
    saved(tmp_path, {f"{name}.csv": f"{header}{number},{n},1\n" for n, name in enumerate(names)})
    with pytest.raises(InputError, match="may be different people"):
        read_trials(tmp_path)
    assert read_trials(tmp_path, name="{subject}").subject.tolist() == list(names)
    assert read_trials(tmp_path, name="{session}").session.tolist() == list(names)


def test_a_file_of_everyone_beside_each_ones_own(tmp_path):
    header, one, two = "subject,stimulus,response\n", "1,1,0\n1,2,1\n", "2,1,1\n2,3,1\n"
    saved(tmp_path, {"all.csv": header + one + two, "a.csv": header + one, "b.csv": header + two})
    with pytest.raises(InputError, match="repeats the trials"):
        read_trials(tmp_path)


@pytest.mark.parametrize("other", ["AB", "1"])
def test_a_subject_named_na(tmp_path, other):
    saved(tmp_path, {"a.csv": f"subject,response\nNA,0\nNA,1\n{other},0\n{other},1\n"})
    assert read_trials(tmp_path).subject.tolist() == ["NA", "NA", other, other]


@pytest.mark.parametrize(
    "names",
    [
        ["28_12_2023", "05_01_2024", "03_02_2024"],
        ["12.28.23", "01.05.24", "02.03.24"],
        ["28122023", "05012024", "03022024"],
        ["20231228", "20240105", "20240203"],
        ["28Dec2023", "05Jan2024", "3Feb2024"],
        ["x_2024_Jan_05_0930", "x_2024_Jan_05_1400", "x_2024_Apr_01_0800"],
        ["2024-01-05_09h30.12.345", "2024-01-05_14h00.01.002", "2024-02-01_08h00.59.100"],
        ["9 January 2024", "10 January 2024", "1 February 2024"],
        ["1_2_10", "1_10_1", "2_1_1"],
    ],
)
def test_sessions_by_date(tmp_path, names):
    rows = "".join(f"{name},1\n" for name in (names[2], names[0], names[1]))
    saved(tmp_path, {"a.csv": f"session,response\n{rows}"})
    assert read_trials(tmp_path).session.tolist() == names


def test_dates_in_doubt(tmp_path):
    names = ["01_02_2024", "02_01_2024"]
    saved(tmp_path, {f"{n}.csv": f"subject,response\n7,{i}\n" for i, n in enumerate(names)})
    with pytest.raises(InputError, match="--sessions"):
        read_trials(tmp_path)
    assert read_trials(tmp_path, sessions=names[::-1]).session.tolist() == names[::-1]
