import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import savemat

from dynobs.errors import InputError
from dynobs.reading import ReadOptions, limits, read, read_trials
from dynobs.reading.flags import options_from_flags as flags
from dynobs.trials.columns import binary

CLEAN = "subject,trial,stimulus,response\n007,1,-1.5,0\n007,2,2.25,\n7,1,0.5,1\n"
PLAIN = "stimulus,response\n1,0\n2,1\n"
TRIALS = pd.DataFrame(
    {"subject": ["007", "007", "7"], "trial": [1, 2, 1]}
    | {"stimulus": [-1.5, 2.25, 0.5], "response": [0, np.nan, 1]}
)
WRITERS = {
    "a.xlsx": lambda path: TRIALS.to_excel(path, index=False, startrow=2),
    "a.parquet": TRIALS.to_parquet,
    "a.json": lambda path: TRIALS.to_json(path, orient="records"),
    "a.jsonl": lambda path: TRIALS.to_json(path, orient="records", lines=True),
    "a.mat": lambda path: savemat(path, {"d": {k: v.to_numpy() for k, v in TRIALS.items()}}),
    "b.mat": lambda path: savemat(path, {"d": TRIALS.to_records(index=False)}, do_compression=True),
    "a.csv": lambda path: path.write_text(CLEAN, "utf-16"),
}


@pytest.fixture
def write(tmp_path):
    def written(content, name="a.csv"):
        (tmp_path / name).write_bytes(content.encode())
        return tmp_path / name

    return written


@pytest.mark.parametrize("name", WRITERS)
def test_formats_agree_and_are_limited(tmp_path, name, monkeypatch):
    WRITERS[name](tmp_path / name)
    pd.testing.assert_frame_equal(read_trials(tmp_path / name), TRIALS, check_dtype=False)
    monkeypatch.setitem(limits.LIMITS, "rows", 1)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN + "Total,4,1.25,1\n",
        "\ufeffMy study, day 1\r\r" + CLEAN.replace("\n", ",\r\r"),
        CLEAN.replace("-", "−").replace(",\n", ",n/a\n").replace(",0\n", ",FALSE\n"),
        "Participant, TRIAL ,Stimulus,Response\n007,2,2.25,NULL\n7,1,.5,1\n007,1,-1.5,0\n7,2",
    ],
)
def test_as_people_save_them(write, content):
    pd.testing.assert_frame_equal(read_trials(write(content)), TRIALS, check_dtype=False)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("trial,response\n1,0\n2,1\n1,1\n", {}, "line 4, column 'trial'.*session="),
        ("Response,response\n1,0\n", {}, "both fit"),
        ("stimulus;response\n1,234;0\n", {}, "line 2.*--decimal"),
        ("stimulus,response\n1,f\n\n2,k\n", {"map": ["f=0"]}, "line 4.*'k' is not in --map"),
        (PLAIN, {"where": ["stimulus=3"]}, "no row has '3'"),
        (PLAIN + "3\n4,1\n", {}, "line 4.*--pad"),
        (PLAIN + '3,"1\n4,1\n', {}, "line 4.*quotation"),
    ],
)
def test_doubt_is_refused(write, content, options, message):
    with pytest.raises(InputError, match=message):
        read(write(content), flags(**options))


def test_later_errors_are_located(write):
    reading = read(write("Title\n\ntrial,key\n2,5\n1,0\n"), flags(column=["response=key"]))
    assert reading.dropped == 2
    with pytest.raises(InputError, match="line 4, column 'key': 5"), reading.located():
        binary(reading.trials, "response")


def test_options_round_trip_and_apply(write):
    options = flags(map=["None=0,j=1"], dots="x", zero="9").merged(flags(zero="1"))
    assert ReadOptions.from_dict(options.as_dict()) == options
    trials = read(write('stimulus,response,x\n3,None,"[1, 2, 6]"\n'), options).trials
    found = trials.loc[0, ["stimulus", "response", "visual", "visual_sd", "n_dots"]]
    assert found.tolist() == pytest.approx([2, 0, 3, 7**0.5, 3])


def test_folders(write, tmp_path):
    for name in ("sub-01_run-10_beh.csv", "sub-01_run-2_beh.csv", "sub-02_run-1_beh.csv"):
        last = write(PLAIN, name)
    write("participant_id\tage\nsub-01\t20\n", "participants.tsv")
    write("subject,model,estimate\n1,sdt,2\n", "parameters.csv")
    trials = read_trials([tmp_path, last])
    assert (trials.subject + "/" + trials.session).tolist()[::2] == ["01/2", "01/10", "02/1"]


def test_names_in_doubt(write):
    files = [write(PLAIN, "s1_post.csv"), write(PLAIN, "s1_pre.csv")]
    with pytest.raises(InputError, match="one person or two"):
        read(files)
    trials = read_trials(files, name="{subject}_{session}", sessions=["pre", "post"])
    assert trials.session.tolist() == ["pre", "pre", "post", "post"]


def test_version_73_cells_come_run_by_run(tmp_path):
    with h5py.File(path := tmp_path / "a.mat", "w", userblock_size=512) as file:
        cells = file.create_dataset("data", (3, 2), h5py.ref_dtype)
        for block, run in np.ndindex(3, 2):
            group = file.create_group(f"#refs#/{run}{block}")
            group["response"] = np.arange(2.0)[:, None] + 6 * run + 2 * block
            group["response"].attrs["MATLAB_class"] = np.bytes_("double")
            cells[block, run] = group.ref
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3")
    assert read_trials(path).response.tolist() == list(range(12))


def test_small_files_that_unpack_large(tmp_path, write, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "response"
    book.save(tmp_path / "a.xlsx")
    savemat(tmp_path / "a.mat", {"response": np.zeros(100_000)}, do_compression=True)
    pd.DataFrame({"response": ["x" * 1000] * 1000}).to_parquet(tmp_path / "a.parquet")
    write("[" * 40 + "]" * 40, "a.json")
    monkeypatch.setitem(limits.LIMITS, "bytes", 100_000)
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="which is the limit"):
            read(path)


LOGS = {
    "psychtoolbox.csv": (
        450,
        flags(
            column=["stimulus=ComparisonStim", "response=BrightnessJudgement"],
            map=["darker=0,brighter=1"],
            zero="0.5",
        ),
    ),
    "gabor_events.tsv": (
        100,
        flags(column=["stimulus=u_t", "response=d_t"], where=["trial_type=patches"]),
    ),
    "eprime_export.txt": (64, flags(column=["session=Block"], where=["Trial!="])),
    "jspsych.json": (
        10,
        flags(
            where=["task=response"], map=["f=0,j=1", "stimulus:img/blue.png=-1,img/orange.png=1"]
        ),
    ),
    "sub-01_task-flanker_run-01_events.tsv": (24, flags(column=["response=Rsponse"])),
}


@pytest.mark.parametrize("name", LOGS)
def test_labs_logs(shared_data, name):
    rows, options = LOGS[name]
    assert len(read(shared_data / "logs" / name, options).trials) == rows


def test_matlab_log_matches_the_published_table(shared_data):
    options = flags(
        table="p.data",
        average=["stimulus=orientationAngle"],
        column=["context=cue_type"],
        map=["1=0,2=1", "context:1=-1,2=1,3=0"],
    )
    names = ["stimulus", "context", "response"]
    ours = read(shared_data / "logs" / "bang2017_s1.mat", options).trials[names]
    theirs = pd.read_csv(shared_data / "bang2017.csv").query("subject == 1")[names]
    np.testing.assert_allclose(ours, theirs, atol=5e-5, rtol=0)  # theirs has four decimals


@pytest.mark.parametrize("seed", range(3))
def test_any_shuffle_comes_back_in_order(tmp_path, seed):
    rng = np.random.default_rng(seed)
    rows = [(s, f"run-{r}", t) for s in "ab" for r in (1, 2, 10) for t in range(rng.integers(1, 6))]
    trials = pd.DataFrame(rows, columns=["subject", "session", "trial"])
    trials["response"] = trials.index
    by_session = trials.sort_values(["session", "subject", "trial"])
    for mixed in (trials.sample(frac=1, random_state=seed), by_session):
        mixed.to_csv(tmp_path / "a.csv", index=False)
        pd.testing.assert_frame_equal(read_trials(tmp_path / "a.csv"), trials, check_dtype=False)
