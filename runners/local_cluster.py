"""Start a Dask cluster on this machine, for `rlr run --scheduler`. Ctrl-C stops it."""

import argparse
import contextlib
import os
import threading

from distributed import LocalCluster


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=os.cpu_count(), help="default: one per core")
    parser.add_argument("--port", type=int, default=8786, help="default: 8786; 0 takes a free one")
    arguments = parser.parse_args()
    cluster = LocalCluster(
        n_workers=arguments.workers,
        threads_per_worker=1,
        # Whoever reaches a scheduler can run code on its workers.
        host="127.0.0.1",
        scheduler_port=arguments.port,
        dashboard_address=None,
    )
    with cluster, contextlib.suppress(KeyboardInterrupt):
        print(f"Ready: rlr run CONFIG --scheduler {cluster.scheduler_address}", flush=True)
        threading.Event().wait()


if __name__ == "__main__":
    main()
