"""Traces, speed and memory on movies rendered from real centres, and tracks in real frames."""

import itertools
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

import nucleonym as nn
from benchmarks.common import DATA, print_table, run_parts, sample
from benchmarks.microscopes import WITHIN_TAIL
from benchmarks.processes import run_command, run_python
from nucleonym import io
from nucleonym.simulation import held_still, simulate_movie

VOLUMES = 200
WITHIN = 2.0  # µm between a found centre and the true one
LARGE, LARGE_VOXEL = (20, 256, 512), (2.0, 0.33, 0.33)
LARGE_VOLUMES, REPEATS = 300, 10
TRACK = "import sys, nucleonym; nucleonym.track(sys.argv[1]).table.to_csv(sys.argv[2])"


@cache
def real_centres():
    """Return (T, K, 3) centres in µm, and (K,) names, which are "" for columns of unlabelled."""
    table = pd.read_csv(DATA / "recordings" / "moving-head.csv")
    spare = "~" + table[table["name"].isna()].groupby("t").cumcount().astype(str)
    wide = table.fillna({"name": spare}).pivot(index="t", columns="name", values=[*"zyx"])
    names = np.array([name * (name[0] != "~") for name in wide["z"].columns], object)
    return np.stack([wide[axis] for axis in "zyx"], axis=-1), names


def still_movie(start, volumes=VOLUMES, **view):
    """Return a movie of all nuclei of one real volume, turned to lie along x and held still."""
    centres = real_centres()[0][start]
    centres = centres[np.isfinite(centres[:, 0])]
    flat = centres[:, 1:] - centres[:, 1:].mean(axis=0)
    centres[:, 1:] = flat @ np.linalg.svd(flat)[2][::-1].T
    rng = np.random.default_rng(start)
    return simulate_movie(held_still(centres, volumes, rng), seed=start, **view)


def crawling_movie(start):
    centres, names = real_centres()
    return simulate_movie(centres[start : start + VOLUMES], names, seed=start)


def nearest_points(volumes, centres, within):
    """Return (K, T) the row of the point that pairs with each of (T, K, 3) centres, or -1."""
    rows, size = np.full(centres.shape[1::-1], -1), volumes.nuclei.voxel_size
    for index, true in enumerate(centres):
        known, own = np.flatnonzero(np.isfinite(true[:, 0])), volumes.rows(index)
        distances = cdist(true[known] * size, volumes.nuclei.centres[own] * size)
        pairs = np.array(linear_sum_assignment(distances.clip(max=within)))
        neurons, points = pairs[:, distances[*pairs] < within]
        rows[known[neurons], index] = own.start + points
    return rows


def paired_tracks(recording, rows):
    """Pair neurons and tracks one to one. Return (K,) each neuron's track, and its right points."""
    ids = np.append(recording.tracks.ids, 0)[rows]
    count = len(recording.tracks) + len(rows) + 1
    shared = np.array([np.bincount(each, minlength=count)[1:] for each in ids])
    neurons, tracks = linear_sum_assignment(shared, maximize=True)
    return tracks + 1, shared[neurons, tracks]


def trace_scores(movie, recording):
    """Score the neurons that are in at least half of the volumes.

    A neuron whose track has under half of its volumes fails.
    """
    present = np.isfinite(movie.centres[..., 0]).sum(axis=0)
    scored = (movie.names != "") & (present >= len(movie) / 2)
    rows = nearest_points(recording.volumes, movie.centres, WITHIN)[scored]
    tracks, right = paired_tracks(recording, rows)
    truth, present = pd.DataFrame(movie.activity[scored]), present[scored]
    traces = pd.DataFrame(recording.activity).reindex(tracks - 1).reset_index(drop=True)
    is_active, is_followed = truth.any(axis=1), traces.count(axis=1) >= present / 2
    correlations = traces[is_active].corrwith(truth[is_active], axis=1)
    quiet = traces[~is_active & is_followed]
    marker = recording.by_track(recording.volumes.nuclei.features[recording.marker])
    # What changes the marker from one volume to the next is motion.
    motion = pd.DataFrame(marker).reindex(tracks - 1).reset_index(drop=True).loc[quiet.index]
    motion = motion / motion.T.rolling(31, center=True, min_periods=1).median().T
    return {
        "Active neurons": is_active.sum(),
        "Found": f"{np.sum(rows >= 0) / present.sum():.1%}",
        "On their track": f"{right.sum() / present.sum():.1%}",
        "With activity": f"{traces.count(axis=1).sum() / present.sum():.1%}",
        "Over 0.9": f"{((correlations > 0.9) & is_followed[is_active]).mean():.1%}",
        "Median correlation": f"{correlations.median():.3f}",
        "Inactive: deviation": f"{quiet.std(axis=1).median():.3f}",
        "Their marker's": f"{motion.std(axis=1).median():.3f}",
        "Correlation of the two": f"{quiet.corrwith(motion, axis=1).median():.2f}",
    }


def traces():
    cases = itertools.product(sample([0, 300, 600]), (still_movie, crawling_movie))
    rows = []
    for start, make in cases:
        movie = make(start)
        recording = nn.track(io.TimeSeries(movie.specimen, movie.times, movie.interval))
        title = f"{make.__name__.removesuffix('_movie').capitalize()}, from volume {start}"
        left_out = len(movie) - recording.tracks.faults.count("")
        rows.append({"Movie": title, "Volumes left out": left_out} | trace_scores(movie, recording))
    print_table(list(rows[0]), (row.values() for row in rows))


def tail():
    paths = sorted((DATA / "recordings" / "tail-frames").glob("*.tif"))
    frames = list(map(io.read_specimen, paths))
    tables = [pd.read_csv(p.with_name(f"{p.stem}_truth.csv"), index_col="name") for p in paths]
    names = sorted({name for table in tables for name in table.index})
    centres = np.array([table.reindex(names)[[*"zyx"]] for table in tables])
    size, count = frames[0].voxel_size, sum(map(len, tables))
    shuffled = (table.sample(frac=1, random_state=0)[[*"zyx"]] for table in tables)
    listed = [nn.Specimen(nuclei=nn.Nuclei.at(each, voxel_size=size)) for each in shuffled]

    def row(title, specimens):
        recording = nn.track(io.TimeSeries(specimens.__getitem__, range(len(specimens))))
        rows = nearest_points(recording.volumes, centres, WITHIN_TAIL)
        right = paired_tracks(recording, rows)[1].sum()
        tracked = recording.tracks.faults.count("")
        return title, tracked, f"{np.sum(rows >= 0) / count:.1%}", f"{right / count:.1%}"

    header = ["From", "Frames tracked", "Found", "On their track"]
    print_table(header, [row("The true centres", listed), row("The images", frames)])


def write_movie(path, volumes, count):
    """Write (2, Z, Y, X) volumes as one OME-TIFF, a plane at a time."""
    sizes = {f"PhysicalSize{axis}": step for axis, step in zip("ZYX", LARGE_VOXEL, strict=True)}
    metadata = {"axes": "TCZYX", "Channel": {"Name": ["RFP", "GCaMP"]}, **sizes}
    planes = (plane for volume in volumes for channel in volume for plane in channel)
    shape = (count, 2, *LARGE)
    tifffile.imwrite(path, planes, shape=shape, dtype="u2", bigtiff=True, metadata=metadata)


def timed_row(title, run, count):
    return title, count, f"{count / run.wall:.1f}", f"{run.cpu / count:.3f}", f"{run.peak:.0f}"


SPEED = ["Input", "Volumes", "Volumes a second", "CPU seconds a volume", "Peak MB"]


def speed():
    movie = still_movie(300, LARGE_VOLUMES, shape=LARGE, voxel_size=LARGE_VOXEL)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "movie.ome.tif"
        write_movie(path, map(movie.volume, movie.times), len(movie))
        run = run_command("track", path, "-o", Path(folder) / "results")
        print_table(SPEED, [timed_row("One OME-TIFF, by the command", run, len(movie))])


def length():
    """The movie plays ten times over, as links to its files, which spares 28 GB of disk."""
    movie = still_movie(300, LARGE_VOLUMES, shape=LARGE, voxel_size=LARGE_VOXEL)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / "movie" / f"t{t:04}.ome.tif" for t in range(REPEATS * len(movie))]
        paths[0].parent.mkdir()
        for index, path in enumerate(paths):
            if index < len(movie):
                write_movie(path, [movie.volume(index)], 1)
            else:
                path.hardlink_to(paths[index % len(movie)])
        # The command would know the repeats from its cache, and skip them.
        run = run_python("-c", TRACK, paths[0].parent, Path(folder) / "tracks.csv")
        print_table(SPEED, [timed_row("A folder, by `track`", run, len(paths))])


if __name__ == "__main__":
    run_parts(traces, tail, speed, length)
