"""Opening a model, building one, and naming places on it."""

from __future__ import annotations

import qt
import slicer

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.model.shape_model import Prior, ShapeModel

from ...i18n import tr as _
from ..dialogs import MODEL_FILES, ask_folder, ask_open, ask_save, confirm, need_packages, sentence, waiting
from ..form import Form, offer
from ..section import Section

_SIDES = {"Not stated": [], "Left": ["--side", "left"], "Right": ["--side", "right"]}


class ModelSection(Section):
    title = _("Model")
    starts_open = True
    needs_model = False

    def build(self) -> None:
        *others, self._save = self.buttons({"Open…": self._open, "Load example": self._example, "Save…": self._save_as})
        self._about, self._problem = self.text(), self.text(warning=True)
        self._on_own = self.row("", qt.QPushButton("Calibrate on its training shapes"))
        self._on_scans = self.row("", qt.QPushButton("Calibrate on a folder of scans…"))
        self.connect(self._on_own, "clicked()", lambda: self._start_calibration(on_scans=False))
        self.connect(self._on_scans, "clicked()", lambda: self._start_calibration(on_scans=True))
        self._build_building(self.fold("Build a model"))
        self._build_naming(self.fold("Landmarks and regions of the model"))

    def _build_building(self, form: Form) -> None:
        self._building = form
        self._scans = form.path("Folder of scans", "Meshes or segmentations, in any pose and of either side.")
        self._marks = form.path("Folder of landmarks", "Optional: point lists that are named after the scans.")
        self._segment = form.row("Segment name", qt.QLineEdit(), "Needed if the files hold several segments.")
        self._variables = form.path("Patient variables", "Optional: a CSV table.", folder=False)
        self._nodes = slicer.qMRMLCheckableNodeComboBox()
        self._nodes.nodeTypes = ["vtkMRMLModelNode", "vtkMRMLSegmentationNode"]
        self._nodes.addEnabled = self._nodes.removeEnabled = False
        self._nodes.setMRMLScene(self.logic.scene)
        form.row("Or nodes", self._nodes, "Each model node is one shape, and so is each segment.")
        self._side = form.row("Side of most scans", qt.QComboBox(), "The others are mirrored.")
        self._side.addItems(list(_SIDES))
        form.buttons({"Build from folder…": self._build_from_folder, "Build from nodes…": self._build_from_nodes})
        self._report = self.text("Last build")

    def _build_naming(self, form: Form) -> None:
        self._naming, naming = form, self.logic.naming
        form.buttons(
            {"Click a point": lambda: naming.draw("point"), "Draw a curve": lambda: naming.draw("curve")}, "New"
        )
        self._name = form.row("Name", qt.QLineEdit())
        self._draft_buttons = form.buttons({"Store in model": self._store, "Discard": naming.discard_draft})
        form.check_box("Show the model's landmarks", "naming.visible")
        form.choice("Show region", "naming.region", lambda: {"None": None, **{name: name for name in self._regions()}})
        self._named = form.row("Stored", qt.QComboBox())
        form.buttons({"Remove from model": lambda: naming.remove(self._named.currentText)})

    def _regions(self) -> list[str]:
        return list(self.logic.model.regions) if self.logic.model else []

    def refresh(self) -> None:
        model = self.logic.model
        self.say(self._about, _described(model) if model else "Open a model, build one or load the example.")
        self.say(self._problem, sentence(self.logic.problem or "") if model is None else "")
        uncalibrated = model if isinstance(model, Prior) and not model.calibrated else None
        self.show_row(self._on_scans, uncalibrated)
        self.show_row(self._on_own, uncalibrated and uncalibrated.scores is not None)
        self.say(self._report, self.logic.building.report)
        self._save.enabled = self._naming.box.enabled = model is not None
        for button in self._draft_buttons:
            button.enabled = self.logic.naming.draft is not None
        names = [*model.description.landmarks, *model.regions] if model else []
        offer(self._named, names, min(max(self._named.currentIndex, 0), len(names) - 1))

    def _before_replacing(self) -> None:
        if self.logic.model and self.logic.models.amended:
            confirm("Your changes to this model are not saved to a file. Replace it anyway?")

    def _open(self) -> None:
        self._before_replacing()
        path = ask_open("Open a shape model", "Shape models (*.h5 *.json);;All files (*)")
        need_packages("h5py")
        with waiting():
            self.logic.models.open(path)

    def _example(self) -> None:
        self._before_replacing()
        with waiting():
            self.logic.models.load_example()

    def _save_as(self) -> None:
        need_packages("h5py")
        self.logic.models.save(ask_save("Save the model", "model.h5", MODEL_FILES))

    def _start_calibration(self, *, on_scans: bool) -> None:
        need_packages("h5py")
        scans = ask_folder("A folder of three or more scans from outside the model") if on_scans else None
        self.panel.run(lambda: self.logic.building.calibrate(scans))

    def _store(self) -> None:
        self.logic.naming.store_draft(self._name.text)
        self._name.text = ""

    def _build_from_folder(self) -> None:
        scans, marks, segment = self._scans.currentPath, self._marks.currentPath, self._segment.text.strip()
        if not scans:
            raise InputError("choose the folder of scans first.")
        output, options = self._output(), self._options() + ([f"--segment={segment}"] if segment else [])
        self.panel.run(lambda: self.logic.building.from_folder(scans, landmarks=marks, output=output, options=options))

    def _build_from_nodes(self) -> None:
        nodes = list(self._nodes.checkedNodes())
        if not nodes:
            raise InputError("tick the nodes to build from first.")
        output, options = self._output(), self._options()
        with waiting():
            self.panel.run(lambda: self.logic.building.from_nodes(nodes, output=output, options=options))

    def _options(self) -> list[str]:
        table = self._variables.currentPath
        return _SIDES[self._side.currentText] + ([f"--variables={table}"] if table else [])

    def _output(self) -> str:
        self._before_replacing()
        need_packages("h5py", "matplotlib")
        return str(ask_save("Save the new model as", "model.h5", MODEL_FILES))


def _described(model: ShapeModel) -> str:
    about, prior = model.description, getattr(model, "prior", model)
    facts = [f"{len(model.mean.vertices):,} vertices", f"{prior.rank} modes", f"{len(about.landmarks)} landmarks"]
    if (scores := getattr(prior, "scores", None)) is not None:
        facts.append(f"{len(scores)} training shapes")
    side = f" ({prior.description.side})" if prior.description.side else ""
    calibration = f"Calibration: {about.calibration}" if about.calibration else "Not calibrated."
    return f"{about.name or 'Unnamed model'}{side}: {', '.join(facts)}.\n{calibration}"
