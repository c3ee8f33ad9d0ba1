"""The same numbers and the same resuming on threads and on worker processes."""

import os
import signal
import time
import weakref
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynobs
from dynobs import cli, studies
from dynobs.inference.pooled import scoring
from dynobs.inference.workers import as_finished, on_equal_workers

distributed = pytest.importorskip("distributed")

SDT = dynobs.model("sdt", fixed={"lapse": 0}, shared=["sigma", "bias"])
UNBIASED = SDT.with_options(fixed={"lapse": 0, "bias": 0}, label="unbiased")
RIVALS = [SDT, UNBIASED], "context-test"
SMALL = {"design_options": {"trials": 150}, "seed": 3, "figures": False}
STUDIES = {
    "recover": partial(studies.recover, *RIVALS, replicates=8, **SMALL),
    "power": partial(studies.power, *RIVALS, subjects=4, replicates=10, **SMALL),
    "search": partial(studies.search_design, *RIVALS, {"step": [1]}, {"bias": 1}, 3, 0, **SMALL),
}


@contextmanager
def local_cluster(n_workers, timeout=30):
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet, n_workers=n_workers
        ) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=timeout) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def client():
    with local_cluster(n_workers=2) as connected:
        yield connected


@pytest.fixture(scope="module")
def trials():
    return SDT.simulate(dynobs.design("context-test", 5, 150, seed=1), {"sigma": 4}, seed=1)


def assert_same(first, second):
    assert list(first.tables) == list(second.tables) and first.verdict == second.verdict
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name], check_exact=True)


class Stop(Exception):
    pass


class CountingStore(dict):
    writes = 0

    def __setitem__(self, key, value):
        self.writes += 1
        super().__setitem__(key, value)


def stop_at_five(label, done, total):
    if done == 5:
        raise Stop


@pytest.mark.parametrize(
    "options", [{"min_ess": 100, "draws": 100}, {"method": "ml", "bootstrap": 9}]
)
def test_fits_are_the_same(client, trials, options):
    here, there = (dynobs.fit(SDT, trials, seed=1, client=c, **options) for c in (None, client))
    pd.testing.assert_frame_equal(here.summary(), there.summary(), check_exact=True)
    pd.testing.assert_frame_equal(here.draws(3), there.draws(3), check_exact=True)


def test_pooled_chains_use_the_workers_and_give_the_same_numbers(client, trials, monkeypatch):
    monkeypatch.setattr(scoring, "_WORTH_A_CLUSTER", 0)
    brief = {"hierarchical": True, "seed": 1, "draws": 40, "min_ess": 0, "max_r_hat": 9}
    before = client.cluster.scheduler.n_tasks
    here, there = (dynobs.fit(SDT, trials, client=each, **brief) for each in (None, client))
    assert client.cluster.scheduler.n_tasks - before > 100
    assert here.population_draws().equals(there.population_draws())
    assert here.summary().equals(there.summary())


@pytest.mark.parametrize("name", STUDIES)
def test_a_study_begun_in_one_place_finishes_in_the_other(client, name):
    study, whole = STUDIES[name], {}
    expected = study(store=whole)
    for first, second in ((client, None), (None, client)):
        store = CountingStore()
        with suppress(Stop):
            study(client=first, store=store, progress=stop_at_five)
        assert len(store) == 5
        assert_same(study(client=second, store=store), expected)
        assert store == whole and store.writes == len(whole)


def test_the_command_uses_the_scheduler_and_resumes(client, trials, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    trials.to_csv("trials.csv", index=False)
    line = ["fit", "trials.csv", "--model", "sdt", "--method", "ml", "--out"]
    remote = [*line, "there", "--scheduler", client.scheduler.address]

    def tasks_of(command):
        before = client.cluster.scheduler.n_tasks
        assert cli.run(command) == 0
        return client.cluster.scheduler.n_tasks - before

    assert tasks_of([*line, "here"]) == 0 and tasks_of(remote) == 5
    for part in sorted(Path("there").rglob("*.part"))[:2]:
        part.unlink()
    assert tasks_of(remote) == 2
    assert Path("there/parameters.csv").read_bytes() == Path("here/parameters.csv").read_bytes()


@pytest.mark.parametrize("remote", [False, True])
def test_finished_work_is_let_go(client, remote):
    n, alive, most = 400 if remote else 10_000, weakref.WeakValueDictionary(), 0
    tasks = (alive.setdefault(("task", i), np.full(100, i)) for i in range(n))
    for task, future in as_finished(np.negative, tasks, 2, client if remote else None):
        assert alive.setdefault(("result", task[0]), future.result())[0] == -task[0]
        most = max(most, len(alive))
    assert most < 260 and len(alive) < 140


def test_a_lost_scheduler_stops_the_work_with_a_plain_error():
    with (
        local_cluster(n_workers=1, timeout=4) as lost,
        pytest.raises(ConnectionError, match="scheduler"),
    ):
        for task, _ in as_finished(time.sleep, [0] + [0.2] * 300, client=lost):
            if task == 0:
                lost.sync(lost.cluster.scheduler.close)


def test_a_worker_with_another_dynobs_is_refused(client, trials):
    def set_version(name):
        from dynobs.version import versions

        versions()["dynobs"] = name

    one = list(client.nthreads())[:1]
    checked = on_equal_workers(np.negative, client)
    client.run(set_version, "0.0.1", workers=one)
    try:
        with pytest.raises(dynobs.InputError, match=r"worker has dynobs 0\.0\.1"):
            dynobs.fit(SDT, trials, "ml", client=client)
        with pytest.raises(dynobs.InputError, match="worker has dynobs"):  # as if it joined late
            client.submit(checked, 1, workers=one).result()
    finally:
        client.run(set_version, dynobs.__version__, workers=one)


def test_a_killed_worker_changes_nothing(client):
    victim = min(client.run(os.getpid).values())

    def kill(label, done, total):
        if done == 3:
            os.kill(victim, signal.SIGKILL)

    study = partial(STUDIES["recover"], replicates=40)
    found = study(client=client, progress=kill)
    assert victim not in client.run(os.getpid).values()
    assert found.tables["failures"].empty
    assert_same(found, study())
