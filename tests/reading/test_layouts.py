"""Other layouts of trials, read by flags, and the advice that `dynobs check` gives."""

import re
import shlex
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs.cli import run
from dynobs.cli.inputs import Input
from dynobs.cli.values import pairs
from dynobs.errors import InputError
from dynobs.reading import ReadOptions, read

MISS = -99
SEEDS = 2


@pytest.fixture
def table(tmp_path):
    def from_flags(content, **flags):
        (tmp_path / "a.csv").write_text(content)
        options = Input(**flags).options()
        assert ReadOptions.from_dict(options.as_dict()) == options
        return read(tmp_path / "a.csv", options).trials.astype(object).fillna(MISS)

    return from_flags


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def printed(line, status=0):
        assert run(shlex.split(line)) == status
        return "".join(capsys.readouterr())

    return printed


def test_several_responses_in_a_row(table):
    trials = table(
        "trial,auditory,visual,a,v,same\n1,5,0,3.5,2,2\n2,5,,4,,\n3,0,0,,,\n4,0,5,1,4,1\n",
        report=["auditory=a", "visual=v", "unity=same"],
        map=["response[report=unity]:1=1,2=0"],
    )
    assert trials.trial.tolist() == trials.presentation.tolist() == [1, 1, 1, 2, 3, 4, 4, 4]
    assert "".join(trials.report.str[0]) == "avuaaavu"
    assert trials.response.tolist() == [3.5, 2, 0, 4, MISS, 1, 4, 1]


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ("stimulus,n_yes,n_trials\n-1,1,3\n2,2,2\n", {}),
        ("stimulus,k,all\n-1,1,3\n0,0,0\n2,2,2\n", {"counts": "k,all"}),
        ("stimulus,p,all\n-1,0.33,3\n2,1,2\n", {"proportions": "p,all"}),
        ("stimulus,p,all\n-1,33.3,3\n2,100,2\n", {"proportions": "p,all"}),
        ("stimulus,response,all\n-1,1,1\n-1,0,2\n2,1,2\n", {"counts": "all"}),
    ],
)
def test_counts(table, content, flags):
    trials = table(content, **flags)
    assert trials.stimulus.tolist() == [-1, -1, -1, 2, 2]
    assert trials.response.tolist() == [1, 0, 0, 1, 1]
    with pytest.raises(InputError, match="order is unknown"):
        dynobs.fit("dynamic-glm", trials.assign(context=[1, -1, 1, -1, 1]))


def test_strength_side_and_correctness(table):
    content = "stimulus,where,ok,response\n2,L,1,x\n2,R,0,x\n0,R,1,x\n4,L,0,x\n4,L,0,\n"
    trials = table(content, side="where", correct="ok", map=["where:L=-1,R=1"])
    assert trials.stimulus.tolist() == [-2, 2, 0, -4, -4]
    assert trials.response.tolist() == [0, 0, 1, 1, MISS]
    assert table("stimulus,ok\n-2,1\n3,0\n3,1\n", correct="ok").response.tolist() == [0, 0, 1]


def test_codes_and_constants(table):
    trials = table(
        "auditory,visual,level,hand,key1,key2\n0,5,1,left,f,\n5,0,0,right,,f\n",
        absent=["auditory=0"],
        constant=["visual_sd=2.5", "visual[level=0]="],
        column=["response=key1,key2"],
        map=["f=0,j=1", "response[hand=left]:f=1,j=0"],
    )
    assert trials[["auditory", "visual", "visual_sd", "response"]].to_numpy().tolist() == [
        [MISS, 5, 2.5, 1],
        [5, MISS, 2.5, 0],
    ]


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("stimulus,k,n\n1,4,3\n", {"counts": "k,n"}, "line 2, column 'k'"),
        ("stimulus,p,n\n1,0.5,3\n", {"proportions": "p,n"}, "whole count"),
        ("stimulus,k,n\n1,4,1e12\n", {"counts": "k,n"}, "limit"),
        ("stimulus,ok\n1,1\n2,0\n", {"correct": "ok"}, "which side"),
        ("stimulus,s,response\n-1,1,0\n", {"side": "s"}, "sign already"),
        ("stimulus,s,response\n1,2,0\n", {"side": "s"}, "--map 's:"),
        ("a,b\nf,j\n", {"column": ["response=a,b"]}, "not two"),
    ],
)
def test_layouts_in_doubt(table, content, flags, message):
    with pytest.raises(InputError, match=message):
        table(content, **flags)


def test_stacked_sheets(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        for sheet, cue in (("A", "auditory"), ("V", "visual")):
            pd.DataFrame({cue: [1.5], "response": [2]}).to_excel(
                book, sheet_name=sheet, index=False
            )
    with pytest.raises(InputError, match="several tables: A, V"):
        read(path)
    trials = read(path, Input(table=["A:report=auditory", "V:report=visual,x=2"]).options()).trials
    assert trials.astype(object).fillna(MISS).to_dict("list") == {
        "auditory": [1.5, MISS],
        "response": [2, 2],
        "report": ["auditory", "visual"],
        "visual": [MISS, 1.5],
        "x": [MISS, 2],
    }
    everyone = read(path, Input(table=["*"], column=["subject=table"]).options()).trials
    assert everyone.subject.tolist() == ["A", "V"]


def test_following_the_advice_ends_in_a_fit(command):
    rng = np.random.default_rng(0)
    rows = [
        (day, block, trial)
        for day in (1, 2)
        for block in (1, 2)
        for trial in (1, 2, 5, *range(6, 20))
    ]
    trials = pd.DataFrame(rows, columns=["day", "block", "trial"]).assign(tilt=rng.normal(size=68))
    trials.assign(response=trials.tilt + rng.normal(size=68) > 0).to_csv("my a.csv", index=False)
    flag = re.search("--column '.*?'", command("check 'my a.csv' --column session=block", 2))[0]
    assert flag == "--column 'session=day,block'"
    assert "--column stimulus=THEIRS" in command(f"check 'my a.csv' {flag}", 2)
    said = command(f"check 'my a.csv' {flag} --column stimulus=tilt --zero=-0.5 --fix lapse=0")
    assert "4 gaps, taken as 8 lost trials. The first is between 2 and 5" in said
    command(said.splitlines()[-1].removeprefix("dynobs ") + " --method ml --jobs 1 --out results")


def test_blocks_within_files_of_sessions(tmp_path):
    for day in (2, 10):
        (tmp_path / f"a_{day}.csv").write_text("block,trial,response\n1,1,0\n2,1,1\n")
    options = Input(name="{subject}_{session}", column=["session=block"]).options()
    assert read(tmp_path, options).trials.session.tolist() == ["2_1", "2_2", "10_1", "10_2"]


def test_restarts(table):
    content = "subject,trial,response\na,1,0\nb,5,0\na,2,1\na,1,1\nb,6,0\n"
    trials = table(content, restarts=True)
    assert (trials.subject + trials.session).tolist() == ["a1", "a1", "a2", "b1", "b1"]


def test_restarts_find_the_published_sessions(shared_data, tmp_path):
    # Five blocks were run twice, so the day and block do not tell all sessions apart.
    theirs = pd.read_csv(shared_data / "urai2019.csv")
    theirs.drop(columns="session").to_csv(tmp_path / "a.csv", index=False)
    ours = read(tmp_path, Input(restarts=True).options()).trials
    np.testing.assert_array_equal(ours[["trial", "stimulus"]], theirs[["trial", "stimulus"]])
    np.testing.assert_array_equal(*map(dynobs.trials.session_starts, (ours, theirs)))


def test_names_with_brackets():
    typed = ["bias:bs(trial, df=4)[1]=0", "w[a=b] = normal(0, 1)", "[=0", "]=1"]
    assert pairs("--fix", typed) == {
        "bias:bs(trial, df=4)[1]": "0",
        "w[a=b]": "normal(0, 1)",
        "[": "0",
        "]": "1",
    }


def scrambled(rng, pieces, most):
    return "".join(rng.choice(pieces, rng.integers(most + 1)))


MARKS = [*"=,:[](){}!*\\\"' ;-.\n\t#|", "0", "1", "2", "1e999", "é", "NA"]
NAMES = ["response", "stimulus", "subject", "session", "trial", "report", "x", "{subject}"]


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_flags_give_trials_or_a_refusal(tmp_path, seed):
    rng = np.random.default_rng(seed)
    (path := tmp_path / "a.csv").write_text("trial,stimulus,response,x\n1,1,0,1\n2,2,1,\n3,0,,2\n")
    fields = {n: f.type for n, f in Input.__dataclass_fields__.items() if "str" in str(f.type)}
    values, read_some = [*NAMES, "0", "1", ""], 0
    for _ in range(300):
        flags = {}
        for name in rng.choice(list(fields), rng.integers(1, 4)):
            form = rng.choice(["{}", "{}={}", "{},{}", "{}={},{}", "{}:{}={}", "{}[{}={}]={}"])
            typed = (
                form.format(*rng.choice(values, 4))
                + scrambled(rng, MARKS, 3) * rng.integers(2).item()
            )
            flags[name] = [typed] if "list" in str(fields[name]) else typed
        with suppress(InputError):
            read_some += len(read(path, Input(**flags).options()).overview())
    assert read_some


@pytest.mark.parametrize("seed", range(SEEDS))
def test_any_header_gives_trials_or_a_refusal(tmp_path, seed):
    rng, read_some = np.random.default_rng(seed), 0
    for _ in range(100):
        mark = rng.choice([*",;\t |"])
        header = mark.join(rng.choice(NAMES) + scrambled(rng, ["", *MARKS], 1) for _ in range(3))
        rows = [
            mark.join(scrambled(rng, MARKS + ["1"] * 40, 2) for _ in range(3)) for _ in range(3)
        ]
        content = "\n".join([scrambled(rng, MARKS, 4), header, *rows])
        (tmp_path / "a.csv").write_text(content, "utf-8")
        try:
            read_some += len(read(tmp_path).overview())
        except InputError as error:  # a slip of ours must not pass for a damaged file
            assert "cannot be read as" not in str(error), content
    assert read_some


def test_any_prior_is_taken_or_refused():
    rng, taken = np.random.default_rng(0), 0
    numbers = ["0", "1", "2", "-1", "1e308", "1e-320", "nan", "inf", "", "a", "1,2"]
    for _ in range(1000):
        kind = rng.choice(["normal", "lognormal", "uniform", "beta", "halfnormal", "x", ""])
        typed = f"sigma={kind}({rng.choice(numbers)},{rng.choice(numbers)})"
        at = rng.integers(len(typed) + 1)
        with suppress(InputError):
            priors = pairs("--prior", [typed[:at] + scrambled(rng, MARKS, 1) + typed[at:]])
            taken += bool(dynobs.model("sdt", priors=priors))
    assert taken
