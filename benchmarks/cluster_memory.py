"""The client's memory in a study of 10,000 cheap fits: `python -m benchmarks.cluster_memory`.

The scheduler and the workers have processes of their own, on loopback.
"""

import multiprocessing
from multiprocessing.connection import Connection

import distributed
import numpy as np
import pandas as pd
import psutil

import dynobs
from dynobs.models import Model
from dynobs.models.observer import Observer
from dynobs.parameters import probability
from dynobs.trials import numbers

FITS = 10_000


class Coin(Model):
    """The cheapest of fits, so that the machinery's own cost is what shows."""

    name, description, columns = "coin", "Answers 1 with a fixed probability.", ()
    uses_history = False

    def declare(self, trials):
        return [probability("p", "probability of a 1")]

    def prepare(self, trials, cells):
        return Tosses(trials)


class Tosses(Observer):
    responses = np.array([0.0, 1.0])

    def __init__(self, trials):
        self.units = np.nan_to_num(numbers(trials, "response", missing=True), nan=-1).astype(int)

    def pointwise(self, theta):
        return np.log(np.vstack([1 - theta["p"], theta["p"]]).clip(1e-300))

    def probabilities(self, theta):
        return np.tile(np.exp(self.pointwise(theta)).T, (len(self.units), 1))

    def simulate(self, theta, rng):
        return rng.random(len(self.units)) < theta["p"][0, 0]

    def beliefs(self, theta):
        return {}

    def maximise(self, space, counts):
        return (counts[1] / counts.sum(axis=0))[:, None]


def serve(pipe: Connection) -> None:
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", scheduler_kwargs=quiet
    ) as cluster:
        pipe.send(cluster.scheduler_address)
        pipe.recv()


def report(label: str, done: int, total: int) -> None:
    if done % (total // 10) == 0:
        megabytes = psutil.Process().memory_info().rss / 1e6
        print(f"{label}: {2 * done:,} fits, {megabytes:.0f} MB", flush=True)


def main() -> None:
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.get_context("spawn").Process(target=serve, args=[theirs]).start()
    models = [Coin(), Coin(label="twin")]  # both are fitted to the subjects of both
    # Every task carries this table, of about 50 kB.
    trials = pd.DataFrame({"subject": 1, "trial": np.arange(2000), "stimulus": 0.0})
    try:
        with distributed.Client(ours.recv()) as client:
            dynobs.studies.recover(
                models,
                trials,
                None,
                FITS // 4,
                figures=False,
                seed=1,
                client=client,
                progress=report,
            )
            report("with the tables", FITS // 2, FITS // 2)
    finally:
        ours.send("stop")


if __name__ == "__main__":
    main()
