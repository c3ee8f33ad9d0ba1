import pytest

import dynobs
from dynobs import cli


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in an empty folder, check its status, and give what it printed."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more, status=0):
        found = cli.run([*line.split(), *more])
        printed = "".join(capsys.readouterr())
        assert found == status, printed
        return printed

    return call


@pytest.fixture
def choices(tmp_path):
    """Three subjects' simulated choices, as choices.csv in the test's folder."""
    trials = dynobs.design("context-test", 3, 300, seed=1)[["subject", "trial", "stimulus"]]
    trials = dynobs.model("sdt").simulate(trials, {"sigma": 4, "lapse": 0.02}, seed=1)
    trials.to_csv(tmp_path / "choices.csv", index=False)
    return trials
