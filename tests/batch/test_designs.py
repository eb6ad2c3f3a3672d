"""Days, blanks and the report, from the inputs to the summary."""

import html
import re
from datetime import date
from importlib.metadata import version

import numpy as np
import pytest

from nucleonym import InputError, Nuclei, io
from nucleonym.batch import GroupSettings, update_summary

BY_FOLDER = GroupSettings(group_by="folder")


@pytest.fixture
def write_group(tmp_path, sparse_worm):
    """Write tables that carry their levels, which are those of the first cells, give or take 5%."""
    seeds = iter(range(100))

    def write_group(folder, count, levels, channel="GFP"):
        (tmp_path / "in" / folder).mkdir(parents=True)
        for _, seed in zip(range(count), seeds, strict=False):
            level = np.zeros(70)
            level[: len(levels)] = levels * np.random.default_rng(seed).normal(1, 0.05, len(levels))
            kinds = {"mean": level, "background": 0 * level, "spill": 0 * level, "level": level}
            features = {f"{channel}_{k}": v for k, v in (kinds | {"on": 1 * (level > 0)}).items()}
            nuclei = Nuclei.at(sparse_worm(seed).centres, features=features)
            io.write_nuclei(nuclei, tmp_path / "in" / folder / f"{seed}.csv")

    return write_group


def test_a_brighter_day_is_no_finding_where_one_group_has_more_worms_in_it(
    tmp_path, out, run, write_group
):
    for day, level, counts in (("day1", 100, (7, 1)), ("day2", 400, (1, 7))):
        for group, count in zip(("wt", "mutant"), counts, strict=True):
            write_group(f"{day}/{group}", count, [level] * 20)
    result = run(tmp_path / "in", groups=BY_FOLDER)
    assert "no cell differs clearly" in result.notes[0]
    assert "the day could explain the change: 20 cells" in result.notes[0]

    rows = [f"{day}/{group},{group}" for day in ("day1", "day2") for group in ("wt", "mutant")]
    sheet = tmp_path / "samples.csv"
    sheet.write_text("\n".join(["file,group", *rows]))
    assert "20 cells higher" in update_summary(out, groups=GroupSettings(samples=sheet)).notes[0]
    sheet.write_text("\n".join(["file,group,Batch", *(f"{row},{row[3]}" for row in rows)]))
    assert update_summary(out).notes[0] == result.notes[0]


def test_groups_of_different_days_have_no_findings(tmp_path, out, run, write_group):
    write_group("wt/2026-03-14", 4, [100] * 20)
    write_group("mutant/2026-03-21", 4, [40] * 20)
    [headline] = run(tmp_path / "in", groups=BY_FOLDER).notes
    assert "the group cannot be told from the day" in headline
    table = io.read_csv(out / "summary/comparison.csv")
    assert not table["differs"].any()
    assert (table["change"] == "day").sum() > 15


def test_a_channel_may_be_named_presence(tmp_path, run, write_group):
    write_group("wt", 4, [100] * 20, "presence")
    write_group("mutant", 4, [0] * 2 + [100] * 18, "presence")
    assert ": 2 cells switched off." in run(tmp_path / "in", groups=BY_FOLDER).notes[0]


def test_a_cell_that_is_as_bright_in_the_blank_is_off(tmp_path, out, run, write_group, sparse_worm):
    write_group("wt", 3, [30, 150, 100])
    write_group("no GFP", 3, [30, 30])

    def on():
        cells = io.read_csv(out / "summary/cells.csv").query("group == 'wt' and on == 1")
        return set(cells["cell"])

    run(tmp_path / "in", groups=BY_FOLDER)
    assert on() == set(sparse_worm(0).names[:3])
    update_summary(out, groups=GroupSettings(blank="No GFP"))
    assert on() == set(sparse_worm(0).names[1:3])
    assert not (out / "summary/comparison.csv").exists()
    update_summary(out, groups=GroupSettings(blank=""))
    assert on() == set(sparse_worm(0).names[:3])
    with pytest.raises(InputError, match="A blank needs groups"):
        update_summary(out, groups=GroupSettings(group_by="none", blank="no GFP"))


def test_the_report_says_what_was_done(tmp_path, run, write_group, sparse_atlas):
    write_group("wt", 3, [100] * 20)
    write_group("mutant", 4, [100] * 20)
    page = run(tmp_path / "in", groups=BY_FOLDER).report.read_text("utf-8")
    text = html.unescape(re.sub("<[^>]*>", "", page))
    assert date.today().isoformat() in text
    assert f"7 animals were named with nucleonym {version('nucleonym')}" in text
    assert f"the atlas {sparse_atlas.info.title} (" in text
    assert "mutant (n = 4) was compared with wt (n = 3)." in text
    assert page.index('alt="GFP in each group"') < page.index("Level of GFP")
