"""The first command after installing, for each kind of specimen."""

import tempfile
from pathlib import Path

from benchmarks.common import AHA, DATA, head_index
from benchmarks.features import write_bundle, write_embryo, write_recording, write_recording_table
from benchmarks.processes import run_command


def _jobs(folder, seed):
    """Yield a title for each kind of specimen, and the command that a new user would give."""
    yield "A larva's image, `aha-1`", ("annotate", AHA)
    yield "A head's table", ("annotate", "--atlas", "adult-head", head_index()["raw"][0])
    size = write_recording(path := folder / "movie.ome.tif", seed, 10)
    yield f"A simulated movie of {size}", ("track", "--atlas", "adult-head", path)
    size = write_recording_table(path := folder / "movie.csv", seed, 10)
    yield f"A simulated recording's table of {size}", ("track", "--atlas", "adult-head", path)
    table = min((DATA / "embryo-tables").iterdir())
    yield "An embryo's table", ("annotate", "--atlas", "embryo", table)
    size = write_embryo(path := folder / "embryo.ome.tif", seed, 100)
    yield f"A simulated embryo's image of {size}", ("annotate", "--atlas", "embryo", path)
    size = write_bundle(path := folder / "bundle.tif", seed, 60)
    yield f"A simulated bundle of {size}", ("tubes", "--labels", path)


def first_runs(work, seed):
    """Yield each title, the run with an empty cache of kernels, and the run after it."""
    for title, command in _jobs(Path(tempfile.mkdtemp(dir=work)), seed):
        folder = Path(tempfile.mkdtemp(dir=work))
        cache = {"NUMBA_CACHE_DIR": str(folder / "kernels"), "NUMBA_DEBUG_CACHE": "1"}
        ending = ".tif" if command[0] == "tubes" else ""
        yield title, *(run_command(*command, "-o", folder / f"{n}{ending}", **cache) for n in "12")
