"""Real adult NeuroPAL heads, by the folds of WormID-Bench, and simulated stacks of them."""

import time
from functools import cache

import numpy as np
import pandas as pd

import nucleonym as nn
from benchmarks.common import head_index, print_table, run_parts, sample
from nucleonym import naming, simulation
from nucleonym.atlas.alignment import fit_affine_robustly
from nucleonym.atlas.specimens import tabulate
from nucleonym.batch.evaluation import (
    detection_f1,
    naming_accuracy,
    row_accuracy,
    shuffled_and_turned,
)
from nucleonym.review import Review, least_confident_first

INDEX = head_index()
FOLDS = ["0", "1", "2"]
PUBLISHED = {"CRF_ID": "crf_id", "Statistical atlas": "statistical_atlas", "fDNC": "fdnc"}
REVIEWED = 15


@cache
def atlas_without(kind, fold=None, lab=None):
    """From NP and folds 0 to 2, less a fold or a lab. SK1 and SK2 are one lab."""
    heads = INDEX[INDEX.fold.isin(["original", *FOLDS]) & (INDEX.fold != fold)]
    return nn.Atlas.train([nn.read_nuclei(path) for path in heads[heads.lab.str[:2] != lab][kind]])


def scored():
    return sample(INDEX[INDEX.scored & INDEX.fold.isin(FOLDS)])


def truth_of(head, kind="matched", mirror=False):
    truth = shuffled_and_turned(
        nn.read_nuclei(getattr(head, kind)), np.random.default_rng(head.Index)
    )
    return truth.replace(centres=truth.centres * [-1 if mirror else 1, 1, 1])


def is_mirrored(truth, atlas):
    known = truth.take(np.isin(truth.names, atlas.names))
    centres = tabulate([known], atlas.names)[0][0]
    return bool(np.linalg.det(fit_affine_robustly(atlas.mean, centres)) < 0)


def named(nuclei, atlas, mirrored=None):
    """The result, or None for a refusal."""
    try:
        unnamed = nuclei.replace(names=np.full(len(nuclei), "", object))
        return nn.annotate_points(unnamed, atlas, mirrored=mirrored)
    except nn.PoorFitError:
        return None


def trial(truth, atlas, mirrored):
    start = time.process_time()
    result = named(truth, atlas, mirrored)
    return {"truth": truth, "result": result, "seconds": time.process_time() - start}


@cache
def handedness_given(kind="matched", colours=True, unseen_lab=False):
    trials = []
    for head in scored().itertuples():
        without = {"lab": head.lab[:2]} if unseen_lab else {"fold": head.fold}
        atlas, truth = atlas_without(kind, **without), truth_of(head, kind)
        truth = truth if colours else truth.replace(features={})
        trials.append(trial(truth, atlas, is_mirrored(truth, atlas)))
    return trials


def handedness_unknown():
    """Each head mirrored at random. Then the same, with each lab's heads as they came, pooled."""
    heads = list(scored().itertuples())
    mirrors = np.random.default_rng(0).random(len(heads)) < 0.5
    alone = [
        trial(truth_of(head, mirror=mirror), atlas_without("matched", fold=head.fold), None)
        for head, mirror in zip(heads, mirrors, strict=True)
    ]
    log_odds = np.array([t["result"].mirrored_log_odds if t["result"] else 0 for t in alone])
    log_odds *= np.where(mirrors, -1, 1)
    pooled = list(alone)
    for rows in scored().groupby("lab").indices.values():
        for row, prior in zip(rows, naming.pooled_priors(log_odds[rows]), strict=True):
            if result := alone[row]["result"]:
                again = naming.with_mirrored_prior(result, -prior if mirrors[row] else prior)
                pooled[row] = alone[row] | {"result": again}
    return alone, pooled


def share_right(truth, result, alternatives=0):
    if result is None:
        return 0.0
    given = np.column_stack([result.nuclei.names, result.alternatives[:, :alternatives]])
    return (given == truth.names[:, None]).any(axis=1)[truth.names != ""].mean()


def calibration_error(trials):
    """The mean gap between confidence and accuracy, over ten bins of the named neurons."""
    pairs = [(t["truth"].names, t["result"]) for t in trials if t["result"]]
    confidence = np.concatenate([result.confidence[names != ""] for names, result in pairs])
    right = np.concatenate([(result.nuclei.names == names)[names != ""] for names, result in pairs])
    bins = (10 * confidence).astype(int).clip(max=9)
    return np.abs(np.bincount(bins, confidence - right)).sum() / len(right)


def by_lab(shares):
    means = pd.Series(shares, scored().index).groupby(scored().lab).mean()
    return [f"{share:.1%}" for share in (np.mean(shares), *means)]


def lab_header():
    counts = scored().groupby("lab").size()
    return [f"All {counts.sum()}", *(f"{lab} ({count})" for lab, count in counts.items())]


def accuracy():
    def row(title, trials, alternatives=0):
        shares = [share_right(t["truth"], t["result"], alternatives) for t in trials]
        refused = sum(t["result"] is None for t in trials)
        return title, *by_lab(shares), f"{calibration_error(trials):.3f}", refused

    def rows():
        yield row("Handedness given", handedness_given())
        yield *row("The same, in the top 3", handedness_given(), alternatives=2)[:-2], "", ""
        yield row("Raw colours", handedness_given("raw"))
        yield row("A lab that the atlas has not seen", handedness_given(unseen_lab=True))
        yield row("No colours", handedness_given(colours=False))
        alone, pooled = handedness_unknown()
        yield row("Handedness unknown, mirrored at random", alone)
        yield *row("Handedness unknown, pooled within each set", pooled)[:-2], "", ""
        for title, column in PUBLISHED.items():
            yield f"{title}, published", *by_lab(scored()[column].to_numpy()), "", ""

    print_table(["", *lab_header(), "Calibration error", "Refused"], rows())
    seconds = [t["seconds"] for t in handedness_given()]
    print(
        f"\nWith the handedness given, the median head takes {np.median(seconds):.2f} CPU seconds."
    )


def review():
    """The reviewer passes over nuclei that the lab left unnamed."""

    def reviewed(truth, result):
        if result is None:
            return 0.0
        review, true_names = Review(result), dict(zip(truth.ids, truth.names, strict=True))
        for _ in range(REVIEWED):
            id = next(item for item in least_confident_first(review.now) if true_names.get(item))
            review.rename(id, true_names[id], own=True)
        return row_accuracy(review.now.nuclei.names, truth.names)

    cases = [(t["truth"], t["result"]) for t in handedness_given()]
    means = (np.mean([score(*case) for case in cases]) for score in (share_right, reviewed))
    header = ["Heads", "Named right", f"After a review of {REVIEWED} neurons"]
    print_table(header, [(len(cases), *(f"{mean:.1%}" for mean in means))])


def images():
    """Real heads' centres and colours, rendered, and named by an atlas that has not seen them."""

    def figures(head):
        atlas, real = atlas_without("matched", fold=head.fold), nn.read_nuclei(head.matched)
        colours = {name: (values / values.max()).clip(0) for name, values in real.features.items()}
        stack = simulation.simulate_head(head.Index, nuclei=real.replace(features=colours))
        settings = nn.Settings(mirrored=is_mirrored(real, atlas))
        (result,) = nn.annotate(stack.specimen, atlas, settings)
        of_table = share_right(stack.nuclei, named(stack.nuclei, atlas, settings.naming.mirrored))
        found = result.nuclei, stack.nuclei
        return detection_f1(*found), naming_accuracy(*found), of_table

    heads = list(scored().itertuples())
    f1, of_image, of_table = np.mean(list(map(figures, heads)), axis=0)
    header = ["Simulated stacks", "Detection F1", "Named right", "From true centres"]
    row = len(heads), f"{f1:.3f}", f"{of_image:.1%}", f"{of_table:.1%}"
    print_table(header, [row])


if __name__ == "__main__":
    run_parts(accuracy, review, images)
