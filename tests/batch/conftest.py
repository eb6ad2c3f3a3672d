import numpy as np
import pytest
import tifffile

from nucleonym import Atlas, Nuclei, io
from nucleonym.batch import run_screen
from nucleonym.batch.screens import processes
from nucleonym.simulation import simulate_worm


@pytest.fixture(scope="session")
def sparse_worm():
    """Every eighth nucleus of a random worm: 70, which are quick to name."""
    whole = Atlas.builtin()
    rows = slice(None, None, 8)

    def sparse_worm(seed):
        centres = whole.sample(np.random.default_rng(seed))[rows]
        return Nuclei.at(centres, names=np.array(whole.names, object)[rows])

    return sparse_worm


@pytest.fixture(scope="session")
def sparse_atlas(sparse_worm):
    return Atlas.train([sparse_worm(seed) for seed in range(100, 140)])


@pytest.fixture
def write_centres(tmp_path, sparse_worm):
    """Write a table of unnamed centres under the test's folder."""

    def write_centres(name, seed=0):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        io.write_nuclei(Nuclei.at(sparse_worm(seed).centres), path)
        return path

    return write_centres


@pytest.fixture
def write_field(tmp_path, sparse_worm):
    """Write a table of animals side by side. A nucleus has the GFP level 100 × animal + its row."""

    def write_field(name, animals):
        centres = [
            sparse_worm(n).centres + np.array([0, 400 * at, 0]) for at, n in enumerate(animals)
        ]
        level = np.concatenate([100.0 * animal + np.arange(70) for animal in animals])
        kinds = {"mean": level, "background": 0 * level, "spill": 0 * level, "level": level}
        features = {f"GFP_{kind}": each for kind, each in (kinds | {"on": level * 0 + 1}).items()}
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        io.write_nuclei(Nuclei.at(np.concatenate(centres), features=features), path)
        return path

    return write_field


@pytest.fixture
def animals(out):
    """Which animal of `write_field` each worm of the summary is."""

    def animals():
        cells = io.read_csv(out / "summary/cells.csv", text=("worm", "cell"))
        found = (cells["mean"] // 100).astype(int).groupby(cells["worm"]).unique()
        return {worm: own.item() for worm, own in found.items()}

    return animals


@pytest.fixture(scope="session")
def imaged_worm(sparse_worm):
    return simulate_worm(nuclei=sparse_worm(0), scale=0.3, reporter=True)


@pytest.fixture
def write_link(tmp_path, imaged_worm):
    """Write a VANO worm with two channels, masks and no names."""

    def write_link(name):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        channels = np.stack([imaged_worm.image, imaged_worm.reporter])
        io.write_vano(path, Nuclei.at(imaged_worm.nuclei.centres), channels, imaged_worm.labels)
        return path

    return write_link


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(monkeypatch, out, sparse_atlas):
    """Run a screen in this process, which spares each test the start of a worker."""

    def one_by_one(jobs, progress, count):
        for job in jobs:
            processes.run_here(job, progress)

    monkeypatch.setattr("nucleonym.batch.screens.running.run_in_processes", one_by_one)

    def run(inputs, settings=None, output=out, atlas=sparse_atlas, **options):
        return run_screen(inputs, output, settings, atlas, **options)

    return run


@pytest.fixture
def contents():
    """The bytes of each file that a user sees in a folder, with the folder's own path taken out."""

    def contents(folder):
        files = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
        return {
            name.as_posix(): path.read_bytes().replace(str(folder).encode(), b"")
            for name, path in files.items()
            if not name.parts[0].startswith(".")
        }

    return contents


@pytest.fixture
def write_coded(tmp_path, imaged_worm):
    """Write a link to image `number`, where a nucleus has the GFP level 100 × number + its id.

    All have the same masks, so that only the image tells them apart.
    """
    labels, store = imaged_worm.labels, tmp_path / "store"
    store.mkdir()
    io.write_labels(labels, store / "masks.tif")

    def write_coded(name, number=1):
        levels = np.where(labels > 0, labels.astype("u2") + 100 * number, 0)
        metadata = {"axes": "CZYX", "Channel": {"Name": ["DAPI", "GFP"]}}
        image, path = store / f"{number}.ome.tif", tmp_path / name
        if not image.exists():
            tifffile.imwrite(image, np.stack([2 * levels, levels]).astype("u2"), metadata=metadata)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"GRAYIMG={image}\nMASKIMG={store / 'masks.tif'}\n")
        return path

    return write_coded


@pytest.fixture
def gfp(out):
    """The GFP level of each cell of a worm, as the summary has it."""

    def gfp(worm="worm"):
        return io.read_csv(out / "summary/GFP.csv").set_index("cell")[worm].dropna().to_dict()

    return gfp
