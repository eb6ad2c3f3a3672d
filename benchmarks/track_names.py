"""Names from real adult heads onto simulated recordings of them, and within the real recording."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from scipy.spatial.transform import Rotation

import nucleonym as nn
from benchmarks.common import DATA, head_index, print_table, run_parts, sample
from benchmarks.heads import atlas_without
from nucleonym.atlas.alignment import spacing
from nucleonym.batch.evaluation import shuffled_and_turned
from nucleonym.recordings import Recording, TrackNames, Tracks, Volumes
from nucleonym.recordings.names import name_tracks

VOLUMES, SURE = 60, 0.9
LACKING = 0.2
# At a strength of 1, as measured on moving-head.csv. Lengths are in spacings, for each axis.
BEND, RIPPLE, JITTER, STRETCH, MISSED, FALSE = 0.45, 0.12, 0.17, 0.06, 0.07, 0.05


def deformed(points, strength, rng):
    """The (n, 3) points of a head along x, in spacings: stretched, bent, rippled and jittered."""
    kernel = np.exp(-np.square(cdist(points, points) / 4)) + 1e-6 * np.eye(len(points))
    noise = RIPPLE * np.linalg.cholesky(kernel) @ rng.normal(size=points.shape)
    noise += JITTER * rng.normal(size=points.shape)
    points = (points + strength * noise) * np.exp(strength * STRETCH * rng.normal(size=3))
    # The midline turns by a quadratic angle, and carries each cross-section with it.
    along = np.linspace(points[:, 2].min(), points[:, 2].max(), 100)
    size = points[:, 2].std()
    turns = rng.normal(size=(2, 3)) * [1, 1, 0.2] * [[1.4], [0.4]] * strength * BEND / size
    frames = Rotation.from_rotvec((along[:, None] / size) ** [1, 2] @ turns)
    midline = np.cumsum(frames.apply([0, 0, along[1] - along[0]]), axis=0)
    nearest = np.abs(points[:, [2]] - along).argmin(axis=1)
    return midline[nearest] + frames[nearest].apply(points - np.outer(along[nearest], [0, 0, 1]))


def along_x(points):
    """The points in spacings, about their middle, with their longest axis along x."""
    centred = points - points.mean(axis=0)
    return centred @ np.linalg.eigh(np.cov(centred.T))[1] / spacing(points)


def other_view(head, strength, rng, lacking=LACKING, cropped=False):
    """The head without some neurons, in another posture, and mirrored half of the time."""
    points = along_x(head.physical)
    order = (
        np.argsort(points[:, 2] * rng.choice([1, -1])) if cropped else rng.permutation(len(head))
    )
    kept = rng.permutation(order[: round((1 - lacking) * len(head))])
    points = deformed(points, strength, rng)[kept] * [rng.choice([1, -1]), 1, 1]
    return nn.Nuclei.at(points, names=head.names[kept])


def simulated_recording(view, strength, rng, count=VOLUMES):
    """A table of t, name, z, y and x, in which each volume deforms anew about the view."""
    volumes, turn = [], Rotation.from_quat(rng.normal(size=4))
    for t in range(count):
        turn *= Rotation.from_rotvec(strength * rng.normal(0, [0.3, 0.05, 0.1]))
        seen = view.replace(centres=deformed(view.centres, strength, rng))
        false = seen.take(rng.random(len(seen)) < strength * FALSE).centres
        seen = seen.take(rng.random(len(seen)) > strength * MISSED)
        seen = seen.extended(nn.Nuclei.at(false + rng.normal(size=false.shape)))
        places = dict(zip("zyx", 4 * turn.apply(seen.centres).T, strict=True))
        volumes.append(
            pd.DataFrame({"t": t, "name": seen.names, **places}).sample(frac=1, random_state=t)
        )
    return pd.concat(volumes, ignore_index=True)


def perfectly_tracked(view):
    """A recording whose tracks have the view as their mean posture."""
    count = len(view)
    ids, unknown = np.arange(1, count + 1), np.full((1, count, 3), np.nan)
    tracks = Tracks(ids, np.ones(count), 0 * ids, unknown, view.physical, ("",))
    return Recording(Volumes.of([nn.Nuclei.at(view.physical)]), tracks, TrackNames.blank(count))


def heads():
    """Each real head with its lab and a generator, shuffled and turned."""
    for head in sample(head_index()).itertuples():
        rng = np.random.default_rng(head.Index)
        yield head.lab, shuffled_and_turned(nn.read_nuclei(head.raw), rng), rng


def outcome(true, names):
    """A row for each track: its true and its given name, and the confidence."""
    return pd.DataFrame({"true": true, "given": names.names, "confidence": names.confidence})


def figures(outcomes):
    """The mean and the least share of true names found, and how well confidences foretell them."""
    shares = [(o.given == o.true)[o.true != ""].mean() for o in outcomes]
    named = pd.concat(outcomes).query("given != ''")
    gaps = (named.confidence - (named.given == named.true)).groupby((10 * named.confidence) // 1)
    sure = named[named.confidence > SURE]
    return [
        f"{np.mean(shares):.1%}",
        f"{np.min(shares):.0%}",
        f"{named.confidence.mean():.1%}",
        f"{gaps.sum().abs().sum() / len(named):.3f}",
        f"{(sure.given != sure.true).sum()} of {len(sure)}",
    ]


FIGURES = ["Right", "Worst", "Claimed", "Calibration error", "Wrong sure names"]


def by_neuron(true, table):
    """The `outcome` for the track that most of each true neuron's points have, if it has any."""
    table = table.assign(true=true, track=table.track.fillna(0))[true != ""]
    main = table.groupby("true").track.transform(lambda tracks: tracks.mode()[0])
    rows = table[table.track == main].drop_duplicates("true")
    return pd.DataFrame({"true": rows.true, "given": rows.name, "confidence": rows.name_confidence})


def recordings():
    """Through `nn.track`."""

    def row(strength):
        outcomes, points = [], []
        for _, head, rng in heads():
            table = simulated_recording(other_view(head, strength, rng), strength, rng)
            found = nn.track(table.drop(columns="name"), head).table
            outcomes.append(by_neuron(table.name, found))
            points.append((found.name == table.name)[table.name != ""].mean())
        return [strength, *figures(outcomes), f"{np.mean(points):.1%}"]

    print_table(["Strength", *FIGURES, "Points right"], map(row, (0.5, 1, 1.5)))


def views():
    """The pairing alone, with tracks that have no errors."""

    def row(title, strength=1, z_steps=(1, 1), fuller=False, **options):
        outcomes, start = [], time.process_time()
        for _, head, rng in heads():
            view = other_view(head, strength, rng, **options)
            reference = head.take(rng.random(len(head)) < 0.6) if fuller else head
            true = np.where(np.isin(view.names, reference.names), view.names, "")
            view = view.replace(centres=view.centres / [z_steps[0], 1, 1])
            reference = reference.replace(centres=along_x(reference.centres) / [z_steps[1], 1, 1])
            outcomes.append(outcome(true, name_tracks(perfectly_tracked(view), reference)))
        return [title, *figures(outcomes), f"{(time.process_time() - start) / len(outcomes):.1f}"]

    cases = {
        "Strength 1": {},
        "Strength 1.5": {"strength": 1.5},
        "The 20% are cut off one end": {"cropped": True},
        "50% are lacking": {"lacking": 0.5},
        "The reference also lacks 40%": {"fuller": True},
        "The recording is in voxels, with a z step of 4": {"z_steps": (4, 1)},
        "So is the reference instead": {"z_steps": (1, 4)},
    }
    print_table(["Case", *FIGURES, "CPU s"], (row(title, **case) for title, case in cases.items()))


def strangers():
    """References that must give no names."""
    cases = list(heads())

    def another(number):
        index = head_index()
        own = sample(index).iloc[number]
        others = index[(index.lab == own.lab) & (index.file != own.file)]
        return nn.read_nuclei(others.raw.sample(random_state=number).item())

    def nonsense(number):
        _, head, rng = cases[number]
        return head.replace(centres=along_x(head.centres) + rng.normal(size=(len(head), 3)))

    def row(title, reference):
        given = [
            name_tracks(perfectly_tracked(other_view(head, 0.5, rng)), reference(number))
            for number, (_, head, rng) in enumerate(cases)
        ]
        claims = np.concatenate([names.confidence[names.names != ""] for names in given])
        named = sum(bool(names.names.any()) for names in given)
        return [title, f"{named} of {len(given)}", np.count_nonzero(claims > 0.5)]

    references = {"Another head of the same lab": another, "Each nucleus moved at random": nonsense}
    header = ["Reference", "Recordings that got names", "Names with a confidence over 0.5"]
    print_table(header, (row(*each) for each in references.items()))


def positions():
    """Without a reference, by an atlas that has not seen the head."""
    index, outcomes = head_index(), []
    for head in sample(index[index.scored & (index.fold == "0")]).itertuples():
        rng, atlas = np.random.default_rng(head.Index), atlas_without("raw", fold="0")
        view = other_view(nn.read_nuclei(head.raw), 0.5, rng)
        names = name_tracks(perfectly_tracked(view), atlas=atlas)
        outcomes.append(outcome(view.names, names).query("true != ''"))
    print_table(["Heads", *FIGURES], [[len(outcomes), *figures(outcomes)]])


def real():
    """One volume of moving-head.csv, which is kept out of the recording, names the others."""
    table = pd.read_csv(DATA / "recordings" / "moving-head.csv", keep_default_na=False)
    early = table[table.t <= table.t.quantile(0.6)].reset_index()
    recording, outcomes = nn.track(early[["t", *"zyx"]]), []
    for t in sample(np.unique(table.t[table.t > early.t.max()])[10::10]):
        volume = table[table.t == t]
        reference = nn.Nuclei.at(volume[list("zyx")], names=volume.name)
        named = replace(recording, names=name_tracks(recording, reference))
        found = by_neuron(early.name, named.table)
        outcomes.append(found[found.true.isin(volume.name)])
    print_table(["References", *FIGURES], [[len(outcomes), *figures(outcomes)]])


if __name__ == "__main__":
    run_parts(recordings, views, strangers, positions, real)
