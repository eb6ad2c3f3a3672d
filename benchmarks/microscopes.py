"""Detection with no settings on real stacks from other microscopes, beside a tuned peer."""

import itertools

import numpy as np
import pandas as pd
import tifffile
from skimage.measure import block_reduce

from benchmarks import images
from benchmarks.common import DATA, print_table, run_parts, sample
from benchmarks.watershed import log_peaks, log_watershed
from nucleonym import detection, io
from nucleonym.batch.evaluation import detection_f1
from nucleonym.nuclei import Nuclei
from nucleonym.settings import DetectionSettings

BINNINGS = 1, 2, 3, 5
# In µm, how near a found centre must be to a true one.
WITHIN_TAIL, WITHIN_WIDEFIELD = 2.5, 2.0


def detect(case):
    """Return the nuclei of a case as a run without names finds them, and the notes."""
    tissue = detection.Tissue.search(case.image, case.voxel_size, DetectionSettings())
    chosen = tissue.hypotheses.take(detection.thin(tissue.hypotheses))
    return tissue.segment(chosen.replace(ids=np.arange(1, len(chosen) + 1)))[1], tissue.notes


def _case(path, centres=None):
    """Return the first channel of a file, with the centres in a table as its truth."""
    specimen = io.read_specimen(path)
    size = specimen.voxel_size
    truth = centres and Nuclei.at(pd.read_csv(centres)[["z", "y", "x"]], voxel_size=size)
    return images.Case(np.asarray(specimen.channels[0]), size, truth)


def light_sheet_cases(binnings=BINNINGS):
    """Yield the light-sheet embryo binned by each factor. It has no true centres."""
    image, size, _ = _case(DATA / "nuclei-images" / "worm-embryo-light-sheet.tif")
    for factor in binnings:
        whole = image[tuple(slice(length // factor * factor) for length in image.shape)]
        binned = image if factor == 1 else block_reduce(whole, factor, np.mean).astype(np.float32)
        yield images.Case(binned, size * factor, None)


def widefield_case():
    folder = DATA / "nuclei-images"
    return _case(folder / "worm-embryo-widefield.tif", folder / "worm-embryo-widefield_centres.csv")


def tail_cases():
    """Return the marker channel of each frame, by the frame's name."""
    paths = sorted((DATA / "recordings" / "tail-frames").glob("*.tif"))
    return {path.stem: _case(path, path.with_name(f"{path.stem}_truth.csv")) for path in paths}


def masked_cases():
    """Return the mouse embryos and the plant nuclei, whose truth is the centroids of masks."""
    folder = DATA / "tube-stacks"
    truth = detection.measure_masks(tifffile.imread(folder / "plant-nuclei_truth.tif"))[1]
    plant = images.Case(tifffile.imread(folder / "plant-nuclei.tif"), None, truth)
    return dict(zip(["Emb04", "Emb07", "Emb08", "Plant"], [*images.embryos(), plant], strict=True))


def _compare(cases, within, peers):
    """Print F1 for each case. `peers` maps a title to a detector and the settings to try."""

    def scores(find, *setting):
        return [detection_f1(find(case, *setting), case.truth, within) for case in cases.values()]

    rows = {"nucleonym": scores(lambda case: detect(case)[0])}
    for title, (find, settings) in peers.items():
        f1 = np.array([scores(find, *setting) for setting in sample(list(settings))])
        rows[f"{title}, tuned on all"] = f1[f1.mean(axis=1).argmax()]
        if len(cases) > 1:
            best = [np.delete(f1, k, axis=1).mean(axis=1).argmax() for k in range(len(cases))]
            rows[f"{title}, tuned on the others"] = f1[best, np.arange(len(cases))]
    table = ([title, *(f"{x:.3f}" for x in (*f1, np.mean(f1)))] for title, f1 in rows.items())
    print_table(["F1", *cases, "Mean"], table)


def _peaks(case, sigma, threshold):
    size = (1, 1, 1) if case.voxel_size is None else case.voxel_size
    return Nuclei.at(log_peaks(case.image, sigma, size, threshold), voxel_size=size)


def _watershed(case, sigma, threshold, distance):
    size = (1, 1, 1) if case.voxel_size is None else case.voxel_size
    masks = log_watershed(case.image, sigma, size, threshold, distance)
    return detection.measure_masks(masks, size)[1]


def light_sheet():
    counts = [len(detect(case)[0]) for case in light_sheet_cases()]
    print_table(["Binned by", *map(str, BINNINGS)], [["Nuclei", *counts]])


def widefield():
    peer = _peaks, itertools.product((0.8, 1.2), (0.15, 0.3, 0.5))
    _compare({"Embryo": widefield_case()}, WITHIN_WIDEFIELD, {"Peaks": peer})


def tail():
    peer = _peaks, itertools.product((0.4, 0.6, 0.8, 1.1), (0.01, 0.02, 0.04, 0.08, 0.15))
    _compare(tail_cases(), WITHIN_TAIL, {"Peaks": peer})


def masked():
    peers = {
        "Peaks": (_peaks, itertools.product((4, 5, 6, 7, 8), (0.05, 0.1, 0.2, 0.3))),
        "Watershed": (_watershed, itertools.product((4, 5, 6, 7), (0.8, 1.1, 1.4, 1.8), (2, 4))),
    }
    _compare(masked_cases(), images.WITHIN, peers)


if __name__ == "__main__":
    run_parts(light_sheet, widefield, tail, masked)
