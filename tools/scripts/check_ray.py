"""Runs tools/examples/ray_batch.py on two nodes, kills an actor part-way, and checks every row.

    python tools/scripts/check_ray.py

It needs the packages tsvm and ray[data], and the programs unshare and ip. Ray contacts outside
addresses by default, so the script first moves to a network namespace that has only loopback.
It takes minutes and over a gigabyte, so CI does not run it.
"""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy
import tsvm

ROOT = Path(__file__).resolve().parents[2]
MODEL = ROOT / "models/digits.pt"
FILES, ROWS_PER_FILE, BATCH_SIZE = 2, 16384, 64
# A node has cores for only one actor, and one more for reading and writing.
THREADS, CORES = 2, 3
SECONDS_ALLOWED = 600
# What an actor calls its process while it works on a block.
BUSY_TITLE = b"ray::MapWorker(MapBatches(Predictor)).submit"
SETTINGS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "off:",  # or it reports that reports are off
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or it finds its address by a route to the outside
    "DASHBOARD_METRIC_PORT": "-1",
}


def leave_the_network() -> None:
    if [name for _, name in socket.if_nameindex()] == ["lo"]:
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    elif "--unshared" in sys.argv:
        sys.exit("the new network namespace has more than loopback, so Ray was not started")
    else:
        as_root = ["--map-root-user"] if os.geteuid() else []
        os.execvp("unshare", ["unshare", "--net", *as_root, sys.executable, __file__, "--unshared"])


def write_pictures(folder: Path) -> numpy.ndarray:
    import pyarrow
    import pyarrow.parquet

    pictures = numpy.random.default_rng(0).random((FILES * ROWS_PER_FILE, 1, 8, 8), numpy.float32)
    folder.mkdir()
    for ids in numpy.arange(len(pictures)).reshape(FILES, -1):
        column = pyarrow.FixedShapeTensorArray.from_numpy_ndarray(pictures[ids])
        table = pyarrow.table({"id": ids, "input": column})
        pyarrow.parquet.write_table(table, folder / f"{ids[0]}.parquet")
    return pictures


def is_busy(pid: int) -> bool:
    return Path(f"/proc/{pid}/cmdline").read_bytes().startswith(BUSY_TITLE)


def kill_an_actor(job: subprocess.Popen[bytes], target: Path) -> str:
    """Waits for some answers, and for an actor to be amid a block. Returns the actor's id."""
    import ray

    deadline = time.monotonic() + SECONDS_ALLOWED
    while job.poll() is None and time.monotonic() < deadline:
        time.sleep(0.05)
        written = len(list(target.glob("*.parquet")))
        for name, actor in ray._private.state.actors().items() if written else ():
            if actor["State"] == "ALIVE" and is_busy(actor["Pid"]):
                os.kill(actor["Pid"], signal.SIGKILL)
                print(f"killed a busy actor, with {written} files of answers written")
                return name
    sys.exit("no actor was caught at work")


def run_job(source: Path, target: Path) -> None:
    import ray

    example = ROOT / "tools/examples/ray_batch.py"
    flags = [f"--batch-size={BATCH_SIZE}", f"--threads={THREADS}"]
    with subprocess.Popen([sys.executable, example, MODEL, source, target, *flags]) as job:
        try:
            killed = kill_an_actor(job, target)
            if job.wait(SECONDS_ALLOWED) != 0:
                sys.exit("the example failed")
        finally:
            job.kill()
    actors = ray._private.state.actors()
    nodes = {a["Address"]["NodeID"] for a in actors.values() if "Predictor" in a["ActorClassName"]}
    restarts = actors[killed]["NumRestarts"]
    if restarts != 1 or len(nodes) != 2:
        sys.exit(f"expected 1 restart and actors on 2 nodes, but found {restarts} and {len(nodes)}")
    print("the actors ran on 2 nodes, and the killed one was restarted")


def check_answers(pictures: numpy.ndarray, target: Path) -> None:
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(target)
    ids = table["id"].to_numpy()
    numpy.testing.assert_array_equal(numpy.sort(ids), numpy.arange(len(pictures)))
    answers = numpy.array(table["output"].to_pylist())
    numpy.testing.assert_allclose(answers, tsvm.load(MODEL)(pictures[ids]), rtol=1e-4, atol=1e-4)
    print(f"each of {len(ids)} rows was answered once, as by a direct call")


def check_on_cluster(folder: Path) -> None:
    # Without this file, Ray asks the clouds' metadata services where it is.
    (folder / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.update(SETTINGS, HOME=str(folder), RAY_TMPDIR=str(folder))
    import ray  # only now, since it reads its settings on import
    import ray.cluster_utils

    pictures = write_pictures(folder / "pictures")
    cluster = ray.cluster_utils.Cluster()
    node = {"num_cpus": CORES, "node_ip_address": "127.0.0.1", "object_store_memory": 200 << 20}
    try:
        cluster.add_node(
            **node,
            include_dashboard=False,
            no_monitor=True,
            _system_config={"enable_metrics_collection": False},
        )
        cluster.add_node(**node)
        os.environ["RAY_ADDRESS"] = cluster.address
        ray.init(address=cluster.address, log_to_driver=False)
        run_job(folder / "pictures", folder / "answers")
        check_answers(pictures, folder / "answers")
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    leave_the_network()
    with tempfile.TemporaryDirectory() as scratch:
        check_on_cluster(Path(scratch))
