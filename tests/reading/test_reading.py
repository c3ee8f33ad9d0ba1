import struct

import matio
import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata
from scipy.io import savemat

from dynobs.cli.inputs import Input
from dynobs.errors import InputError
from dynobs.reading import ReadOptions, read, read_trials
from dynobs.reading.table import LIMITS
from dynobs.trials.columns import binary

CLEAN = "subject,trial,stimulus,response\n007,1,-1.5,0\n007,2,2.25,\n7,1,0.5,1\n"
PLAIN = "stimulus,response\n1,0\n2,1\n"
TRIALS = pd.DataFrame(
    {"subject": ["007", "007", "7"], "trial": [1, 2, 1]}
    | {"stimulus": [-1.5, 2.25, 0.5], "response": [0, np.nan, 1]}
)
FACTORS = TRIALS.astype({"subject": "category"})


def struct_array(table):
    structs = np.empty((1, len(table)), [(name, object) for name in table])
    for row, values in enumerate(table.itertuples(False)):
        structs[0, row] = tuple(np.array([value]) for value in values)
    return structs


WRITERS = {
    "a.xlsx": lambda path: TRIALS.to_excel(path, index=False, startrow=2),
    "a.parquet": TRIALS.to_parquet,
    "a.json": lambda path: TRIALS.to_json(path, orient="records"),
    "a.jsonl": lambda path: TRIALS.to_json(path, orient="records", lines=True),
    "a.mat": lambda path: savemat(path, {"d": {k: v.to_numpy() for k, v in TRIALS.items()}}),
    "b.mat": lambda path: savemat(path, {"d": TRIALS.to_records(index=False)}, do_compression=True),
    "table.mat": lambda path: matio.save_to_mat(str(path), {"T": TRIALS}, version="v7"),
    "table73.mat": lambda path: matio.save_to_mat(str(path), {"T": TRIALS}, version="v7.3"),
    "structs73.mat": lambda path: matio.save_to_mat(str(path), {"d": struct_array(TRIALS)}),
    "a.rds": lambda path: rdata.write_rds(path, FACTORS),
    "a.RData": lambda path: rdata.write_rda(path, {"my.data": FACTORS, "n": 3}, compression="xz"),
    "a.sav": lambda path: pyreadstat.write_sav(TRIALS, str(path)),
    "a.npz": lambda path: np.savez(path, **{k: np.array(v.tolist()) for k, v in TRIALS.items()}),
    "a.pqt": TRIALS.to_parquet,
    "json.txt": lambda path: TRIALS.to_json(path, orient="records"),
    "a.csv": lambda path: path.write_text(CLEAN, "utf-16"),
}


def flags(**typed):
    return Input(**typed).options()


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
    monkeypatch.setitem(LIMITS, "rows", 1)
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
        "Tilt study, day 1\n" + CLEAN.replace(",\n", ",NA\n").replace(",", "   "),
        "sep=;\n" + CLEAN.replace(",", ";").replace("0\n", "0;\n# a remark\n"),
        CLEAN.replace("stimulus", '"stimulus\n"').replace("007", '"007"'),
    ],
)
def test_as_people_save_them(write, content):
    pd.testing.assert_frame_equal(read_trials(write(content)), TRIALS, check_dtype=False)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("trial,response\n1,0\n2,1\n1,1\n", {}, "line 4, column 'trial'.*--restarts"),
        ("Response,response\n1,0\n", {}, "both fit"),
        ("stimulus;response\n1,234;0\n", {}, "line 2.*--decimal"),
        ("stimulus,response\n1,f\n\n2,k\n", {"map": ["f=0"]}, "line 4.*'k' is not in --map"),
        (PLAIN, {"where": ["stimulus=3"]}, "no row has '3'"),
        (PLAIN + "3\n4,1\n", {}, "line 4.*--pad"),
        (PLAIN + '3,"1\n4,1\n', {}, "line 4.*quotation"),
        (PLAIN + '3,"1', {}, "line 4.*quotation"),
        ('response,note\n1,"5 inch\n0,x\n1,"a" b\n', {}, "line 2.*quotation"),
        ('response,note\n1,"a\nb"\nk,c\n', {"map": ["1=1"]}, "line 4.*'k'"),
        ("stimulus,response,contrast\n1,0,#REF!\n", {}, "line 2.*spreadsheet's error"),
        ("subject,response\n1,0\n1,1\n1,1\n1,1\nNA,1\n2,0\n2,1\n", {}, "line 6.*no subject"),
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
    options = flags(map=["None=0,j=1"], dots="x", zero="1")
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


def test_small_files_that_unpack_large(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "response"
    book.save(tmp_path / "a.xlsx")
    savemat(tmp_path / "a.mat", {"response": np.zeros(100_000)}, do_compression=True)
    pd.DataFrame({"response": ["x" * 1000] * 1000}).to_parquet(tmp_path / "a.parquet")
    rdata.write_rds(tmp_path / "a.rds", np.zeros(100_000))
    np.savez_compressed(tmp_path / "a.npz", response=np.zeros(100_000))
    matio.save_to_mat(str(tmp_path / "b.mat"), {"response": np.zeros(100_000)}, version="v7.3")
    for name, length, depth in (("deep.mat", 1, 40), ("wide.mat", 10**9, 2)):
        cell = struct.pack("<II", 14, 0)
        for _ in range(depth):
            body = struct.pack("<6I2i2H4s", 6, 8, 1, 0, 5, 8, length, 1, 1, 1, b"a") + cell
            cell = struct.pack("<II", 14, len(body)) + body
        (tmp_path / name).write_bytes(b"MATLAB 5.0".ljust(124) + b"\0\1IM" + cell)
    monkeypatch.setitem(LIMITS, "bytes", 100_000)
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
        table=["p.data"],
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


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", ["Müller", "Søren", "Zoë", "niño"])
def test_names_keep_their_letters(tmp_path, encoding, name):
    (tmp_path / "a.csv").write_text(f"subject,stimulus,response\n{name},–1.5,0\n", encoding)
    assert read_trials(tmp_path / "a.csv").iloc[0].tolist() == [name, -1.5, 0]


def test_stray_quotes_in_another_column(write):
    content = 'response,text,subject,\n0,"Press "left", or "right"",p1,\n1,a 5" screen,p1,\n'
    assert read_trials(write(content)).to_numpy().tolist() == [
        [0, 'Press "left", or "right"', "p1"],
        [1, 'a 5" screen', "p1"],
    ]


def test_a_sheets_error_is_no_missed_trial(tmp_path):
    TRIALS.fillna({"response": 1}).astype(object).replace(0, "#REF!").to_excel(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"row 2, column 'response': #REF!"):
        read(tmp_path / "a.xlsx")


def test_parquet_lists(tmp_path):
    TRIALS.assign(xy=[[1, 2], [3, 5], [0, 4]]).to_parquet(tmp_path / "a.parquet")
    assert read_trials(tmp_path / "a.parquet", dots="xy").visual.tolist() == [1.5, 4, 2]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.edat3", b"\xd0\xcf\x11\xe0\0\0"),
        ("a.psydat", b"\x80\x04\x95\0"),
        ("a.csv", b"PK\3\4\0\0"),
        ("a.xml", b"<?xml version='1.0'?>\n<trials/>"),
        ("a.yaml", b"trials:\n- response: 1\n"),
    ],
)
def test_other_formats_are_named(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match="format that dynobs does not read") as refusal:
        read(tmp_path / name)
    assert "--" not in str(refusal.value)


def test_eprime_trials_take_their_blocks_attributes(write):
    def frame(level, **fields):
        lines = "".join(f"\t{name}: {value}\n" for name, value in fields.items())
        return f"\tLevel: {level}\n\t*** LogFrame Start ***\n{lines}\t*** LogFrame End ***\n"

    log = "*** Header Start ***\nLevelName: Block\nSubject: 4\n*** Header End ***\n"
    log += frame(3, Tilt=-1, Key="f") + frame(3, Tilt=2, Key="") + frame(2, Context=-1)
    log += frame(2, Rest=30) + frame(3, Tilt=3, Key="j") + frame(2, Context=1) + frame(1, Age=20)
    options = {"columns": {"stimulus": "Tilt", "response": "Key"}, "map": {"f": 0, "j": 1}}
    trials = read_trials(write(log, "a.txt"), **options).fillna(9)
    assert trials[["subject", "stimulus", "context", "response", "Age"]].to_numpy().tolist() == [
        ["4", -1, -1, 0, 20],
        ["4", 2, -1, 9, 20],
        ["4", 3, 1, 1, 20],
    ]


def test_other_columns_stay_and_are_numbers(write):
    rows = "1;1;0,5;3,25;placebo\n;;;start;\n0;0;-1;.;None at all\n"
    trials = read_trials(write("category;response;s1;pupil;drug\n" + rows))
    assert trials.s1.tolist() == [0.5, -1]
    np.testing.assert_array_equal(trials.pupil, [3.25, np.nan])
    assert trials.drug.tolist() == ["placebo", "None at all"]
