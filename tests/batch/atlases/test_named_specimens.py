import numpy as np
import pandas as pd
import pytest
import tifffile

from nucleonym import Atlas, InputError, Nuclei, annotate_points, review
from nucleonym.batch.atlases import learn_atlas, read_for_scoring, read_for_training
from nucleonym.simulation import simulate_field

CENTRES = np.array([(4, 4, 8), (9, 5, 24), (5, 10, 40), (10, 11, 56)])
NAMES = ["A", "B", "C", "D"]


def write_table(path, centres=CENTRES, **columns):
    path.parent.mkdir(exist_ok=True)
    table = pd.DataFrame(centres, columns=list("zyx")).assign(**{"name": NAMES} | columns)
    table.to_csv(path, index=False)
    return path


def write_masks(path):
    """Boxes of 3 × 5 × 9 voxels, numbered from 4 down to 1."""
    masks = np.zeros((16, 16, 64), np.uint16)
    for label, (z, y, x) in zip((4, 3, 2, 1), CENTRES, strict=True):
        masks[z - 1 : z + 2, y - 2 : y + 3, x - 4 : x + 5] = label
    tifffile.imwrite(path, masks)
    return path


def titles(specimens):
    return [specimen.title for specimen in specimens]


@pytest.mark.parametrize(
    "table",
    [{}, {"id": [4, 3, 2, 1]}, {"id": [4, 3, 2, 1], "centres": CENTRES * 0.1}],
    ids=["by centre", "by id", "by id with centres in µm"],
)
def test_masks_take_the_names_in_the_table_beside_them(tmp_path, table):
    write_table(tmp_path / "one.csv", **table)
    [specimen] = read_for_training([write_masks(tmp_path / "one_masks.tif")])
    assert specimen.nuclei.names.tolist() == NAMES[::-1]
    assert specimen.nuclei.centres == pytest.approx(CENTRES[::-1])
    assert specimen.nuclei.radii[0] == pytest.approx(np.sqrt(5 / 12) * np.array([9, 5, 3]))


@pytest.mark.parametrize("scale", [1, 0.1])
def test_names_follow_their_masks_when_one_is_deleted_and_the_rest_renumbered(tmp_path, scale):
    centres = 3 + 6 * np.argwhere(np.ones((3, 4, 5)))
    names = [f"N{row}" for row in range(60)]
    write_table(tmp_path / "one.csv", centres * scale, name=names, id=range(1, 61))
    masks = np.zeros((18, 24, 30), np.uint8)
    for label, (z, y, x) in enumerate(np.delete(centres, 56, axis=0), 1):
        masks[z - 1 : z + 2, y - 1 : y + 2, x - 1 : x + 2] = label
    tifffile.imwrite(tmp_path / "one_masks.tif", masks)
    [specimen] = read_for_training([tmp_path])
    assert specimen.nuclei.names.tolist() == names[:56] + names[57:]


def test_masks_of_something_else_or_without_a_table_are_refused(tmp_path):
    masks = write_masks(tmp_path / "one.tif")
    with pytest.raises(InputError, match=r"one\.tif: It needs a table .* one\.csv"):
        read_for_scoring([masks])
    write_table(tmp_path / "one.csv", CENTRES[:, ::-1])
    with pytest.raises(InputError, match=r"one\.tif: These are not masks"):
        read_for_training([masks])


def test_a_folder_gives_each_specimen_once_and_ignores_raw_images(tmp_path):
    for stem in ("a", "b"):
        write_table(tmp_path / f"{stem}.csv")
        write_masks(tmp_path / f"{stem}.tif")
    write_masks(tmp_path / "b.labels.tif")
    paths = [tmp_path, tmp_path / "a.csv"]
    assert titles(read_for_training(paths)) == ["a.csv", "b.labels.tif with b.csv"]
    assert titles(read_for_scoring(paths)) == ["a.csv", "b.csv"]


def test_files_of_one_name_are_told_apart_and_keep_their_own_images(tmp_path):
    tables = [write_table(tmp_path / plate / "worm.csv") for plate in "ab"]
    images = [write_masks(table.with_suffix(".tif")) for table in tables]
    specimens = read_for_scoring([*tables, *images[::-1]])
    assert [specimen.volume for specimen in specimens] == images
    assert len(set(titles(specimens))) == 2


def test_the_truth_of_an_image_is_never_guessed_among_several_tables(tmp_path):
    truth = write_table(tmp_path / "worm_truth.csv")
    write_table(tmp_path / "worm.names.csv")
    image = write_masks(tmp_path / "worm.tif")
    with pytest.raises(InputError, match=r"worm\.names\.csv or worm_truth\.csv"):
        read_for_scoring([image])
    assert titles(read_for_scoring([image, truth])) == ["worm.tif with worm_truth.csv"]


def test_a_table_without_names_is_no_truth(tmp_path):
    with pytest.raises(InputError, match=r"blank\.csv: None of its nuclei has a name"):
        read_for_scoring([write_table(tmp_path / "blank.csv", name="")])


def test_a_folder_of_results_gives_the_corrections_without_rejected_blobs(tmp_path):
    centres = Atlas.builtin().sample(np.random.default_rng(0))
    write_table(tmp_path / "worm.csv", centres, name="")
    (tmp_path / "notes.txt").write_text("Imaged on Monday.")
    annotation = annotate_points(Nuclei.at(centres))
    review.export(review.Review(annotation), tmp_path / "worm.names.csv")
    corrections = review.Review(annotation)
    corrections.swap(1, 2)
    corrections.reject(558)
    review.save_project(corrections, tmp_path / "worm.nucleonym")
    [specimen] = read_for_training([tmp_path])
    assert len(specimen.nuclei) == 557
    assert specimen.nuclei.names[:2].tolist() == annotation.nuclei.names[1::-1].tolist()


def test_a_folder_gives_the_images_that_have_no_table_and_each_animal_in_them(tmp_path):
    field = simulate_field(worms=2, scale=0.3, eggs=0, debris=0)
    write_table(tmp_path / "a.csv")
    write_masks(tmp_path / "a.tif")
    write_masks(tmp_path / "b.tif")
    tifffile.imwrite(tmp_path / "b_masks.tif", field.labels)
    specimens = read_for_training([tmp_path])
    assert titles(specimens) == ["a.csv", "b_masks.tif, animal 1", "b_masks.tif, animal 2"]
    assert [len(specimen.nuclei) for specimen in specimens[1:]] == pytest.approx([558] * 2, abs=10)


@pytest.mark.parametrize("name", ["worm_labeled_DAPI.tif", "L1_segregant3.tif"])
def test_an_image_is_not_taken_for_masks_by_a_word_in_its_name(tmp_path, imaged_worm, name):
    tifffile.imwrite(tmp_path / name, imaged_worm.image)
    found = sum(len(specimen.nuclei) for specimen in read_for_training([tmp_path]))
    assert found == pytest.approx(70, abs=25)


def test_an_image_without_nuclei_is_left_out_with_the_cause(tmp_path):
    tifffile.imwrite(tmp_path / "blank.tif", np.zeros((16, 32, 32), "u1"))
    with pytest.raises(InputError, match=r"blank\.tif \(.+\): it has 0 nuclei"):
        learn_atlas([tmp_path])


def test_an_image_goes_with_the_results_of_all_its_animals(tmp_path):
    tables = [write_table(tmp_path / f"field.animal{number}.names.csv") for number in (1, 2)]
    image = write_masks(tmp_path / "field.tif")
    assert [specimen.volume for specimen in read_for_scoring([image, *tables])] == [image] * 2
    assert titles(read_for_training([tmp_path])) == [table.name for table in tables]
