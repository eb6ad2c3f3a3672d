"""Detection alone, without the atlas."""

import itertools

import numpy as np
from scipy.spatial import KDTree

from benchmarks import images
from benchmarks.common import print_table, run_parts, sample
from benchmarks.watershed import log_watershed
from nucleonym import detection
from nucleonym.batch.evaluation import detection_f1


def detect(image, voxel_size=None):
    """The hypotheses, and the nuclei that are left after thinning and outlining."""
    evidence = detection.prepare(image, voxel_size)
    hypotheses = detection.find_hypotheses(evidence)
    return hypotheses, detection.outline(evidence, hypotheses.take(detection.thin(hypotheses)))[1]


def worm():
    image, _, truth = images.aha()
    hypotheses, kept = detect(image)
    near = KDTree(hypotheses.centres).query(truth.centres)[0] <= images.WITHIN
    row = len(hypotheses), f"{near.mean():.1%}", f"{detection_f1(kept, truth, images.WITHIN):.3f}"
    print_table(["Hypotheses", "True nuclei near one", "F1 without the atlas"], [row])


def embryos():
    """The watershed is tuned with the truth, on all three images and on two at a time."""
    cases = list(images.embryos())

    def row(title, finds):
        f1 = [detection_f1(n, c.truth, images.WITHIN) for n, c in zip(finds, cases, strict=True)]
        return [title, *f1, np.mean(f1)]

    def watershed(sigma, threshold, distance):
        masks = [log_watershed(c.image, sigma, c.voxel_size, threshold, distance) for c in cases]
        return row("Watershed, tuned on all three", [detection.measure_masks(m)[1] for m in masks])

    settings = sample(list(itertools.product((4, 5, 6, 7), (0.8, 1.1, 1.4, 1.8), (2, 4))))
    tried = list(itertools.starmap(watershed, settings))
    best = max(tried, key=lambda scored: scored[-1])
    f1 = np.array([scored[1:-1] for scored in tried])
    held_out = [f1[np.delete(f1, k, axis=1).mean(axis=1).argmax(), k] for k in range(len(cases))]
    fair = ["Watershed, tuned on the other two", *held_out, np.mean(held_out)]
    ours = row("nucleonym", [detect(c.image, c.voxel_size)[1] for c in cases])
    rows = ([title, *(f"{f1:.3f}" for f1 in values)] for title, *values in (ours, best, fair))
    print_table(["F1", "Emb04", "Emb07", "Emb08", "Mean"], rows)


if __name__ == "__main__":
    run_parts(worm, embryos)
