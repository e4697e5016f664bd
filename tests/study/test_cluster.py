import json
import subprocess
import sys

import pytest

from svmqp import Comparison
from svmqp.study.suite import read_suite
from tests.study.support import stored, wait_until

distributed = pytest.importorskip("distributed")


def workers_seen(folder):
    return {json.loads(line)["worker"] for line in stored(folder)}


def test_the_quick_suite_survives_the_loss_of_a_worker(tmp_path):
    out = tmp_path / "out"
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        address = cluster.scheduler_address
        start = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
        start += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes = [subprocess.Popen(start, cwd=tmp_path) for _ in range(2)]
        try:
            cluster.wait_for_workers(2, timeout=120)
            bench = subprocess.Popen(
                [sys.executable, "-m", "svmqp", "bench", "quick", "--out", out, "--scheduler", address]
            )
            processes.append(bench)
            wait_until(lambda: len(workers_seen(out)) == 2)
            processes[0].kill()
            stored_at_loss = len(stored(out))
            assert bench.wait(timeout=300) == 0
        finally:
            for process in processes:
                process.kill()
                process.wait()

    keys = read_suite("quick").trials
    assert stored_at_loss < len(keys)
    assert sorted(json.loads(line)["key"] for line in stored(out)) == sorted(keys)
    assert {int(worker.rpartition(":")[2]) for worker in workers_seen(out)} == {worker.pid for worker in processes[:2]}
    frame = Comparison.load(out).to_frame()
    assert set(frame["failure"]) == {""}
    assert set(frame.loc[frame["backend"] == "cvxopt", "status"]) == {"optimal"}
    assert frame["kind"].nunique() == 6
    assert (out / "report.html").exists()
