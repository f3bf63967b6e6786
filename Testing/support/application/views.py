"""The 3D view and a slice view, drawn by Slicer's own displayable managers. Needs OSMesa, EGL or a display."""

import numpy as np
import slicer
import vtk
from vtkmodules.util.numpy_support import vtk_to_numpy

_MANAGERS = {
    "ThreeD": ("Camera{}", "View{}", "Model{}", "Markups{}", "Segmentations{}3D", "ColorLegend{}"),
    "Slice": ("ModelSlice{}", "Markups{}", "Segmentations{}2D"),
}


class View:
    """Open views before a legend is made, or it stays invisible."""

    def __init__(self, application, kind, node, size):
        factory = getattr(slicer, f"vtkMRML{kind}ViewDisplayableManagerFactory").GetInstance()
        factory.SetMRMLApplicationLogic(application.logic)
        for pattern in _MANAGERS[kind]:
            if not factory.IsDisplayableManagerRegistered(name := "vtkMRML" + pattern.format("DisplayableManager")):
                factory.RegisterDisplayableManager(name)
        self.node, self.renderer, self.window = node, vtk.vtkRenderer(), vtk.vtkRenderWindow()
        self.window.SetOffScreenRendering(True)
        self.window.SetSize(*size)
        self.window.AddRenderer(self.renderer)
        self._interactor = vtk.vtkGenericRenderWindowInteractor()
        self._interactor.SetRenderWindow(self.window)
        self._managers = factory.InstantiateDisplayableManagers(self.renderer)
        self._managers.SetMRMLDisplayableNode(node)

    def image(self):
        """Rows × columns × RGB."""
        self.node.Modified()
        self.renderer.ResetCameraClippingRange()
        self.window.Render()
        grab = vtk.vtkWindowToImageFilter()
        grab.SetInput(self.window)
        grab.Update()
        columns, rows = self.window.GetSize()
        return np.array(vtk_to_numpy(grab.GetOutput().GetPointData().GetScalars())).reshape(rows, columns, 3)[::-1]


def three_d_view(application, size=(520, 560)):
    logic = slicer.vtkMRMLViewLogic()
    logic.SetMRMLScene(application.scene)
    node = logic.AddViewNode("1")
    node.SetBoxVisible(False)
    node.SetAxisLabelsVisible(False)
    view = View(application, "ThreeD", node, size)
    view.logic = logic
    return view


def slice_view(application, orientation="Axial", millimetres=120, size=(420, 420)):
    logic = slicer.vtkMRMLSliceLogic()
    logic.SetMRMLScene(application.scene)
    node = logic.AddSliceNode(orientation)
    node.SetOrientation(orientation)
    node.SetDimensions(*size, 1)
    node.SetFieldOfView(millimetres, millimetres * size[1] / size[0], 1)
    view = View(application, "Slice", node, size)
    view.logic = logic
    return view
