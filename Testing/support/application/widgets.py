"""The CTK and Slicer widgets that the panel uses, with the behaviour that their sources show.

Each offers only members that the real class has in Slicer 5.10; test_stand_in.py checks that against the list.
"""

from PySide6 import QtCore, QtWidgets


def _stored(name, default, after=None):
    def write(self, value):
        if not isinstance(value, (int, float) if isinstance(default, float) else type(default)):
            raise TypeError(f"{type(self).__name__}.{name} is a {type(default).__name__}, and {value!r} is not")
        vars(self)[f"_{name}"] = value
        if after:
            getattr(self, after)()

    return property(lambda self: vars(self).get(f"_{name}", default), write)


class _Signalling:
    SIGNALS = ()

    @property
    def _handlers(self):
        return vars(self).setdefault("_connected", [])

    def _emit(self, signature, *arguments):
        for own, handler in [] if self.signalsBlocked() else list(self._handlers):
            if own == signature:
                handler(*arguments)

    def _hold(self, *children):
        layout = QtWidgets.QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        for child in children:
            layout.addWidget(child)


class qMRMLWidget(QtWidgets.QWidget):
    pass


class ctkCollapsibleButton(_Signalling, QtWidgets.QAbstractButton):
    SIGNALS = ("contentsCollapsed(bool)",)
    _HEAD = 26

    def __init__(self):
        super().__init__()
        self._collapsed = False
        self.setContentsMargins(0, self._HEAD, 0, 0)

    def _set_collapsed(self, collapsed):
        if collapsed != self._collapsed:
            self._collapsed = collapsed
            _fold(self, collapsed, self._HEAD)
            self._emit("contentsCollapsed(bool)", collapsed)

    collapsed, collapsedHeight = property(lambda self: self._collapsed, _set_collapsed), _stored("collapsedHeight", 10)

    def paintEvent(self, event):
        option, painter = QtWidgets.QStyleOptionButton(), QtWidgets.QStylePainter(self)
        option.initFrom(self)
        option.rect = QtCore.QRect(0, 0, self.width(), self._HEAD)
        painter.drawControl(QtWidgets.QStyle.CE_PushButtonBevel, option)
        painter.drawText(8, 18, f"{'▸' if self._collapsed else '▾'} {self.text()}")


class ctkCollapsibleGroupBox(QtWidgets.QGroupBox):
    def __init__(self):
        super().__init__()
        self.setCheckable(True)
        self.toggled.connect(lambda checked: _fold(self, not checked, 20))

    def showEvent(self, event):
        _fold(self, self.collapsed, 20)

    collapsed = property(lambda self: not self.isChecked(), lambda self, collapsed: self.setChecked(not collapsed))
    collapsedHeight = _stored("collapsedHeight", 14)


def _fold(box, collapsed, height):
    """Cuts the children off, so that whether each is hidden stays the panel's own business."""
    box.setMaximumHeight(height if collapsed else 16777215)
    box.setMinimumHeight(height if collapsed else 0)
    if box.layout():
        box.layout().setEnabled(not collapsed)
        for child in box.findChildren(QtWidgets.QWidget, options=QtCore.Qt.FindDirectChildrenOnly) * collapsed:
            child.move(0, height)
        box.layout().invalidate()


class ctkSliderWidget(_Signalling, QtWidgets.QWidget):
    SIGNALS = ("valueChanged(double)",)

    def __init__(self):
        super().__init__()
        self._slider, self._box = QtWidgets.QSlider(QtCore.Qt.Horizontal), QtWidgets.QDoubleSpinBox()
        self._hold(self._slider, self._box)
        self._configure()
        self._box.valueChanged.connect(self._changed)

    def _configure(self):
        self._box.setDecimals(self.decimals)
        self._box.setSuffix(self.suffix)
        self._box.setRange(self.minimum, max(self.minimum, self.maximum))
        self._slider.setRange(round(100 * self.minimum), round(100 * self.maximum))

    def _changed(self, value):
        self._slider.setValue(round(100 * value))
        self._emit("valueChanged(double)", value)

    decimals, suffix = _stored("decimals", 2, "_configure"), _stored("suffix", "", "_configure")
    minimum, maximum = _stored("minimum", 0.0, "_configure"), _stored("maximum", 99.0, "_configure")
    singleStep, pageStep = _stored("singleStep", 1.0), _stored("pageStep", 10.0)
    value = property(lambda self: self._box.value(), lambda self, value: self._box.setValue(value))

    def setValue(self, value):
        self._box.setValue(value)


class ctkPathLineEdit(_Signalling, QtWidgets.QWidget):
    SIGNALS = ("currentPathChanged(QString)",)
    Dirs, Files, AdjustToMinimumContentsLength = 1, 2, 2

    def __init__(self):
        super().__init__()
        self._edit = QtWidgets.QLineEdit()
        self._hold(self._edit, QtWidgets.QToolButton(text="…"))
        self._edit.textChanged.connect(lambda text: self._emit("currentPathChanged(QString)", text))

    filters, sizeAdjustPolicy = _stored("filters", 0), _stored("sizeAdjustPolicy", 0)
    nameFilters, showHistoryButton = _stored("nameFilters", []), _stored("showHistoryButton", True)
    currentPath = property(lambda self: self._edit.text(), lambda self, path: self._edit.setText(path))


class qMRMLNodeComboBox(_Signalling, QtWidgets.QWidget):
    """As the real one, it takes the first node unless None is offered, and a neighbour when its node is removed."""

    SIGNALS = ("currentNodeChanged(vtkMRMLNode*)",)

    nodeTypes, noneEnabled = _stored("nodeTypes", [], "_populate"), _stored("noneEnabled", False, "_populate")
    addEnabled, removeEnabled = _stored("addEnabled", True), _stored("removeEnabled", True)
    renameEnabled = _stored("renameEnabled", False)

    def __init__(self):
        super().__init__()
        self._scene, self._nodes, self._current, self._box = None, [], None, QtWidgets.QComboBox()
        self._box.setSizeAdjustPolicy(QtWidgets.QComboBox.AdjustToMinimumContentsLengthWithIcon)
        self._hold(self._box)
        self.setEnabled(False)

    def setMRMLScene(self, scene):
        def added(caller, event):
            self._populate()

        def leaving(caller, event, node):
            self._populate(without=node)

        leaving.CallDataType = 13  # VTK_OBJECT
        self._scene = scene
        tags = [
            scene.AddObserver(scene.NodeAddedEvent, added),
            scene.AddObserver(scene.NodeAboutToBeRemovedEvent, leaving),
        ]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self.setEnabled(True)
        self._populate()

    def _populate(self, without=None):
        position = self._nodes.index(self._current) if self._current in self._nodes else 0
        present = map(self._scene.GetNthNode, range(self._scene.GetNumberOfNodes())) if self._scene else ()
        listed = [n for n in present if n is not without and any(map(n.IsA, self.nodeTypes))]
        self._nodes = [None] * self.noneEnabled + [node for node in listed if not node.GetHideFromEditors()]
        kept = self._current in self._nodes or not self._nodes
        self.setCurrentNode(self._current if kept else self._nodes[min(position, len(self._nodes) - 1)])

    def currentNode(self):
        return self._current

    def setCurrentNode(self, node):
        before, self._current = self._current, node if node in self._nodes else None
        self._box.hidePopup()  # the real one closes its list or moves the highlight, even for the same node
        self._box.clear()
        self._box.addItem(self._current.GetName() if self._current else "None")
        if self._current is not before:
            self._emit("currentNodeChanged(vtkMRMLNode*)", self._current)


class qMRMLCheckableNodeComboBox(qMRMLNodeComboBox):
    def __init__(self):
        super().__init__()
        self._checked = []

    def check(self, node):
        self._checked.append(node)

    def checkedNodes(self):
        return [node for node in self._nodes if node in self._checked]


class qSlicerMarkupsPlaceWidget(QtWidgets.QWidget):
    """Its buttons act on the scene's selection and interaction nodes, as the real ones do."""

    ForcePlaceMultipleMarkups = 3
    placeMultipleMarkups, buttonsVisible = _stored("placeMultipleMarkups", 0), _stored("buttonsVisible", True)

    def __init__(self):
        super().__init__()
        self._node, self._place, self._delete = None, QtWidgets.QToolButton(), QtWidgets.QToolButton()
        _Signalling._hold(self, self._place, self._delete)
        self._place.clicked.connect(self._toggle)
        self._delete.clicked.connect(
            lambda: self._node.RemoveNthControlPoint(self._node.GetNumberOfControlPoints() - 1)
        )

    def setMRMLScene(self, scene):
        self._scene = scene

    def setCurrentNode(self, node):
        self._node = node

    def placeButton(self):
        return self._place

    def deleteButton(self):
        return self._delete

    def _toggle(self):
        selection, mouse = (
            self._scene.GetFirstNodeByClass(f"vtkMRML{kind}Node") for kind in ("Selection", "Interaction")
        )
        if mouse.GetCurrentInteractionMode() == mouse.Place and selection.GetActivePlaceNodeID() == self._node.GetID():
            mouse.SwitchToViewTransformMode()
            return
        selection.SetReferenceActivePlaceNodeClassName(self._node.GetClassName())
        selection.SetReferenceActivePlaceNodeID(self._node.GetID())
        mouse.SetPlaceModePersistence(self.placeMultipleMarkups == self.ForcePlaceMultipleMarkups)
        mouse.SetCurrentInteractionMode(mouse.Place)


CTK_WIDGETS = (ctkCollapsibleButton, ctkCollapsibleGroupBox, ctkSliderWidget, ctkPathLineEdit)
SLICER_WIDGETS = (qMRMLWidget, qMRMLNodeComboBox, qMRMLCheckableNodeComboBox, qSlicerMarkupsPlaceWidget)
