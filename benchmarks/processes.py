"""Timing whole processes."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

COMMAND = ("-m", "nucleonym.cli")


class Run(NamedTuple):
    """Seconds, and the peak resident MB of a process and its workers together."""

    wall: float
    cpu: float
    peak: float
    output: str
    errors: str


def run_python(*arguments, **environment):
    """Run a new interpreter to its end."""
    start, before, peak, said = time.perf_counter(), os.times(), 0, None
    line = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with psutil.Popen(line, env=os.environ | environment, **pipes) as process:
        while said is None:
            with suppress(psutil.Error):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired):
                said = process.communicate(timeout=0.1)
    if process.returncode:
        raise RuntimeError(f"{' '.join(line)} failed:\n{said[1]}")
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return Run(time.perf_counter() - start, cpu, peak / 1e6, *said)


def run_command(*arguments, **environment):
    """Run `nucleonym`."""
    return run_python(*COMMAND, *arguments, **environment)
