"""The Batch dock: name many worms, and step through them to correct the worst."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from napari.viewer import Viewer
from qtpy.QtCore import QUrl
from qtpy.QtGui import QDesktopServices
from qtpy.QtWidgets import (
    QFileDialog,
    QFormLayout,
    QLabel,
    QLineEdit,
    QPushButton,
    QTabBar,
    QWidget,
)
from superqt import QCollapsible

from nucleonym import batch
from nucleonym.batch import REPORT, Worm, list_worms
from nucleonym.batch.results.outline import Outline, Subject, has_later_corrections
from nucleonym.batch.settings import RunSettings, ScreenSettings
from nucleonym.errors import InputError
from nucleonym.gui.docks.batch_findings import FindingsPage
from nucleonym.gui.docks.batch_groups import GroupChoice
from nucleonym.gui.docks.batch_sides import BatchSides
from nucleonym.gui.docks.batch_worms import WormList
from nucleonym.gui.napari_adapter import unwrapped
from nucleonym.gui.widgets.choosers import AtlasChoice
from nucleonym.gui.widgets.forms import SettingsForm
from nucleonym.gui.widgets.jobs import JobPanel
from nucleonym.gui.widgets.layouts import ScrollingDock, column, row
from nucleonym.gui.widgets.path_list import PathList
from nucleonym.progress import Listener
from nucleonym.settings import SubjectSettings

if TYPE_CHECKING:
    from nucleonym.batch import ScreenResult
    from nucleonym.gui.gallery.page import GalleryPage

_WORMS, _FINDINGS, _GALLERY = range(3)
_MOST_HEADLINES = 3  # the page of findings has all the headlines


class _Results(NamedTuple):
    """What the dock shows of a results folder."""

    folder: Path | None
    worms: list[Worm]
    outline: Outline

    @classmethod
    def of(cls, folder: Path) -> "_Results":
        return cls(folder, list_worms(folder), Outline.stored(folder))


class BatchDock(ScrollingDock):
    """The dock that runs the same batch as `nucleonym annotate`, or opens the results of one."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__()
        viewer = unwrapped(napari_viewer)
        self.inputs = PathList("worms")
        self.output = QLineEdit()
        self.output.setPlaceholderText("A new folder, or earlier results")
        self.browse_button = QPushButton("Choose…")
        self.atlas = AtlasChoice(viewer)
        self.settings, self.where = SettingsForm(ScreenSettings), SettingsForm(RunSettings)
        self.groups = GroupChoice()
        self.run_button = QPushButton("Name all")
        self.run_button.setToolTip("Finished worms are skipped, and corrections are kept.")
        self.update_button = QPushButton("Update summary")
        self.update_button.setToolTip("Take corrections and groups into the tables and the report.")
        self.report_button = QPushButton("Open report")
        self.figure_button = QPushButton("Figure…")
        self.figure_button.setToolTip("Draw the summary's levels, as SVG, PDF or PNG.")
        self.sides = BatchSides()
        self.worms = WormList(viewer)
        self.tabs, self.findings = QTabBar(), FindingsPage()
        self.gallery: GalleryPage | None = None
        self._viewer, self._results = viewer, _Results(None, [], Outline())
        starters = self.run_button, self.update_button, self.sides
        self.jobs = JobPanel(*starters, self.output, self.browse_button, self.tabs)
        self._pages = self._arrange()
        self._show(self._results)
        self._turn_to(_WORMS)

        self.groups.failed.connect(self.jobs.warn)
        self.inputs.added.connect(self._suggest_output)
        self.output.editingFinished.connect(self._list_results)
        self.browse_button.clicked.connect(self._ask_for_output)
        self.run_button.clicked.connect(self.run)
        self.update_button.clicked.connect(self.update_summary)
        self.sides.settled.connect(self.settle_sides)
        self.report_button.clicked.connect(self._open_report)
        self.figure_button.clicked.connect(self._draw_figure)
        self.tabs.currentChanged.connect(self._turn_to)
        self.findings.chosen.connect(self.show_gallery)

    def show_gallery(self, subject: Subject) -> None:
        """Turn to the gallery of one cell."""
        self._gallery().show_subject(subject)
        self.tabs.setCurrentIndex(_GALLERY)

    def choose_output(self, folder: str | Path) -> None:
        """Set the folder of results, and list the worms that are in it."""
        self.output.setText(str(folder))
        self._list_results()

    def run(self) -> None:
        with self.jobs.reporting():
            paths, load_atlas = self.inputs.paths, self.atlas.loader
            if not paths:
                raise InputError("Add your worms to the list first.")
            folder, settings, where = self._folder(), self.settings.value, self.where.value
            run = partial(batch.run_screen, paths, folder, settings, groups=self.groups.value)
            self._start(lambda listener: run(load_atlas(), **dict(where), on_progress=listener))

    def update_summary(self) -> None:
        self._update(mirrored=None)

    def settle_sides(self, mirrored: bool) -> None:
        """Say whether the worms of the results folder are mirror images, and sum them up again."""
        self._update(mirrored)

    def _update(self, mirrored: bool | None) -> None:
        self.tabs.setCurrentIndex(_WORMS)  # this tab has the progress and the messages
        with self.jobs.reporting():
            update = partial(batch.update_summary, self._folder(), groups=self.groups.value)
            self._start(lambda on_progress: update(mirrored=mirrored, on_progress=on_progress))

    def _start(self, run: Callable[[Listener], "ScreenResult"]) -> None:
        def work(on_progress: Listener) -> tuple["ScreenResult", _Results]:
            done = run(on_progress)
            return done, _Results.of(done.folder)

        self.worms.save_corrections()
        self.jobs.start(work, lambda result: self._finish(*result), "Looking for worms")

    def _finish(self, result: "ScreenResult", results: "_Results") -> None:
        self._show(results)
        counts = f"{result}. " if result.outcomes else ""
        message = "\n".join([f"{counts}The summary is up to date.", *result.notes])
        if len(result.failures) == len(result.outcomes) == 1:
            self.jobs.warn(result.failures[0])
        elif result.failures:
            self.jobs.warn(f"{message}\nClick a failed worm to see why.")
        else:
            self.jobs.say(message)

    def _folder(self) -> Path:
        if not self.output.text().strip():
            raise InputError("Choose a folder for the results first.")
        return Path(self.output.text().strip()).expanduser().resolve()

    def _list_results(self) -> None:
        if self.output.text().strip() and (folder := self._folder()) != self.worms.folder:
            stored = batch.stored_group_settings(folder)
            if stored.samples or stored.group_by == "folder":
                self.groups.show_settings(stored)
            self.worms.jobs.start(lambda _: _Results.of(folder), self._open, "Listing the worms")

    def _open(self, results: "_Results") -> None:
        self._show(results)
        if not self.jobs.busy:
            told = results.outline.conclusions[:_MOST_HEADLINES]
            self.jobs.say("\n".join(" ".join([each.headline, *each.caveats]) for each in told))

    def _show(self, results: "_Results") -> None:
        self._results = folder, worms, outline = results
        self.findings.show_outline(outline)
        found = sum(f.differs for each in outline.conclusions for f in each.findings)
        self.tabs.setTabText(
            _FINDINGS, f"Findings ({found})" if outline.conclusions else "Findings"
        )
        if self.gallery is not None:
            self.gallery.show_results(*results)
        self.worms.show_worms(folder, worms)
        self.sides.show_worms(worms)
        self.groups.offer_folders_of([worm.input for worm in worms])
        self.report_button.setEnabled(folder is not None and (folder / REPORT).exists())
        self.figure_button.setEnabled(any(not worm.failure for worm in worms))

    def _turn_to(self, tab: int) -> None:
        if tab == _GALLERY:
            self._gallery().show_subject()
        elif tab == _FINDINGS and (folder := self._results.folder):
            is_unsaved = self.worms.review is not None and self.worms.review.unsaved
            self.findings.outdated.setVisible(is_unsaved or has_later_corrections(folder))
        for number, page in enumerate([*self._pages, self.gallery]):
            if page is not None:
                page.setVisible(number == tab)

    def _gallery(self) -> "GalleryPage":
        if self.gallery is None:
            from nucleonym.gui.gallery.page import GalleryPage  # slow to import

            self.gallery = GalleryPage(self._viewer)
            self._page_layout.addWidget(self.gallery)
            self.gallery.hide()
            self.gallery.show_results(*self._results)
            self.gallery.edited.connect(self.worms.show_statuses)
            self.gallery.worm_wanted.connect(self.worms.look_at)
            self.gallery.summary_wanted.connect(self.update_summary)
        return self.gallery

    def _suggest_output(self) -> None:
        if not self.output.text():
            first = self.inputs.paths[0]
            name = f"{first.name} results" if first.is_dir() else "results"
            self.choose_output(first.parent / name)

    def _ask_for_output(self) -> None:
        title = "Choose a folder for the results"
        if folder := QFileDialog.getExistingDirectory(self, title, self.output.text()):
            self.choose_output(folder)

    def _open_report(self) -> None:
        if self.worms.folder is not None:
            QDesktopServices.openUrl(QUrl.fromLocalFile(str(self.worms.folder / REPORT)))

    def _draw_figure(self) -> None:
        from nucleonym.gui.widgets.figure_dialog import show_figure_dialog

        if self.worms.folder is not None:
            with self.jobs.reporting():
                self.worms.save_corrections()
                show_figure_dialog(self, self.worms.folder)

    def _arrange(self) -> list[QWidget]:
        """Lay the dock out, and return the pages that are there from the start."""
        options = QWidget()
        form = QFormLayout(options)
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow("Atlas", self.atlas)
        for setting in (*self.settings, *self.where):
            form.addRow(setting.label, setting.native)

        def show_subject_rows() -> None:
            for name in SubjectSettings.model_fields:
                field = self.settings[name].native
                for part in filter(None, (field, form.labelForField(field))):
                    part.setVisible(self.settings["export"].value == "nwb")

        self.settings["export"].changed.connect(show_subject_rows)
        show_subject_rows()
        self.more = QCollapsible("Settings")
        self.more.addWidget(options)

        first, pages = QWidget(), QWidget()
        column(
            first,
            QLabel("Add or drop images, tables or folders."),
            self.inputs,
            row(QLabel("Results"), self.output, self.browse_button),
            self.groups,
            self.more,
            self.run_button,
            self.jobs,
            row(self.update_button, self.report_button, self.figure_button),
            self.sides,
            self.worms,
            stretching=self.worms,
        ).setSpacing(6)
        # Unlike in a QTabWidget, a tall page does not make the hidden ones scroll too.
        self._page_layout = column(pages, first, self.findings)
        for title in ("Worms", "Findings", "Gallery"):
            self.tabs.addTab(title)
        self.lay_out(self.tabs, pages, stretching=pages)
        return [first, self.findings]
