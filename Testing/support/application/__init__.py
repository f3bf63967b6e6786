"""A stand-in for the Slicer application: real MRML from slicer-core and real Qt from PySide6, with PythonQt's rules."""
