"""Detection alone, without the atlas: `python -m benchmarks.detection`."""

import itertools
import time
import tracemalloc

import numpy as np
from scipy.spatial import KDTree

from benchmarks import images
from benchmarks.common import print_table, worm_tables
from benchmarks.watershed import log_watershed
from nucleonym import detection
from nucleonym.batch.evaluation import detection_f1
from nucleonym.detection.hough import hough_ellipsoids
from nucleonym.io import read_nuclei
from nucleonym.nuclei import Nuclei
from nucleonym.settings import DetectionSettings
from nucleonym.simulation import simulate_worm


def detect(image, voxel_size=None):
    """The hypotheses, and the nuclei that are left after thinning and outlining."""
    evidence = detection.prepare(image, voxel_size)
    hypotheses = detection.find_hypotheses(evidence)
    return hypotheses, detection.outline(evidence, hypotheses.take(detection.thin(hypotheses)))[1]


def detect_in_regions(image):
    """The same work as the pipeline does it, which passes over the empty parts of a stack."""
    tissue = detection.Tissue.search(image, None, DetectionSettings())
    return tissue.segment(tissue.hypotheses.take(detection.thin(tissue.hypotheses)))


def misses(found, truth):
    return KDTree(found.centres * truth.voxel_size).query(truth.physical)[0]


def scores(case):
    hypotheses, kept = detect(case.image, case.voxel_size)
    return [
        len(hypotheses),
        100 * np.mean(misses(hypotheses, case.truth) <= images.WITHIN),
        len(kept),
        detection_f1(kept, case.truth, images.WITHIN),
        np.median(misses(kept, case.truth)),
    ]


def simulated(count=5):
    for seed, path in enumerate(worm_tables("dev")[:count]):
        worm = simulate_worm(seed, nuclei=read_nuclei(path))
        yield images.Case(worm.image, None, Nuclei.at(worm.nuclei.centres))


def worm_rows():
    def row(title, values):
        return [title, *map(format, values, [".0f", ".1f", ".0f", ".3f", ".2f"])]

    for title, case in images.aha_copies():
        yield row(title, scores(case))
    yield row("simulated, mean of 5", np.mean([scores(case) for case in simulated()], axis=0))
    hypotheses, kept = detect(images.ada())
    yield ["ada-2a (no truth)", len(hypotheses), "", len(kept), "", ""]


def hough_row(case):
    """How near the Hough transform comes before the network has moved anything."""
    evidence = detection.prepare(case.image)
    distances = misses(evidence.as_nuclei(seeds := hough_ellipsoids(evidence), 0), case.truth)
    return [
        len(seeds),
        f"{100 * np.mean(distances <= images.WITHIN):.1f}",
        f"{np.median(distances):.2f}",
    ]


def embryo_rows():
    """The watershed is tuned with the truth, on all three images and on two at a time."""
    cases = list(images.embryos())

    def row(title, finds):
        f1 = [detection_f1(n, c.truth, images.WITHIN) for n, c in zip(finds, cases, strict=True)]
        return [title, *f1, np.mean(f1)]

    def watershed(sigma, threshold, distance):
        masks = [log_watershed(c.image, sigma, c.voxel_size, threshold, distance) for c in cases]
        title = f"watershed: σ {sigma}, threshold {threshold}, distance {distance}"
        return row(title, [detection.measure_masks(mask)[1] for mask in masks])

    settings = itertools.product((4, 5, 6, 7), (0.8, 1.1, 1.4, 1.8), (2, 4))
    tried = list(itertools.starmap(watershed, settings))
    best = max(tried, key=lambda scored: scored[-1])
    f1 = np.array([scored[1:-1] for scored in tried])
    held_out = [f1[np.delete(f1, k, axis=1).mean(axis=1).argmax(), k] for k in range(len(cases))]
    fair = ["watershed tuned on the other two", *held_out, np.mean(held_out)]
    ours = row("nucleonym", [detect(c.image, c.voxel_size)[1] for c in cases])
    return [[title, *(f"{f1:.3f}" for f1 in values)] for title, *values in (ours, best, fair)]


def cpu_seconds(function, *arguments):
    start = time.process_time()
    function(*arguments)
    return time.process_time() - start


def speed_rows(image):
    peer = cpu_seconds(log_watershed, image)
    yield ["watershed, aha-1", f"{peer:.2f}", "1", ""]
    stacks = {
        "aha-1": image,
        "aha-1 tiled ten times": np.tile(image, (2, 5, 1)),
        "aha-1 in a stack ten times as large": np.pad(image, [(0, 0), (0, 9 * 131), (0, 0)]),
    }
    for title, stack in stacks.items():
        tracemalloc.start()
        detect_in_regions(stack)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        seconds = min(cpu_seconds(detect_in_regions, stack) for _ in range(2))
        yield [title, f"{seconds:.2f}", f"{seconds / peer:.2f}", f"{peak / 1e6:.0f}"]


def main():
    print_table(
        ["Image", "Hypotheses", "True nuclei near one, %", "Kept", "F1", "Median error, voxels"],
        worm_rows(),
    )
    aha = images.aha()
    print_table(
        ["Hough peaks", "True nuclei near one, %", "Median error, voxels"], [hough_row(aha)]
    )
    print_table(["F1", "Emb04", "Emb07", "Emb08", "Mean"], embryo_rows())
    print_table(["", "CPU seconds", "Ratio", "Peak MB"], speed_rows(aha.image))


if __name__ == "__main__":
    main()
