"""A radiograph's description in JSON, and its image as PNG, TIFF, JPEG or DICOM."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..errors import InputError, blaming
from ..evidence.radiograph import Radiograph, view_named
from ..geometry.arrays import Floats
from ..geometry.picture import MOST_PIXELS
from .dicom import is_dicom_file, without_warnings
from .images import name_for_itk
from .names import FilePath, suffix_of
from .reading import checked_size, parse_json, read_text

PICTURE_SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg")
_MOST_BYTES = 20e6
_OF_THE_GEOMETRY = ("projection", "pixel_mm", "source_distance_mm", "view", "flipped", "centre", "magnification")
_PLAIN_KEYS = (*_OF_THE_GEOMETRY, "landmarks", "snap")
_KEYS = (*_PLAIN_KEYS, "outline", "image", "ball", "known_length", "sd_mm", "frame")
_MODALITY, _SOURCE_DISTANCE, _VIEW = "0008|0060", "0018|1110", "0018|5101"
_ON_THE_DETECTOR, _IN_THE_PATIENT, _CALIBRATION = "0018|1164", "0028|0030", "0028|0a02"
_SLICES = ("CT", "MR", "PT", "US")


@dataclass(frozen=True, eq=False)
class RadiographImage:
    """pixels: [v, u]. geometry: what a DICOM header states, as arguments of `Radiograph`."""

    pixels: Floats
    geometry: dict[str, Any]


def read_radiograph(path: FilePath) -> Radiograph:
    """From its JSON file. What that states takes the place of the image's header."""
    with blaming(source := os.fspath(path)):
        stated = _stated_in(path)
        image = read_image(Path(path).parent / stated["image"]) if "image" in stated else None
        geometry = dict(image.geometry) if image else {}
        if stated.keys() & {"projection", "pixel_mm", "ball", "known_length"}:
            geometry.pop("magnification", None)
        if not isinstance(stated.get("frame", ""), str):
            raise InputError("the frame must be a name.")
        return Radiograph(
            stated.get("outline", ()),
            **geometry | {key: stated[key] for key in _PLAIN_KEYS if key in stated},
            known_length=_known_length(stated),
            sd=stated.get("sd_mm"),
            image=image.pixels if image else None,
            source=source,
            frame=stated.get("frame"),
        )


def image_path_in(path: FilePath) -> str | None:
    """The image that a radiograph's file names; None also if the file cannot be read."""
    with suppress(InputError, KeyError):
        return os.fspath(Path(path).parent / _stated_in(path)["image"])
    return None


def _stated_in(path: FilePath) -> dict[str, Any]:
    """A null is as good as no key."""
    if suffix_of(path) in PICTURE_SUFFIXES or is_dicom_file(path):
        raise InputError(
            'this is an image; give a JSON file that names it as its "image", with three landmarks or more.'
        )
    if not isinstance(stated := parse_json(read_text(path, _MOST_BYTES)), dict):
        raise InputError("a radiograph's file must hold one JSON object, with keys such as projection and outline.")
    if "markups" in stated:
        raise InputError("these are points in space; a radiograph's file has an outline or landmarks, in pixels.")
    for key in stated.keys() - _KEYS:
        if meant := get_close_matches(key.strip().casefold(), _KEYS, 1, 0.75):
            raise InputError(f"the key '{key}' is not known; write '{meant[0]}'.")
    stated = {key: value for key, value in stated.items() if value is not None and (key, value) != ("image", "")}
    if "image" in stated:
        if not isinstance(stated["image"], str) or "\0" in stated["image"]:
            raise InputError("the image must be a file's path.")
        stated["image"] = stated["image"].replace("\\", "/")  # written on Windows
    return stated


def _known_length(stated: Mapping[str, Any]) -> Any:
    if "ball" in stated and "known_length" in stated:
        raise InputError("give a ball or a known length, not both.")
    if "known_length" in stated:
        return _members(stated, "known_length", "from", "to", "mm")
    if "ball" not in stated:
        return None
    centre, diameter, millimetres = _members(stated, "ball", "centre", "diameter_px", "diameter_mm")
    try:
        u, v = centre
        return (u - diameter / 2, v), (u + diameter / 2, v), millimetres
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError("the ball's centre must be [u, v], and its diameter_px a number.") from error


def _members(stated: Mapping[str, Any], key: str, *names: str) -> tuple[Any, ...]:
    if not isinstance(stated[key], dict) or not stated[key].keys() >= set(names):
        raise InputError(f"'{key}' must be an object with the keys {', '.join(names)}.")
    return tuple(stated[key][name] for name in names)


def read_image(path: FilePath) -> RadiographImage:
    import SimpleITK as sitk

    with blaming(path):
        checked_size(path)
        if not (is_dicom := is_dicom_file(path)) and suffix_of(path) not in PICTURE_SUFFIXES:
            raise InputError("a radiograph's image must be a PNG, TIFF, JPEG or DICOM file.")
        reader = sitk.ImageFileReader()
        reader.SetImageIO("GDCMImageIO" if is_dicom else "")
        try:
            with name_for_itk(path, whole=True) as name, without_warnings():
                reader.SetFileName(name)
                reader.ReadImageInformation()
                tags = {tag: reader.GetMetaData(tag).strip(" \0") for tag in reader.GetMetaDataKeys()}
                columns, rows, *frames = reader.GetSize()
                if math.prod(frames) > 1:
                    raise InputError(f"it holds {math.prod(frames)} images; save the one radiograph by itself.")
                if rows * columns > MOST_PIXELS:
                    raise InputError(f"the image has {columns} × {rows} pixels, and the limit is {MOST_PIXELS:,}.")
                pixels = sitk.GetArrayFromImage(reader.Execute())
        except RuntimeError as error:
            if "Unknown PixelType" in str(error):
                raise InputError("this kind of pixel is not read; save the image without transparency.") from error
            raise InputError("the image is cut short or damaged, or is compressed in an unknown way.") from error
        return RadiographImage(pixels[0] if frames else pixels, geometry_in(tags) if is_dicom else {})


def geometry_in(tags: Mapping[str, str]) -> dict[str, Any]:
    """Of a DICOM header. Its estimate of the magnification is the table's and not the bone's, so it is not taken."""
    if tags.get(_MODALITY) in _SLICES:
        raise InputError(f"this is an image of the kind {tags[_MODALITY]}, and no radiograph.")
    detector, patient, distance = (
        _length(tags.get(tag, "")) for tag in (_ON_THE_DETECTOR, _IN_THE_PATIENT, _SOURCE_DISTANCE)
    )
    geometry = {"pixel_mm": detector or patient, "source_distance_mm": distance, "view": view_named(tags.get(_VIEW))}
    if patient and tags.get(_CALIBRATION) == "FIDUCIAL":  # someone has measured a ball or a ruler
        geometry["magnification"] = (detector or patient) / patient
    return {key: value for key, value in geometry.items() if value}


def _length(text: str) -> float | None:
    """None for one that is missing or zero. Of a spacing, both numbers must agree."""
    try:
        lengths = [float(part) for part in text.split("\\")]
    except ValueError:
        return None
    if max(lengths) > 1.002 * min(lengths) > 0:
        raise InputError(f"its pixels are not square ({' by '.join(map(str, lengths))} mm); resample the image.")
    return lengths[0] if 0 < lengths[0] < math.inf else None
