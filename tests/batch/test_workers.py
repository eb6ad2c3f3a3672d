"""Screens in real worker processes and on a real local cluster, with processes killed midway."""

import os
import pickle
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import psutil
import pytest
import tifffile

from nucleonym import InputError
from nucleonym.batch import run_screen
from nucleonym.batch.screens import cluster
from nucleonym.batch.screens.threads import call_on_one_core, thread_limits
from nucleonym.compiled import thread_count
from nucleonym.simulation import simulate_worm


@pytest.fixture
def worms(tmp_path, write_centres):
    for seed in range(6):
        write_centres(f"in/worm{seed}.csv", seed)
    return tmp_path / "in"


@pytest.fixture
def unbroken(tmp_path, worms, run, contents, monkeypatch):
    folder = run(worms, output=tmp_path / "unbroken/out").folder
    monkeypatch.undo()  # From here on, real workers.
    return contents(folder)


def workers(parent=None, besides=()):
    children = [child for child in psutil.Process(parent).children() if child not in besides]
    return [child for child in children if "--process-name" in child.cmdline()]


def test_a_killed_worker_costs_nothing(worms, out, sparse_atlas, unbroken, contents):
    threads = []

    def kill_one(step):
        if not threads and "Reading" in step.stage:
            threads.extend(int(worker.environ()["NUMBA_NUM_THREADS"]) for worker in workers())
            workers()[0].kill()

    screen = run_screen(worms, out, atlas=sparse_atlas, jobs=2, on_progress=kill_one)
    assert str(screen) == "6 named"
    assert contents(out) == unbroken
    assert threads == [max(1, thread_count() // 2)] * 2
    assert not workers()


def test_a_worm_that_always_kills_its_worker_fails_alone(
    tmp_path, out, write_centres, sparse_atlas
):
    # A whole stack, since a table would be done before its progress is heard of.
    tifffile.imwrite(tmp_path / "deadly.tif", np.tile(simulate_worm(scale=0.4).image, (2, 4, 1)))
    inputs, seen = [write_centres("good.csv"), tmp_path / "deadly.tif"], []

    def kill_on_sight(step):
        if "deadly: Reading" in step.stage:
            for worker in workers(besides=seen):  # a killed one has no command line to read
                seen.append(worker)
                worker.kill()

    screen = run_screen(inputs, out, atlas=sparse_atlas, jobs=1, on_progress=kill_on_sight)
    assert str(screen) == "1 named, 1 failed"
    assert screen.failures[0].startswith(f"{inputs[1]}: The process")


def test_cancelling_stops_the_workers(worms, out, sparse_atlas):
    def cancel(step):
        if workers():
            raise TimeoutError

    with pytest.raises(TimeoutError):
        run_screen(worms, out, atlas=sparse_atlas, jobs=2, on_progress=cancel)
    assert not workers()


def test_a_killed_command_carries_on(tmp_path, worms, out, sparse_atlas, contents, run):
    sparse_atlas.save(tmp_path / "sparse.atlas")
    command = [sys.executable, "-m", "nucleonym.cli", "annotate", worms, "-o", out, "--jobs", "1"]
    command += ["--atlas", tmp_path / "sparse.atlas"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as batch:
        assert batch.stdout.readline().startswith("worm0: ")
        orphans = workers(batch.pid)
        batch.kill()
    _, alive = psutil.wait_procs(orphans, timeout=3)
    assert orphans
    assert all(orphan.status() == psutil.STATUS_ZOMBIE for orphan in alive)

    statuses = {outcome.status for outcome in run(worms).outcomes}
    assert statuses - {"updated"} == {"unchanged", "named"}
    assert contents(out) == contents(run(worms, output=tmp_path / "unbroken/out").folder)


def test_a_cluster_that_loses_a_worker(tmp_path, worms, out, sparse_atlas, unbroken, contents):
    distributed = pytest.importorskip("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "local_directory": tmp_path,
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as local:
        killed = []

        def kill_a_busy_worker(outcome):
            busy = [w.address for w in local.scheduler.workers.values() if w.processing]
            for nanny in local.workers.values():
                if not killed and nanny.worker_address in busy:
                    killed.append(nanny.pid)
                    psutil.Process(nanny.pid).kill()

        address = local.scheduler_address
        screen = run_screen(
            worms, out, atlas=sparse_atlas, scheduler=address, on_outcome=kill_a_busy_worker
        )
    assert killed
    # The worker may have stored a worm's names, or all of its files, before it was killed.
    statuses = [outcome.status for outcome in screen.outcomes]
    assert len(statuses) == 6
    assert set(statuses) <= {"named", "updated", "unchanged"}
    assert contents(out) == unbroken


def test_a_worker_of_a_cluster_limits_its_threads_before_it_loads_anything():
    """A bare process stands in for dask's, and is sent the call as dask would send it."""
    call = pickle.dumps(partial(call_on_one_core, pickle.dumps(thread_count)))
    worker = (
        "import os, pickle, sys; call = pickle.loads(sys.stdin.buffer.read());"
        "print('numpy' in sys.modules, call(), os.environ['OPENBLAS_NUM_THREADS'])"
    )
    env = {name: value for name, value in os.environ.items() if name not in thread_limits(1)}
    done = subprocess.run([sys.executable, "-c", worker], input=call, env=env, capture_output=True)
    assert done.stdout.split() == [b"False", b"1", b"1"]


def test_the_command_limits_matrix_products_before_it_loads_them():
    command = (
        "import atexit, os, sys, nucleonym.cli; print('numpy' in sys.modules);"
        "atexit.register(lambda: print(os.environ['OPENBLAS_NUM_THREADS'])); nucleonym.cli.main()"
    )
    env = {name: value for name, value in os.environ.items() if name not in thread_limits(1)}
    done = subprocess.run(
        [sys.executable, "-c", command, "--version"], env=env, capture_output=True
    )
    assert done.stdout.split()[::3] == [b"False", b"1"]


def test_a_scheduler_that_does_not_answer(worms, out, sparse_atlas, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(InputError, match="No dask scheduler answers"):
            run_screen(worms, out, atlas=sparse_atlas, scheduler=address)


def test_without_the_extra_the_message_says_what_to_install(worms, out, sparse_atlas, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install distributed"):
        run_screen(worms, out, atlas=sparse_atlas, scheduler="unused")
