"""Every feature through each interface, cold and warm, small and large; and the speed targets."""

import argparse
import json
import os
import platform
import random
import shutil
import sys
import tempfile
from pathlib import Path

import psutil
from npe2 import PluginManifest

import nucleonym
from benchmarks import images
from benchmarks.common import AHA, print_table, timed, worm_tables
from benchmarks.features import FEATURES, write_image
from benchmarks.first_runs import first_runs
from benchmarks.processes import run_command, run_python
from benchmarks.watershed import log_watershed

HEAVY = {"qtpy", "PyQt6", "PySide6", "napari", "numba"}
# It runs against older versions too, so it uses nothing of the benchmarks.
_NAME_LARVA = """
import sys, time, tifffile, nucleonym
image = tifffile.imread(sys.argv[1])
for _ in range(6):
    wall, cpu = time.perf_counter(), time.process_time()
    nucleonym.annotate_image(image)
    print(time.perf_counter() - wall, time.process_time() - cpu)
"""


def hardware():
    """The processor's model, and the number of its cores that may be used."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count()
    return f"{models[0] if models else platform.processor()}, {cores} cores"


def scenario(*arguments, **environment):
    """The figures of a function in `benchmarks.scenario`, and its peak MB."""
    run = run_python("-m", "benchmarks.scenario", *arguments, **environment)
    return json.loads(run.output.splitlines()[-1]), run.peak


def seconds(*values):
    return [f"{value:.2f}" for value in values]


def feature_rows(feature_key, work, seed):
    feature = FEATURES[feature_key]
    for size in feature.sizes:
        folder = Path(tempfile.mkdtemp(dir=work))
        path = folder / f"input{feature.suffix}"
        row = [feature.title, feature.write(path, seed, size)]
        if size == feature.sizes[0]:  # so that its kernels are on disk
            feature.python(path, folder / f"first{feature.output_suffix}")
        for interface in ("python", "widget"):
            figures, peak = scenario(interface, feature_key, path, tempfile.mkdtemp(dir=folder))
            row += [" / ".join(seconds(*figures[:2])), *seconds(*figures[2:]), f"{peak:.0f}"]
        if feature.command:
            run = run_command(*feature.command, path, "-o", folder / f"out{feature.output_suffix}")
            yield [*row, *seconds(run.wall), f"{run.peak:.0f}"]
        else:
            yield [*row, "", ""]


def against(title, figure, target, note=""):
    return title, *seconds(figure), f"under {target}", "yes" if figure < target else "**no**", note


def start(work, seed):
    for title, arguments in {
        "`import nucleonym`": ("-c", "import nucleonym"),
        "`nucleonym --help`": ("-m", "nucleonym.cli", "--help"),
    }.items():
        imports = run_python("-X", "importtime", *arguments).errors
        loaded = HEAVY & {line.split()[-1].partition(".")[0] for line in imports.splitlines()}
        wall = min(run_python(*arguments).wall for _ in range(3))
        yield against(title, wall, 0.5, f"Of Qt, napari and numba: {', '.join(loaded) or 'none'}")
    for title, path, target in (("One table", worm_tables("dev")[0], 3), ("`aha-1.tif`", AHA, 6)):
        run = min(run_command("annotate", path, "-o", tempfile.mkdtemp(dir=work)) for _ in range(3))
        note = f"{run.cpu:.1f} s of CPU, {run.peak:.0f} MB"
        yield against(f"{title} through the command", run.wall, target, note)


def install(work, seed):
    """A read-only copy of the package that has never run, and a user with no cache."""
    package = work / "site" / "nucleonym"
    source = Path(nucleonym.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__"))
    for module in package.rglob("__init__.py"):
        module.with_name("__pycache__").touch()  # unlike permissions, a file stops root too
    environment = {
        "PYTHONPATH": str(package.parent),
        "XDG_CACHE_HOME": str(work / "cache"),
        "NUMBA_CACHE_DIR": "",
        "NUMBA_DEBUG_CACHE": "1",
    }
    write_image(work / "another.ome.tif", seed, 0.5)
    first, *later = (
        run_command("annotate", path, "-o", tempfile.mkdtemp(dir=work), **environment)
        for path in (AHA, AHA, work / "another.ome.tif")
    )
    compiled = [run.output.count("data saved") for run in (first, *later)]
    told = "shown" if "compiling" in first.errors else "**not shown**"
    note = f"{compiled[0]} kernels compiled; progress {told}"
    yield against("First run after installing, `aha-1.tif`", first.wall, 20, note)
    again = sum(compiled[1:])
    title, met = "Next runs from that read-only install", "**no**" if again else "yes"
    yield title, *seconds(later[0].wall), "no compiling", met, f"{again} kernels compiled"


def docks(work, seed):
    for dock in PluginManifest.from_distribution("nucleonym").contributions.widgets:
        (took, loaded), _ = scenario("opening", dock.display_name)
        note = f"{loaded} of our modules loaded by napari's start"
        yield against(f"Opening {dock.display_name}", took, 1, note)


def button(work, seed):
    (press, call, freeze), _ = scenario("beside_python")
    note = f"{press:.2f} s against {call:.2f} s"
    yield against("Button beyond the Python call, `aha-1`", press - call, 1, note)
    yield against("Longest freeze meanwhile", freeze, 0.2)


def cancel(work, seed):
    (free, ended, freeze), _ = scenario("compiling", NUMBA_CACHE_DIR=str(work / "empty"))
    yield against("Cancel while compiling", free, 1, f"The worker ends after {ended:.1f} s")
    yield against("Longest freeze while compiling", freeze, 0.2)


def first(work, seed):
    for title, cold, warm in first_runs(work, seed):
        kernels = cold.output.count("data saved")
        note = f"{cold.cpu:.1f} s of CPU, {kernels} kernels; the next run takes {warm.wall:.1f} s"
        yield against(f"First run: {title}", cold.wall, 20, note)


TARGETS = {part.__name__: part for part in (start, install, first, docks, button, cancel)}


def larva_rows(older):
    """The best warm times from `aha-1` to named masks. The versions take turns, three times."""
    sources = {"This version": Path(nucleonym.__file__).parents[1]}
    sources |= {"The older version": older.resolve() / "src"} if older else {}
    runs = {title: [] for title in sources}
    for title, source in [*sources.items()] * 3:
        output = run_python("-c", _NAME_LARVA, AHA, PYTHONPATH=str(source)).output
        runs[title] += [tuple(map(float, line.split())) for line in output.splitlines()]
    best = {title: [*map(min, zip(*times, strict=True))] for title, times in runs.items()}
    image = images.aha().image
    peer = timed(lambda: log_watershed(image), repeats=2)[1]
    own_wall, own_cpu = best["This version"]
    for title, (wall, cpu) in best.items():
        shares = f"{own_wall / wall:.2f} ({own_cpu / cpu:.2f} by CPU)"
        yield title, f"{wall:.3f}", f"{cpu:.3f}", shares
    yield "Watershed, which only segments", f"{peer:.3f}", "", f"{own_wall / peer:.3f}"


def main():
    parts = ["larva", *FEATURES, *TARGETS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=f"any of: {' '.join(parts)}")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6, 10**7))
    parser.add_argument("--older", type=Path, help="a checkout that `larva` is compared with")
    options = parser.parse_args()
    if options.older and not (options.older / "src" / "nucleonym").is_dir():
        parser.error(f"{options.older} has no src/nucleonym")
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {', '.join(unknown)}")
    if sys.platform == "linux" and "DISPLAY" not in os.environ:
        os.execvp("xvfb-run", ["xvfb-run", "-a", "-s", "-screen 0 1600x1000x24", *sys.orig_argv])

    print(f"{hardware()}. Seed {options.seed}.")
    if "larva" in options.parts:
        header = ["`aha-1` to named masks", "Seconds", "CPU seconds", "This version's share"]
        print_table(header, larva_rows(options.older))
    with tempfile.TemporaryDirectory() as temporary:
        os.environ["NUCLEONYM_AUTOSAVE"] = str(Path(temporary, "autosave"))
        job = Path(temporary), options.seed
        if keys := [key for key in options.parts if key in FEATURES]:
            header = ["Feature", "Input", "Python, cold / warm", "MB", "Widget, cold / warm"]
            rows = (row for key in keys for row in feature_rows(key, *job))
            print_table([*header, "Freeze", "MB", "Command", "MB"], rows)
        if keys := [key for key in options.parts if key in TARGETS]:
            rows = (row for key in keys for row in TARGETS[key](*job))
            print_table(["", "Seconds", "Target", "Met", "Notes"], rows)


if __name__ == "__main__":
    main()
