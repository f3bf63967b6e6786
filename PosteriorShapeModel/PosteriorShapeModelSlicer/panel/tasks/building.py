"""Building a model from scans."""

from __future__ import annotations

import qt
import slicer

from PosteriorShapeModelLib.errors import InputError

from ...i18n import tr as _
from ...job import Job
from ..dialogs import MODEL_FILES, ask_save, need_packages
from ..form import Action
from ..section import Task
from ..sections.model import before_replacing

_SIDES = {_("Not stated"): None, _("Left"): "left", _("Right"): "right"}


class BuildingTask(Task):
    title = _("Build a model")
    purpose = _("From meshes or segmentations of one bone, in any pose and of either side.")
    icon = "building"
    needs_model = False

    def build(self) -> None:
        self._source = self.combo_box(_("From"), _("Where the scans are."))
        self._source.addItems([_("A folder"), _("Nodes of the scene")])
        self.connect(self._source, "activated(int)", self.panel.schedule_refresh)
        self._scans = self.path(_("Folder of scans"), _("Meshes or segmentations, one bone in each file."))
        self._nodes = slicer.qMRMLCheckableNodeComboBox()
        self._nodes.nodeTypes = ["vtkMRMLModelNode", "vtkMRMLSegmentationNode"]
        self._nodes.addEnabled = self._nodes.removeEnabled = False
        self._nodes.setMRMLScene(self.logic.scene)
        self.row(_("Nodes"), self._nodes, _("Each model node is one shape, and so is each segment."))
        self._side = self.combo_box(_("Side of most scans"), _("The others are mirrored."))
        self._side.addItems(list(_SIDES))
        self.main_button(
            Action(_("Build…"), _("Asks where to save the model, which then becomes the open one."), self._build)
        )
        self._report = self.text()
        self._more = more = self.fold(_("Options"), _("Landmarks, variables and the segment to take."))
        self._marks = more.path(_("Folder of landmarks"), _("Point lists that are named after the scans."))
        self._segment = more.row(_("Segment name"), qt.QLineEdit(), _("Needed if the files hold several segments."))
        self._variables = more.path(_("Patient variables"), _("A CSV table with a row for each scan."), folder=False)

    def refresh(self) -> None:
        from_folder = self._source.currentIndex == 0
        self.show_row(self._scans, from_folder)
        self.show_row(self._nodes, not from_folder)
        for row in (self._marks, self._segment):
            self._more.show_row(row, from_folder)
        self.say(self._report, self.logic.building.report)

    def _build(self) -> Job:
        from_folder, scans, nodes = self._source.currentIndex == 0, self._scans.currentPath, self._nodes.checkedNodes()
        if from_folder and not scans:
            raise InputError(_("choose the folder of scans first."))
        if not from_folder and not nodes:
            raise InputError(_("tick the nodes to build from first."))
        given = {"side": _SIDES[self._side.currentText], "variables": self._variables.currentPath}
        given |= {"segment": self._segment.text.strip()} if from_folder else {}
        options = [f"--{name}={value}" for name, value in given.items() if value]
        before_replacing(self.logic)
        need_packages("h5py", "matplotlib")
        output = ask_save(_("Save the new model as"), "model.h5", MODEL_FILES)
        if from_folder:
            marks = self._marks.currentPath
            return self.logic.building.from_folder(scans, landmarks=marks, output=output, options=options)
        return self.logic.building.from_nodes(list(nodes), output=output, options=options)
