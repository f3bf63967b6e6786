"""Segmenting an image, and correcting it by clicks."""

from __future__ import annotations

import qt

from PosteriorShapeModelLib.errors import InputError

from ...i18n import tr as _
from ...nodes.views import is_placing, stop_placing
from ..dialogs import ask_open, ask_save, errors_shown, need_packages, waiting
from ..form import Choices
from ..section import Section

_ATLAS_FILES = "Atlases (*.h5)"
_METHODS = {"Learned boundary": "learned", "Mutual information": "information", "Distance to a threshold": "distance"}
_WATCH_MS = 400


class SegmentingSection(Section):
    title = _("Segment an image")
    needs_model = False

    def build(self) -> None:
        self.buttons({"Open atlas…": self._open})
        self._about = self.text()
        form = self.fold("Build an atlas")
        self._images = form.path("Folder of images", "NRRD, NIfTI or MetaImage files.")
        self._labels = form.path("Folder of labels", "Label maps or segmentations that are named after the images.")
        self._marks = form.path("Folder of point lists", "Optional: landmarks that are named after the images.")
        self._segment = form.row("Label or segment", qt.QLineEdit(), "Needed if the files hold several structures.")
        form.buttons({"Build atlas…": self._build})
        self._report = self.text("Last atlas")
        self.node_selector("Image", "segmenting.image")
        self.node_selector("Atlas landmarks", "segmenting.landmarks", "Three or more find a structure in any pose.")
        self.node_selector("Boundary points", "segmenting.points", "Anywhere on the true boundary.")
        self._place = self.buttons({"Click landmarks": self._toggle_landmarks, "Click boundary": self._toggle_points})
        self._next = self.text()
        self.choice("Side in the image", "segmenting.side", self._sides)
        self.choice("Fit by", "segmenting.method", _METHODS, "Only the learned boundary has a calibrated uncertainty.")
        self.check_box("Fit again after each click", "segmenting.follows_clicks")
        self._run, self._use = self.buttons(
            {"Segment": self._start, "Use as model": self.logic.segmenting.use_as_model}
        )
        self._result, self._notes = self.text(), self.text(warning=True)
        self._watcher = self.panel.timer(_WATCH_MS, self._watch)
        self._seen = self._tried = 0

    def _sides(self) -> Choices:
        if (self.logic.segmenting.about or {}).get("side"):
            return {"From the image": None, "Left": "left", "Right": "right"}
        return {"From the image": None, "As the atlas": "same", "Mirrored": "other"}

    def refresh(self) -> None:
        part = self.logic.segmenting
        about, summary = part.about, part.summary or {}
        self.say(self._about, _described(about) if about else "Open an atlas or build one.")
        self.say(self._report, part.report)
        self._run.enabled, self._use.enabled = bool(about and part.image), bool(summary)
        self._place[0].text = "Stop clicking" if is_placing(part.landmarks) else "Click landmarks"
        self._place[1].text = "Stop clicking" if is_placing(part.points) else "Click boundary"
        waiting_name = part.next_landmark if is_placing(part.landmarks) else None
        self.say(self._next, f"Click in a view: {waiting_name}" if waiting_name else "")
        volumes = {} if summary.get("failed") else summary.get("volumes_mm3", {})
        self.say(self._result, "; ".join(f"Label {value}: {mm3 / 1000:.4g} ml" for value, mm3 in volumes.items()))
        stale = ["The clicks have changed since this fit."] * part.out_of_date
        self.say(self._notes, "\n".join([*stale, *summary.get("notes", ())]))
        if about and not self._watcher.isActive():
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
                self._start()

    def _start(self) -> None:
        self._tried = self.logic.segmenting.clicks_stamp  # a refusal or a Cancel must not start it again
        need_packages("h5py")
        with waiting():
            self.panel.run(self.logic.segmenting.run)

    def _open(self) -> None:
        need_packages("h5py")
        path = ask_open("Open an atlas", _ATLAS_FILES)
        with waiting():
            self.logic.segmenting.open_atlas(path)

    def _build(self) -> None:
        folders = self._images.currentPath, self._labels.currentPath
        if not all(folders):
            raise InputError("choose the folders of the images and of the labels first.")
        given = {"landmarks": self._marks.currentPath, "segment": self._segment.text.strip()}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        need_packages("h5py")
        output = ask_save("Save the new atlas as", "atlas.h5", _ATLAS_FILES)
        self.panel.run(lambda: self.logic.segmenting.build_atlas(*folders, output, *options))

    def _toggle_landmarks(self) -> None:
        part = self.logic.segmenting
        stop_placing(part.landmarks) if is_placing(part.landmarks) else part.place_landmarks()

    def _toggle_points(self) -> None:
        part = self.logic.segmenting
        stop_placing(part.points) if is_placing(part.points) else part.place_points()


def _described(about: dict) -> str:
    side = f" ({about['side']})" if about["side"] else ""
    labels = ", ".join(map(str, about["labels"]))
    return f"{about['name']}{side}: {about['images']} images, {len(about['landmarks'])} landmarks, labels {labels}."
