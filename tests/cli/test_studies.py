from pathlib import Path

import pandas as pd
import pytest

MODELS = "--model sdt --model sdt:bias=0 --fix lapse=0 --share sigma --share bias"


def test_recover_writes_its_tables_and_repeats(run):
    line = f"recover context-test {MODELS} --subjects 4 --trials 200 --set sigma=2,6"
    assert "Simulated 8 subjects" in run(line, "--setting", "hazard=0.1")
    estimates = Path("dynobs-recover/estimates.csv").read_bytes()
    true = pd.read_csv("dynobs-recover/estimates.csv").query("parameter == 'sigma'")["true"]
    assert true.between(2, 6).all() and true.nunique() == 8
    assert "trials=200, hazard=0.1" in Path("dynobs-recover/report.html").read_text()
    run(line, "--setting", "hazard=0.1", "--jobs", "1")
    assert Path("dynobs-recover/estimates.csv").read_bytes() == estimates
    assert "another run" in run(line, status=2)


def test_recover_takes_the_users_sequences(run, choices):
    run("recover choices.csv --model sdt --replicates 3")
    assert pd.read_csv("dynobs-recover/scores.csv")["n_trials"].tolist() == [300] * 3


def test_power_and_its_search(run):
    run(f"power context-test {MODELS} --subjects 5 --trials 100,200 --replicates 10")
    assert pd.read_csv("dynobs-power/power.csv")["trials"].tolist() == [100, 100, 200, 200]
    search = "--search step=1,4 --trials 200 --replicates 0 --set bias=1 --out search"
    assert "the best is context-test, step=1" in run(f"power context-test {MODELS} {search}")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recover --model sdt", "Name a design"),
        ("recover sinusiod --model sdt", "Did you mean 'sinusoid'"),
        ("recover sinusoid jumps --model sdt", "one design"),
        ("recover context-test --model sdt --where a=1", "go with files"),
        ("recover choices.csv --model sdt --trials 10", "design's name"),
        ("recover context-test --model sdt --trials 10 --setting trials=20", "--trials"),
        ("power context-test --model sdt --subjects many", "subjects must be"),
        ("power context-test --model sdt --search step=1,2", "two models"),
        (f"power choices.csv {MODELS} --search step=1,2", "named designs"),
    ],
)
def test_bad_requests_leave_nothing(run, choices, line, message):
    assert message in run(line, status=2)
    assert not list(Path().glob("dynobs-*"))
