"""Segmenting an image, and correcting it by clicks."""

from __future__ import annotations

import qt

from PosteriorShapeModelLib.errors import InputError

from ...i18n import tr as _
from ...job import Job, Steps
from ...logic import Logic
from ...nodes.views import is_placing, stop_placing
from ..dialogs import ask_open, ask_save, errors_shown, need_packages
from ..form import Action, Choices, Form
from ..section import Task

_ATLAS_FILES = _("Atlases") + " (*.h5)"
_METHODS = {
    _("Learned boundary"): "learned",
    _("Mutual information"): "information",
    _("Distance to a threshold"): "distance",
}
_WATCH_MS = 250


class SegmentingTask(Task):
    title = _("Segment an image")
    purpose = _("Fit an atlas to a CT or MRI, and correct it by clicks.")
    icon = "segmenting"
    needs_model = False

    @property
    def shows_result(self) -> bool:
        return self.logic.segmenting.in_use

    @staticmethod
    def is_underway(logic: Logic) -> bool:
        return bool(logic.segmenting.summary)

    def build(self) -> None:
        part = self.logic.segmenting
        self._about = qt.QLabel()
        self._about.textFormat, self._about.wordWrap = qt.Qt.PlainText, True
        opener = self.button(Action(_("Open atlas…"), _("The scene then carries it."), self._open, "open"))
        self.row(_("Atlas"), self.beside(self._about, opener))
        self.node_selector(_("Image"), "segmenting.image", _("The CT or MRI to segment."))
        self.choice(_("Side in the image"), "segmenting.side", self._sides, _("State it if the image shows both."))
        self.main_button(Action(_("Segment"), self.purpose, self._start, enabled=lambda: part.about and part.image))
        self._result, self._failure, self._notes = (
            self.text(),
            self.text(severity="failure"),
            self.text(severity="warning"),
        )
        self.markups_selector(
            _("Boundary points"),
            "segmenting.points",
            _("Corrections: click where the outline should be."),
            Action(_("Place"), _("Start a new list of boundary points."), part.place_points, "points"),
        )
        self.markups_selector(
            _("Atlas landmarks"), "segmenting.landmarks", _("Three or more find a structure in any pose.")
        )
        self.buttons(
            Action(
                lambda: _("Stop clicking") if is_placing(part.landmarks) else _("Click landmarks"),
                _("Asks for the atlas's landmarks in turn."),
                lambda: stop_placing(part.landmarks) if is_placing(part.landmarks) else part.place_landmarks(),
                "points",
                lambda: part.about,
            ),
            Action(
                _("Use as model"),
                _("For its modes, measurements and export."),
                part.using_as_model,
                enabled=lambda: part.summary,
            ),
        )
        self._next = self.text(bold=True)
        more = self.fold(_("Options"), _("The method, and when it runs."))
        more.choice(
            _("Fit by"), "segmenting.method", _METHODS, _("Only the learned boundary has a calibrated uncertainty.")
        )
        more.check_box(
            _("Fit again after each click"), "segmenting.follows_clicks", _("Segments that you have edited are kept.")
        )
        self._add_building(self.fold(_("Build an atlas"), _("From four or more images with their labels.")))
        self._watcher = self.panel.timer(_WATCH_MS, self._watch)
        self._seen = self._tried = 0

    def _add_building(self, form: Form) -> None:
        self._building = form
        self._images = form.path(_("Folder of images"), _("NRRD, NIfTI or MetaImage files."))
        self._labels = form.path(
            _("Folder of labels"), _("Label maps or segmentations that are named after the images.")
        )
        self._marks = form.path(_("Folder of point lists"), _("Optional: landmarks that are named after the images."))
        self._segment = form.row(
            _("Label or segment"), qt.QLineEdit(), _("Needed if the files hold several structures.")
        )
        form.buttons(Action(_("Build atlas…"), _("It becomes the open atlas."), self._build, "building"))
        self._report = form.text(_("Last atlas"))

    def _sides(self) -> Choices:
        if (self.logic.segmenting.about or {}).get("side"):
            return {_("From the image"): None, _("Left"): "left", _("Right"): "right"}
        return {_("From the image"): None, _("As the atlas"): "same", _("Mirrored"): "other"}

    def refresh(self) -> None:
        part = self.logic.segmenting
        about, summary = part.about, part.summary or {}
        self._about.text = _described(about) if about else _("Open one, or build one.")
        self._building.say(self._report, part.report)
        name = part.next_landmark if is_placing(part.landmarks) else None
        self.say(self._next, _("Click in a view: {name}").format(name=name) if name else "")
        volumes = {} if summary.get("failed") else summary.get("volumes_mm3", {})
        told = [_("Label {value}: {ml:.4g} ml").format(value=value, ml=mm3 / 1000) for value, mm3 in volumes.items()]
        self.say(self._result, "; ".join(told))
        notes = [_("The clicks have changed since this fit.")] * part.out_of_date
        kept = _("'{name}' has your edits, so it was kept, and the fit went into a new segment.")
        notes += [kept.format(name=name) for name in part.kept]
        own = [] if part.in_use else summary.get("notes", [])
        self.say(self._failure, "\n".join(own if summary.get("failed") else []))
        self.say(self._notes, "\n".join([*notes, *([] if summary.get("failed") else own)]))
        if about and not self._watcher.active:
            self._watcher.start()

    def rest(self) -> None:
        self._watcher.stop()

    def _watch(self) -> None:
        """A fit is too slow to follow a drag, so it starts once the points have stopped moving."""
        part = self.logic.segmenting
        before, self._seen = self._seen, part.clicks_stamp
        if is_placing(part.landmarks) and not part.next_landmark:
            stop_placing(part.landmarks)
        if before != self._seen:
            self.panel.schedule_refresh()
        elif part.follows_clicks and part.out_of_date and self.panel.job is None and self._tried != self._seen:
            with errors_shown():
                self.panel.run(self._start())

    def _start(self) -> Job:
        self._tried = self.logic.segmenting.clicks_stamp  # a refusal or a Cancel must not start it again
        need_packages("h5py")
        return self.logic.segmenting.run()

    def _open(self) -> Steps[None]:
        need_packages("h5py")
        return self.logic.segmenting.opening_atlas(ask_open(_("Open an atlas"), _ATLAS_FILES))

    def _build(self) -> Job:
        images, labels = self._images.currentPath, self._labels.currentPath
        if not (images and labels):
            raise InputError(_("choose the folders of the images and of the labels first."))
        given = {"landmarks": self._marks.currentPath, "segment": self._segment.text.strip()}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        need_packages("h5py")
        output = ask_save(_("Save the new atlas as"), "atlas.h5", _ATLAS_FILES)
        return self.logic.segmenting.build_atlas(images, labels, output, *options)


def _described(about: dict) -> str:
    side = f" ({about['side']})" if about["side"] else ""
    return _("{name}, from {count} images").format(name=about["name"] + side, count=about["images"])
