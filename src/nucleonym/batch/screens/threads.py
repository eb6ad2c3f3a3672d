"""Limiting the threads of libraries, which read their limits from the environment as they load.

This file imports none of them, so that it can run first.
"""

import os
import pickle
from typing import Any

_OF_MATRIX_PRODUCTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
_OF_CORES = ("NUMBA_NUM_THREADS", "TIFFFILE_NUM_THREADS")


def thread_limits(cores: int | None = None) -> dict[str, str]:
    """Return the environment of a process of ours that may use `cores` cores, or all of them.

    Matrix products always get one thread, since our own threads already fill the cores.
    """
    limits = dict.fromkeys(_OF_MATRIX_PRODUCTS, "1")
    return limits if cores is None else limits | dict.fromkeys(_OF_CORES, str(cores))


def limit_threads(cores: int | None = None) -> None:
    """Set the `thread_limits` of this process, except any that its user has set."""
    for variable, limit in thread_limits(cores).items():
        os.environ.setdefault(variable, limit)


def call_on_one_core(pickled_call: bytes) -> Any:
    """Make a call in a cluster's worker. It comes pickled, since unpickling loads the libraries."""
    limit_threads(1)
    return pickle.loads(pickled_call)()
