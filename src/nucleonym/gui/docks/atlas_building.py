"""The Build atlas dock: from specimens to an atlas file, with a report on it."""

import html
from collections.abc import Iterable
from pathlib import Path
from typing import cast, get_args

from napari.viewer import Viewer
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QTextBrowser,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from nucleonym.atlas.info import ATLAS_SUFFIX
from nucleonym.batch import atlases
from nucleonym.batch.atlases import CHECK_HELP, AtlasDescription, Check, LearningSettings
from nucleonym.errors import InputError
from nucleonym.files import check_replaceable
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.widgets.choosers import AtlasChoice, NarrowComboBox
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.layouts import ScrollingDock, row
from nucleonym.gui.widgets.path_list import PathList
from nucleonym.progress import Listener
from nucleonym.settings import ReadingSettings

_ADVICE = (
    "Add or drop three or more specimens: images, masks, tables of centres or corrected projects. "
    "They need no names: cells that recur and have none get numbers. "
    "Traced series, such as AceTree's tables, give an atlas of every stage."
)


class BuildAtlasDock(ScrollingDock):
    """The dock that builds or adapts an atlas, writes it, and tests it on unseen specimens."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        self._viewer = unwrapped(napari_viewer)
        self._built: Path | None = None

        self.files = PathList("specimens")
        self.adapt = QCheckBox("Adapt")
        self.adapt.setToolTip("Move an atlas toward your specimens, from one up, instead.")
        self.base = AtlasChoice(self._viewer)
        self.base.setEnabled(False)
        self.lend = QCheckBox("Names from")
        self.lend.setToolTip("Name the cells that another atlas has too, as a mutant's by the L1.")
        self.lender = AtlasChoice(self._viewer, takes_opened=False)
        self.lender.setEnabled(False)
        self.learning = SettingsForm(LearningSettings)
        self.reading = SettingsForm(ReadingSettings)
        self.inpaint = QCheckBox("In-paint from the first")
        self.inpaint.setToolTip(
            "The first specimen's unnamed nuclei then no longer attract their neighbours' names."
        )
        self.check = NarrowComboBox()
        self.check.addItems(get_args(Check))
        self.check.setToolTip(CHECK_HELP)
        self.description = {name: QLineEdit() for name in AtlasDescription.model_fields}
        self.build_button = QPushButton("Build and save…")
        self.open_button = QPushButton("Open the atlas")
        self.open_button.setToolTip("Show it, and offer it in the other docks' lists of atlases.")
        self.open_button.setEnabled(False)
        self.jobs = JobPanel(self.build_button)
        self.report = QTextBrowser()
        self.report.setPlaceholderText("The report on the atlas will be here.")
        self._arrange()

        self.adapt.toggled.connect(self.base.setEnabled)
        self.adapt.toggled.connect(self.inpaint.setDisabled)
        self.lend.toggled.connect(self.lender.setEnabled)
        self.build_button.clicked.connect(self._ask_and_build)
        self.open_button.clicked.connect(self._open)

    def _arrange(self) -> None:
        advice = QLabel(_ADVICE)
        advice.setWordWrap(True)
        options = QWidget()
        form = QFormLayout(options)
        form.setContentsMargins(0, 0, 0, 0)
        for name, box in self.description.items():
            box.setToolTip(AtlasDescription.model_fields[name].description)
            form.addRow(name.capitalize(), box)
        form.addRow("Check", self.check)
        for setting in (*self.learning, *self.reading):
            form.addRow(setting.label, setting.native)
        form.addRow(self.inpaint)
        self.more = QCollapsible("Description and options")
        cast(QVBoxLayout, self.more.layout()).setContentsMargins(0, 0, 0, 0)
        self.more.addWidget(options)

        self.lay_out(
            advice,
            self.files,
            row(self.adapt, self.base, stretching=self.base),
            row(self.lend, self.lender, stretching=self.lender),
            self.more,
            row(self.build_button, self.open_button),
            self.jobs,
            self.report,
            stretching=self.report,
        )

    def _ask_and_build(self) -> None:
        with self.jobs.reporting():
            if not self.files.paths:
                raise InputError("Add your specimens to the list first.")
            start = self._built or self.files.paths[0].parent / f"untitled{ATLAS_SUFFIX}"
            chosen, _ = QFileDialog.getSaveFileName(
                self, "Save the atlas", str(start), f"Atlases (*{ATLAS_SUFFIX})"
            )
            if chosen:
                self._build(_with_suffix(Path(chosen)))

    def _build(self, output: Path) -> None:
        paths, inpaint = self.files.paths, self.inpaint.isChecked() and self.inpaint.isEnabled()
        load_base = self.base.loader if self.adapt.isChecked() else lambda: None
        load_lender = self.lender.loader if self.lend.isChecked() else lambda: None
        learning, reading = self.learning.value, self.reading.value
        typed = {name: box.text().strip() or None for name, box in self.description.items()}

        def work(on_progress: Listener) -> "atlases.BuiltAtlas | atlases.BuiltFromSeries":
            return atlases.learn_atlas(
                paths,
                output,
                AtlasDescription(**typed),
                learning=learning,
                reading=reading,
                base=load_base(),
                names_from=load_lender(),
                inpaint_from=paths[0] if inpaint else None,
                on_progress=on_progress,
            )

        self.report.clear()
        self.jobs.start(work, lambda built: self._check(output, built), "Reading the specimens")

    def _check(self, output: Path, built: "atlases.BuiltAtlas | atlases.BuiltFromSeries") -> None:
        self._built = output
        self.open_button.setEnabled(True)
        saved = atlases.ReportSection(f"Saved {output.name}", [built.summary])
        findings = atlases.describe_findings(built)
        consistency = atlases.describe_consistency(built.atlas) if built.discovery else []
        self._show([saved, *consistency[:1], *findings, *consistency[1:]])
        if built.discovery:
            return
        check = cast(Check, self.check.currentText())

        def work(on_progress: Listener) -> list["atlases.ReportSection"]:
            validation = atlases.cross_validate(built, check, on_progress=on_progress)
            return atlases.describe_validation(validation)

        def done(accuracy: list["atlases.ReportSection"]) -> None:
            self._show([saved, *accuracy[:1], *findings, *accuracy[1:]])

        self.jobs.start(work, done, "Checking the atlas")

    def _show(self, sections: Iterable["atlases.ReportSection"]) -> None:
        self.report.setHtml("".join(map(_as_html, sections)))

    def _open(self) -> None:
        with self.jobs.reporting():
            self._viewer.open(self._built, plugin="nucleonym")


def _with_suffix(path: Path) -> Path:
    """Return the path with an atlas's suffix, and refuse to replace a file by adding that.

    Not every system's dialog adds the suffix, nor then asks before overwriting.
    """
    if path.suffix.lower() == ATLAS_SUFFIX:
        return path
    path = path.with_name(path.name + ATLAS_SUFFIX)
    check_replaceable([path], advice="To replace it, choose it by its full name.")
    return path


def _as_html(section: "atlases.ReportSection") -> str:
    lines = (f"<p style='margin: 2px 0 0 8px'>{html.escape(line)}</p>" for line in section.lines)
    return f"<p style='margin: 8px 0 0 0'><b>{html.escape(section.heading)}</b></p>{''.join(lines)}"
