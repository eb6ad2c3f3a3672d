"""Each feature: how to simulate its input, and how to use it through each interface.

Nothing heavy is imported up here, so that a cold run pays for its own imports.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import nucleonym as nn
from benchmarks import widgets
from nucleonym import batch, io, review, simulation

WORM_SCALES = (0.1 ** (1 / 3), 1.0)


@dataclass(frozen=True)
class Feature:
    """`write(path, seed, size)` makes an input and describes it. `python(path, output)` does the
    job, and `widget(viewer, path, output)` gets a dock ready and returns how to do it there."""

    title: str
    suffix: str
    sizes: tuple
    write: Callable
    python: Callable
    command: tuple | None
    widget: Callable
    output_suffix: str = ""


def _voxels(volume):
    return f"{volume.size / 1e6:.1f} M voxels"


def write_image(path, seed, scale):
    return _voxels(batch.write_sample(path, seed, scale).image)


def write_field(path, seed, worms):
    field = simulation.simulate_field(worms, seed=seed, reporter=True)
    batch.write_simulated(field, path)
    return f"{worms} worms, {_voxels(field.image)}"


def _write_stacks(path, axes, stacks, simulated):
    import numpy as np
    import tifffile

    steps = zip("ZYX", simulated.voxel_size.tolist(), strict=True)
    metadata = {f"PhysicalSize{axis}": step for axis, step in steps}
    metadata |= {"axes": axes, "Channel": {"Name": list(simulated.channel_names)}}
    tifffile.imwrite(path, np.stack(stacks), photometric="minisblack", metadata=metadata)


def write_head(path, seed, _):
    head = simulation.simulate_head(seed)
    _write_stacks(path, "CZYX", head.channels, head)
    return _voxels(head.channels[0])


def write_embryo(path, seed, cells):
    batch.write_simulated(simulation.simulate_embryo(seed, cells=cells, reporter=True), path)
    return f"{cells} cells"


def write_recording(path, seed, volumes):
    movie = simulation.simulated_recording(seed, volumes=volumes)
    _write_stacks(path, "TCZYX", [movie.volume(t) for t in range(volumes)], movie)
    return f"{volumes} volumes"


def write_recording_table(path, seed, volumes):
    import pandas as pd

    movie = simulation.simulated_recording(seed, volumes=volumes, crawling=True)
    frames = {t: pd.DataFrame(movie.nuclei(t).physical, columns=[*"zyx"]) for t in range(volumes)}
    pd.concat(frames, names=["t"]).droplevel(1).to_csv(path)
    return f"{volumes} volumes"


def write_masks(path, seed, scale):
    worm = simulation.simulate_worm(seed, scale=scale)
    io.write_labels(worm.labels, path, worm.voxel_size)
    return _voxels(worm.labels)


def write_table(path, seed, _=None, named=False):
    import numpy as np

    from nucleonym.batch.evaluation import shuffled_and_turned

    atlas, rng = nn.Atlas.builtin(), np.random.default_rng(seed)
    worm = shuffled_and_turned(nn.Nuclei.at(atlas.sample(rng), names=atlas.names), rng)
    io.write_nuclei(worm if named else nn.Nuclei.at(worm.centres), path)
    return f"{len(worm)} nuclei"


def write_tables(folder, seed, count, named=False):
    folder.mkdir()
    for number in range(count):
        write_table(folder / f"worm{number}.csv", [seed, number], named=named)
    return f"{count} tables"


def write_bundle(path, seed, tubes):
    io.write_labels(simulation.simulate_bundle(seed, tubes=tubes, slices=10).segments, path)
    return f"{tubes} tubes, 10 slices"


def write_project(path, seed, scale):
    worm, image = simulation.simulate_worm(seed, scale=scale), path.with_suffix(".tif")
    io.write_labels(worm.image, image)
    named = nn.annotate_labels(worm.labels)
    review.save_project(review.Review(named), path)
    return _voxels(worm.image)


def name_image(path, _):
    specimen = io.read_specimen(path)
    nn.annotate_image(specimen.image, specimen.voxel_size)


def name_masks(path, _):
    specimen = io.read_specimen(path, labels=True)
    nn.annotate_labels(specimen.masks, specimen.voxel_size)


def name_table(path, _):
    nn.annotate_points(nn.read_nuclei(path))


def build_atlas(folder, output):
    nn.Atlas.train([nn.read_nuclei(path) for path in sorted(folder.iterdir())]).save(output)


def run_batch(folder, output):
    assert not batch.run_screen(folder, output).failures


def link(path, _, method):
    nn.link_tubes(io.read_specimen(path, labels=True).masks, method)


def edit(path, _):
    widgets.swap_two(_opened(path))


_opened = cache(lambda path: review.load_project(path))  # so that a warm run is the edit alone


def _tubes(method):
    return Feature(
        f"Link tubes, {method}",
        ".tif",
        (60, 600),
        write_bundle,
        partial(link, method=method),
        ("tubes", "--labels", "--method", method),
        partial(widgets.link_tubes, method=method),
        ".tif",
    )


FEATURES = {
    "image": Feature(
        "Name an image",
        ".ome.tif",
        WORM_SCALES,
        write_image,
        name_image,
        ("annotate",),
        widgets.name,
    ),
    "field": Feature(
        "Name a field",
        ".ome.tif",
        (2, 20),
        write_field,
        lambda path, _: nn.annotate(path),
        ("annotate",),
        widgets.name,
    ),
    "head": Feature(
        "Name a head",
        ".ome.tif",
        (None,),
        write_head,
        lambda path, _: nn.annotate(path, nn.Atlas.builtin("adult-head")),
        ("annotate", "--atlas", "adult-head"),
        partial(widgets.name_with, atlas="adult-head"),
    ),
    "embryo": Feature(
        "Name an embryo",
        ".ome.tif",
        (30, 300),
        write_embryo,
        lambda path, _: nn.annotate(path, nn.Atlas.builtin("embryo")),
        ("annotate", "--atlas", "embryo"),
        partial(widgets.name_with, atlas="embryo"),
    ),
    "recording": Feature(
        "Track a movie",
        ".ome.tif",
        (10, 100),
        write_recording,
        lambda path, _: nn.track(path),
        ("track",),
        widgets.track,
    ),
    "masks": Feature(
        "Name masks",
        ".tif",
        WORM_SCALES,
        write_masks,
        name_masks,
        ("annotate", "--labels"),
        widgets.name_masks,
    ),
    "table": Feature(
        "Name a table", ".csv", (None,), write_table, name_table, ("annotate",), widgets.name
    ),
    "atlas": Feature(
        "Build an atlas",
        "",
        (4, 40),
        partial(write_tables, named=True),
        build_atlas,
        ("atlas", "build", "--check", "none"),
        widgets.build_atlas,
        ".atlas",
    ),
    "batch": Feature(
        "Run a batch", "", (2, 20), write_tables, run_batch, ("annotate",), widgets.run_batch
    ),
    "assignment": _tubes("assignment"),
    "spectral": _tubes("spectral"),
    "edit": Feature(
        "Swap two names", ".nucleonym", WORM_SCALES, write_project, edit, None, widgets.edit
    ),
}
