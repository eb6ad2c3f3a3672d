"""Tracking from centres: the real moving head, damaged copies of it, and simulated recordings."""

import subprocess
import sys
import tempfile
import time
from functools import cache, partial
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation

import nucleonym as nn
from benchmarks.common import DATA, head_index, print_table, run_parts, sample, worms
from nucleonym.atlas.alignment import spacing
from nucleonym.recordings import Recording, TrackNames, Volumes
from nucleonym.recordings.queue import least_sure_first
from nucleonym.recordings.tracking import link, mend

HEAD = DATA / "recordings" / "moving-head.csv"
ZYX = ["z", "y", "x"]


@cache
def real():
    """The moving head, with the rows of each volume shuffled."""
    table = pd.read_csv(HEAD, keep_default_na=False).sample(frac=1, random_state=0)
    return table.sort_values("t", kind="stable", ignore_index=True)


def volumes_of(table):
    """The volumes of a table that is sorted by t, without its names."""
    times, counts = np.unique(table.t, return_counts=True)
    return Volumes(times, np.r_[0, counts.cumsum()], nn.Nuclei.at(table[ZYX]), ("",) * len(times))


def true_tracks(names, ids):
    """The track of each point's neuron, once the two are paired one to one; -1 without a name."""
    true = pd.factorize(names.where(names != ""))[0]
    counts = np.zeros((true.max() + 1, ids.max() + true.max() + 2))
    np.add.at(counts, (true[true >= 0], ids[true >= 0]), 1)
    return np.r_[linear_sum_assignment(-counts[:, 1:])[1] + 1, -1][true]


def are_right(names, ids):
    """Whether each named point has its neuron's track."""
    return (true_tracks(names, ids) == ids)[names != ""]


def calibration_error(confidence, right):
    return np.abs(
        np.bincount((10 * confidence).astype(int).clip(max=9), confidence - right)
    ).sum() / len(right)


FIGURES = ["Tracks", "Right", "Claimed", "Calibration error", "Marked volumes", "CPU s"]


def figures(table):
    """Track a table of t, name, z, y and x. Volumes without any name are not of the animal."""
    volumes, start = volumes_of(table), time.process_time()
    try:
        tracks = link(volumes)
    except nn.InputError:
        return ["refused", "", "", "", "", f"{time.process_time() - start:.1f}"]
    seconds, marked = time.process_time() - start, np.not_equal(tracks.faults, "")
    own = (table.name != "").groupby(table.t).any().to_numpy()
    marks = f"{marked[own].sum()} of {own.sum()}"
    marks += f"; {marked[~own].sum()} of {(~own).sum()} strange" if not own.all() else ""
    if not own.any():
        return [len(tracks), "", f"{tracks.confidence.mean():.1%}", "", marks, f"{seconds:.1f}"]
    right, confidence = are_right(table.name, tracks.ids), tracks.confidence[table.name != ""]
    error = calibration_error(confidence, right)
    shares = f"{right.mean():.1%}", f"{confidence.mean():.1%}", f"{error:.3f}"
    return [len(tracks), *shares, marks, f"{seconds:.1f}"]


def print_cases(cases):
    rows = ([title, *figures(make())] for title, make in sample(list(cases.items())))
    print_table(["Recording", *FIGURES], rows)


def damaged():
    """The real recording, and its first 240 volumes with damage."""
    table, rng = real(), np.random.default_rng(0)
    times = table.t.unique()
    short = table[table.t < times[240]]
    heads = [nn.read_nuclei(path).centres for path in head_index().raw[:12]]

    def at_times(new):
        return short.assign(t=short.t.map(dict(zip(times, new, strict=False)))).sort_values("t")

    def turned(volume):
        return volume @ Rotation.random(rng=rng).as_matrix() + rng.normal(0, 30, 3)

    def with_strangers():
        others = [*heads, *(rng.normal(0, [8, 10, 25], (120, 3)) for _ in heads)]
        replaced = rng.choice(times[:240], len(others), replace=False)
        parts = [frame(t, points) for t, points in zip(replaced, others, strict=True)]
        return pd.concat([short[~short.t.isin(replaced)], *parts]).sort_values("t")

    def with_errors():
        false = short.sample(frac=0.15, random_state=0).assign(name="")
        false[ZYX] += rng.normal(0, 5, (len(false), 3))
        return pd.concat([short.sample(frac=0.85, random_state=1), false]).sort_values("t")

    print_cases(
        {
            "The whole": lambda: table,
            "240 volumes": lambda: short,
            "20 volumes": lambda: table[table.t < times[20]],
            "Every 10th volume": lambda: table[table.t.isin(times[::10])],
            "5 volumes far apart": lambda: table[table.t.isin(times[::200])],
            "In random order": lambda: at_times(rng.permutation(240)),
            "Each turned at random": lambda: short.assign(
                **short.groupby("t", group_keys=False)[ZYX].apply(
                    lambda volume: turned(volume).set_axis(ZYX, axis=1)
                )
            ),
            "15% lost and 15% false": with_errors,
            "Up to half out of view": lambda: short[short.y < 30 + 30 * np.sin(short.t / 15)],
            "z in slices of 2.2 µm": lambda: short.assign(z=short.z / 2.2),
            "24 volumes of other things": with_strangers,
        }
    )


def frame(t, points, names=""):
    return pd.DataFrame({"t": t, "name": names, **dict(zip(ZYX, points.T, strict=True))})


def crawling(points, count, rng, *, bend, jitter, drift=0.0, errors=0.05, period=12):
    """A table of a body that undulates, turns, rolls and stretches.

    `bend` is the greatest turn of its midline in degrees. Nuclei `jitter` and `drift` by so many
    spacings, and a share of `errors` is lost and as many are false.
    """
    points = points - points.mean(axis=0)
    points = points @ np.linalg.eigh(np.cov(points.T))[1] / spacing(points)
    names, length, motion = np.arange(len(points)).astype(str), np.ptp(points[:, 2]), bend / 90
    along, volumes = np.linspace(points[:, 2].min(), points[:, 2].max(), 400), []
    nearest, wander = np.searchsorted(along, points[:, 2]), rng.normal(size=points.shape)
    for t in range(count):
        phase, slow = 2 * np.pi * t / period, np.sin(t / 37)
        curvature = np.sin(phase - 3 * along / length) * (0.7 + 0.3 * slow) + 0.3 * np.sin(t / 23)
        angles = np.radians(bend) * np.cumsum(curvature) / len(along) + motion * t / 30
        turns = Rotation.from_rotvec(np.outer(angles, [1, 0, 0]))
        step = (along[1] - along[0]) * (1 + 0.08 * motion * np.sin(phase / 2.7))
        midline = np.cumsum(turns.apply([0, 0, step]), axis=0)
        across = Rotation.from_rotvec([0, 0, 0.3 * motion * slow]).apply(points * [1, 1, 0])
        wander = 0.99 * wander + 0.14 * rng.normal(size=points.shape)
        now = midline[nearest] + turns[nearest].apply(across + drift * wander)
        now += rng.normal(0, jitter, points.shape) + motion * rng.normal(size=3)
        false = now[rng.random(len(now)) < errors]
        kept = rng.random(len(now)) >= errors
        volumes += [
            frame(t, now[kept], names[kept]),
            frame(t, false + rng.normal(size=false.shape)),
        ]
    return (
        pd.concat(volumes)
        .sample(frac=1, random_state=0)
        .sort_values("t", kind="stable", ignore_index=True)
    )


def simulated():
    """Real heads and a larva, moved by a simulation. Every nucleus has its true name."""
    rng, index = np.random.default_rng(0), head_index()
    head = {lab: nn.read_nuclei(heads.raw.iloc[1]).centres for lab, heads in index.groupby("lab")}
    larva, few = worms("dev")[0].centres, head["KK"][::12]

    def case(points, count=200, **options):
        return lambda: crawling(points, count, rng, **{"jitter": 0.12} | options)

    print_cases(
        {
            "Held still": case(head["NP"], bend=2, jitter=0.05),
            "Held still, nuclei drift": case(head["EY"], bend=2, jitter=0.05, drift=0.3),
            "Bends of 60°": case(head["KK"], bend=60),
            "Bends of 120°": case(head["SK2"], bend=120),
            "Bends of 200°": case(head["HL"], bend=200),
            "Bends of 90°, 3 volumes a cycle": case(head["NP"], bend=90, period=3.3),
            "Bends of 90°, noisy": case(head["SF"], bend=90, jitter=0.25, errors=0.15),
            f"{len(few)} nuclei": case(few, bend=60, jitter=0.05),
            "A whole larva, bends of 120°": case(larva, 100, bend=120, period=40),
        }
    )


def strangers():
    """Sequences that are no recording of one animal."""
    rng, index = np.random.default_rng(0), head_index()

    def sequence(clouds):
        return lambda: pd.concat(frame(t, points) for t, points in enumerate(clouds))

    def random(count, size):
        return sequence(rng.normal(0, [8, 10, 25], (count, size, 3)))

    heads = [nn.read_nuclei(path).centres for path in index.raw[index.lab == "NP"]]
    cases = {
        f"{count} × {size} random points": random(count, size)
        for count, size in ((100, 120), (5, 120), (100, 15))
    }
    print_cases(cases | {f"{len(heads)} different heads": sequence(heads)})


def command():
    """The whole recording through a fresh `nucleonym track`, and by fDNC's rule."""
    table = real()
    named = table[table.t == 663]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        table[["t", *ZYX]].to_csv(folder / "movie.csv", index=False)
        named[["name", *ZYX]].to_csv(folder / "reference.csv", index=False)
        line = [sys.executable, "-m", "nucleonym.cli", "track", "movie.csv", "-o", "out"]
        start = time.perf_counter()
        subprocess.run([*line, "--reference", "reference.csv"], cwd=folder, check=True)
        seconds = time.perf_counter() - start
        found = pd.read_csv(folder / "out" / "movie.tracks.csv")
    found = table.merge(found, on=["t", *ZYX], how="left", suffixes=("", "_found"), validate="1:1")
    ids, counted = found.track.fillna(0).to_numpy(int), table.name.isin(set(named.name) - {""})
    by_name = (found.name == found.name_found)[counted & (table.t != 663)]
    print_table(
        ["Right", "By fDNC's rule", "Volumes a second"],
        [
            [
                f"{are_right(table.name, ids).mean():.1%}",
                f"{by_name.mean():.1%}",
                f"{table.t.nunique() / seconds:.0f}",
            ]
        ],
    )


def corrections():
    """A script goes down the queue, and corrects the first 30 points that it finds wrong."""
    rng, head = np.random.default_rng(0), nn.read_nuclei(head_index().raw[0]).centres

    def row(title, table):
        volumes = volumes_of(table)
        tracks, looked, seconds = link(volumes), set(), []
        true = true_tracks(table.name, tracks.ids)
        before = np.count_nonzero(~are_right(table.name, tracks.ids))
        while len(seconds) < 30:
            queue = least_sure_first(Recording(volumes, tracks, TrackNames.blank(len(tracks))))
            is_wrong = (true != tracks.ids) & (true > 0) & (true <= len(tracks))
            if not (wrong := [row for row in queue.row if is_wrong[row]]):
                break
            looked |= set(takewhile(wrong[0].__ne__, queue.row)) | {wrong[0]}
            start = time.process_time()
            tracks = mend(volumes, tracks, {wrong[0]: true[wrong[0]]})
            seconds.append(time.process_time() - start)
        after = np.count_nonzero(~are_right(table.name, tracks.ids))
        return [
            title,
            len(looked),
            before,
            after,
            f"{1 - after / before:.0%}",
            f"{np.median(seconds):.2f}",
        ]

    cases = {
        "The moving head": real(),
        "Simulated, nuclei drift": crawling(head, 300, rng, bend=60, jitter=0.1, drift=0.35),
        "Simulated, noisy": crawling(head, 300, rng, bend=90, jitter=0.2, errors=0.1),
    }
    header = ["Recording", "Looked at", "Errors before", "After", "Fewer", "CPU s each"]
    print_table(header, (row(*case) for case in sample(list(cases.items()))))


def sizes():
    """Ten times the volumes, and ten times the nuclei, all simulated."""
    rng, head = np.random.default_rng(0), nn.read_nuclei(head_index().raw[0]).centres[:120]
    crowd = rng.normal(size=(1200, 3)) * [1, 1, 2.5]
    cases = {"300 × 120": (head, 300), "3,000 × 120": (head, 3000), "100 × 1,200": (crowd, 100)}
    print_cases(
        {
            title: partial(crawling, *case, rng, bend=60, jitter=0.12)
            for title, case in cases.items()
        }
    )


def tail_frames():
    """The true centres of six frames that are far apart in time."""
    size = [1.75, 0.45, 0.45]
    tables = map(pd.read_csv, sorted((DATA / "recordings" / "tail-frames").glob("*.csv")))
    frames = [frame(t, each[ZYX].to_numpy() * size, each.name) for t, each in enumerate(tables)]
    print_cases({"tail-frames": lambda: pd.concat(frames)})


if __name__ == "__main__":
    run_parts(command, corrections, damaged, simulated, strangers, sizes, tail_frames)
