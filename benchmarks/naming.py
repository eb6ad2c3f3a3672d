"""Naming by the default method: accuracy, confidence and speed."""

import subprocess
import sys
import time
import tracemalloc

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

import nucleonym as nn
from benchmarks import images as stacks
from benchmarks.common import print_table, run_parts, sample, timed, train_atlas, worms
from benchmarks.watershed import log_watershed
from nucleonym.atlas.alignment import align
from nucleonym.atlas.specimens import tabulate
from nucleonym.batch.evaluation import (
    detection_f1,
    naming_accuracy,
    same_names,
    shuffled_and_turned,
)
from nucleonym.review import Review
from nucleonym.simulation import simulate_worm


def with_gaps_and_clutter(worm, rng):
    """5% removed, and 5% false ones added about 10 voxels per axis from real ones."""
    count = round(0.05 * len(worm))
    false = rng.choice(worm.centres, count) + rng.normal(0, 10, (count, 3))
    return worm.take(rng.permutation(len(worm))[count:]).extended(nn.Nuclei.at(false))


def score_tables(truths, atlas, change=None, method="auto"):
    """Accuracy, the share of errors among each worm's least confident 10%, calibration error."""
    rng = np.random.default_rng(0)
    accuracies, right, confidence, doubted = [], [], [], []
    for truth in truths:
        truth = shuffled_and_turned(change(truth, rng) if change else truth, rng)
        result = nn.annotate_points(truth.centres, atlas, method)
        right.append(same_names(result.nuclei.names, truth.names))
        accuracies.append(right[-1][truth.names != ""].mean())
        confidence.append(result.confidence)
        doubted.append(result.confidence.argsort().argsort() < 0.1 * len(truth))
    right, confidence, doubted = map(np.concatenate, (right, confidence, doubted))
    calibration = np.abs(np.bincount((confidence * 10).astype(int).clip(0, 9), confidence - right))
    shares = np.mean(accuracies), doubted[~right].mean()
    return f"{shares[0]:.2%}", f"{shares[1]:.1%}", f"{calibration.sum() / len(right):.3f}"


def tables():
    def rows():
        dev = sample(worms("dev"))
        yield "Default", *score_tables(dev, train_atlas())
        yield "5% removed, 5% false", *score_tables(dev, train_atlas(), with_gaps_and_clutter)
        yield "`paper`", *score_tables(dev, train_atlas(), method="paper")

    header = ["Centres", "Named right", "Errors in the least confident 10%", "Calibration error"]
    print_table(header, rows())


def score_image(case, method="auto"):
    found = nn.annotate_image(case.image, case.voxel_size, method=method).nuclei
    scores = naming_accuracy, detection_f1
    return [score(found, case.truth, stacks.WITHIN) for score in scores]


def score_simulated(count):
    scores = []
    for seed, truth in enumerate(worms("dev")[:count]):
        worm = simulate_worm(seed, nuclei=truth)
        found = nn.annotate_image(worm.image, worm.voxel_size, train_atlas()).nuclei
        within = stacks.WITHIN * worm.voxel_size[0]
        scores.append([f(found, worm.nuclei, within) for f in (naming_accuracy, detection_f1)])
    return np.mean(scores, axis=0)


def images():
    def rows():
        for title, case in stacks.aha_copies():
            yield title, score_image(case)
        yield "aha-1, `paper`", score_image(stacks.aha(), "paper")
        yield "Simulated images of 20 `dev/` worms", score_simulated(20)

    print_table(
        ["Image", "Named right", "Detection F1"],
        ((title, f"{named:.1%}", f"{f1:.3f}") for title, (named, f1) in rows()),
    )
    image = stacks.ada()
    plain, flipped = (nn.annotate_image(stack).nuclei for stack in (image, image[::-1, :, ::-1]))
    back = flipped.centres * [-1, 1, -1] + (np.array(image.shape) - 1) * [1, 0, 1]
    same = naming_accuracy(flipped.replace(centres=back), plain, stacks.WITHIN)
    print(f"\nada-2a: {(plain.names != '').sum()} named, {same:.1%} the same when flipped")


def edits():
    """The 30 least sure nuclei of aha-1 are confirmed or corrected in turn."""
    case = stacks.aha()
    review = Review(nn.annotate_image(case.image))
    nuclei = review.now.nuclei
    distances, nearest = KDTree(case.truth.centres).query(nuclei.centres)
    along, seconds, shifts = nuclei.centres[:, 2], [], []
    for row in np.argsort(review.now.annotation.confidence)[:30]:
        name = case.truth.names[nearest[row]] if distances[row] <= stacks.WITHIN else ""
        before, start = review.now.annotation.confidence, time.perf_counter()
        review.rename(int(nuclei.ids[row]), name, force=True)
        seconds.append(time.perf_counter() - start)
        far = np.abs(along - along[row]) > np.ptp(along) / 4
        shifts.append(np.abs(review.now.annotation.confidence - before)[far].max())
    header = ["Median seconds to new names", "Largest change of confidence a quarter away"]
    print_table(header, [(f"{np.median(seconds):.2f}", f"{max(shifts):.3f}")])


def time_and_memory(function):
    seconds = timed(function, repeats=2)[1]
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def tenfold_specimens():
    """An atlas of ten worms end to end, and an unseen specimen of it."""
    atlas, train = train_atlas(), worms("train")
    aligned = [align(centres, atlas.mean) for centres in tabulate(train, atlas.names)[0]]
    names = [f"{name} {copy}" for copy in range(10) for name in atlas.names]
    shifts = np.outer(np.arange(10), [0, 0, 1.02 * np.ptp(atlas.mean[:, 2])])[:, None]
    rng = np.random.default_rng(0)

    def chain(pool):
        return nn.Nuclei.at((rng.choice(pool, 10) + shifts).reshape(-1, 3), names=names)

    return nn.Atlas.train([chain(aligned[:80]) for _ in range(40)]), chain(aligned[80:])


def speed():
    image, centres = stacks.aha().image, worms("dev")[0].centres
    peer = timed(lambda: log_watershed(image))[1]
    jobs = {
        "Image to named masks": lambda: nn.annotate_image(image),
        "The same, `paper`": lambda: nn.annotate_image(image, method="paper"),
        "Centres to names": lambda: nn.annotate_points(centres),
    }
    seconds = {title: timed(job)[1] for title, job in jobs.items()}
    rows = [(title, f"{s:.2f}", f"{s / peer:.3f}") for title, s in seconds.items()]
    print_table(["Job, warm", "Seconds", "÷ watershed"], [("Watershed", f"{peer:.2f}", 1), *rows])

    code = (
        "import nucleonym as nn; from benchmarks.images import aha; nn.annotate_image(aha().image);"
        "print([s for s in open('/proc/self/status') if 'VmHWM' in s][0].split()[1])"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", code]))
    print(f"\nPeak memory of a process that names aha-1: {peak / 1e6:.2f} GB")

    large = ndimage.zoom(image, 10 ** (1 / 3), order=1)
    atlas, specimen = tenfold_specimens()
    named = same_names(nn.annotate_points(specimen, atlas).nuclei.names, specimen.names).mean()
    growth = {
        "Voxels": (lambda: nn.annotate_image(large), jobs["Image to named masks"]),
        f"Names in the atlas ({named:.1%} right)": (
            lambda: nn.annotate_points(specimen, atlas),
            jobs["Centres to names"],
        ),
    }
    ratios = {title: np.divide(*map(time_and_memory, pair)) for title, pair in growth.items()}
    rows = [(title, *(f"{ratio:.1f}" for ratio in both)) for title, both in ratios.items()]
    print_table(["Ten times the", "× time", "× memory"], rows)


if __name__ == "__main__":
    run_parts(tables, images, edits, speed)
