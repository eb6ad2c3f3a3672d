"""Detection alone, without the atlas."""

from scipy.spatial import KDTree

from benchmarks import images
from benchmarks.common import print_table, run_parts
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


if __name__ == "__main__":
    run_parts(worm)
