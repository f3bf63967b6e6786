"""The Slicer module. Only `panel` needs Qt and the application; the rest runs on any MRML scene."""
