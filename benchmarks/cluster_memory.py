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

FITS = 10_000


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
    # The cheapest of fits, so that the machinery's own cost is what shows.
    coin = dynobs.model("glm", formula="1", fixed={"lapse": 0})
    models = [coin, coin.with_options(label="twin")]  # both are fitted to the subjects of both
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
