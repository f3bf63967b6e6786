"""The top of the panel: which model is open."""

from __future__ import annotations

from textwrap import fill

from PosteriorShapeModelLib.model.shape_model import ShapeModel

from ...i18n import tr as _
from ...job import Steps
from ...logic import Logic
from ..dialogs import MODEL_FILES, ask_open, ask_save, confirm, need_packages, sentence
from ..form import Action
from ..section import Plain
from .catalogue import CatalogueRows


class ModelRows(Plain):
    def build(self) -> None:
        self._about = self.text(_("Model"))
        self.buttons(
            Action(
                _("Real bones"),
                _("Models to download: femur, pelvis and more."),
                lambda: self._catalogue.toggle(),
                "download",
            ),
            Action(
                _("Open…"),
                _("A model file, a saved result, or a model of statismo or scalismo."),
                self._open,
                "open",
            ),
            Action(
                _("Load example"), _("A model of synthetic femora, and landmarks to drag."), self._example, "example"
            ),
            Action(
                _("Save…"),
                _("Write the model, without the patient, to a file."),
                self._save,
                "save",
                lambda: self.logic.model,
            ),
        )
        self._catalogue = CatalogueRows(self, lambda: before_replacing(self.logic))
        self._problem = self.text(severity="failure")
        self._measures = False

    def refresh(self) -> None:
        model = self.logic.model
        if (measures := bool(model and model.description.measurements)) != self._measures:
            self.panel.sections["measuring"].box.collapsed = not measures
        self._measures = measures
        self.say(self._about, _named(model) if model else _("Choose a real bone, open a model, or load the example."))
        self._about.toolTip = described(model).replace("<", "‹") if model else ""
        self.say(self._problem, sentence(self.logic.problem or "") if model is None else "")

    def _open(self) -> Steps[None]:
        before_replacing(self.logic)
        path = ask_open(_("Open a shape model"), _("Shape models") + " (*.h5 *.json);;" + _("All files") + " (*)")
        need_packages("h5py")
        yield from self.logic.models.opening(path)

    def _example(self) -> Steps[None]:
        before_replacing(self.logic)
        yield from self.logic.models.loading_example()
        if not self.panel.task.shows_result:
            self.panel.choose("points")

    def _save(self) -> Steps[None]:
        need_packages("h5py")
        yield from self.logic.models.saving(ask_save(_("Save the model"), "model.h5", MODEL_FILES))


def before_replacing(logic: Logic) -> None:
    if logic.model and logic.models.amended:
        confirm(_("Your changes to this model are not saved to a file. Replace it anyway?"))


def _named(model: ShapeModel) -> str:
    about = getattr(model, "prior", model).description
    name = about.name or _("Unnamed model")
    facts = [
        {"left": _("left"), "right": _("right")}.get(about.side or ""),
        None if about.calibration else _("not calibrated"),
    ]
    return f"{name} ({listed})" if (listed := ", ".join(filter(None, facts))) else name


def described(model: ShapeModel) -> str:
    about, prior = model.description, getattr(model, "prior", model)
    counts = {"vertices": len(model.mean.vertices), "modes": prior.rank, "landmarks": len(about.landmarks)}
    facts = _("{vertices:,} vertices, {modes} modes, {landmarks} landmarks").format(**counts)
    if (scores := getattr(prior, "scores", None)) is not None:
        facts += ", " + _("{count} training shapes").format(count=len(scores))
    calibration = _("Calibration: {how}").format(how=about.calibration) if about.calibration else _("Not calibrated.")
    return "\n".join([f"{facts}.", calibration, *(fill(sentence(str(text))) for text in about.credit.values())])
