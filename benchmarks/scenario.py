"""One measurement of `benchmarks.speed` in a process of its own. It prints its figures as JSON."""

import json
import os
import sys
from functools import partial
from pathlib import Path

from benchmarks import widgets
from benchmarks.common import timed


def _cold_and_warm(key, path, folder):
    from benchmarks.features import FEATURES

    feature = FEATURES[key]
    outputs = [Path(folder, run + feature.output_suffix) for run in ("cold", "warm")]
    return feature, Path(path), outputs


def through_python(*job):
    feature, path, outputs = _cold_and_warm(*job)
    return [timed(partial(feature.python, path, output), repeats=1)[1] for output in outputs]


def through_widget(viewer, *job):
    feature, path, outputs = _cold_and_warm(*job)
    runs = []
    for output in outputs:
        viewer.layers.clear()
        runs.append(widgets.watched(feature.widget(viewer, path, output)))
    seconds, freezes = zip(*runs, strict=True)
    return *seconds, max(freezes)


def report(figures):
    print(json.dumps(figures), flush=True)
    os._exit(0)  # closing napari takes seconds


def main(name, *arguments):
    if name == "python":
        report(through_python(*arguments))
    from scripts.pictures.screenshots import laptop_viewer

    with laptop_viewer() as viewer:
        report((through_widget if name == "widget" else getattr(widgets, name))(viewer, *arguments))


if __name__ == "__main__":
    main(*sys.argv[1:])
