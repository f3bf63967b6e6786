"""Damaged model files are refused by name, with checksums and, as far as can be, without."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.files.checksums import CHECKSUMS
from PosteriorShapeModelLib.files.models import OUR_GROUP, pack_model, save_model, unpack_model
from PosteriorShapeModelLib.files.statismo import read_statismo, write_scalismo_json, write_statismo
from PosteriorShapeModelLib.jobs.outcome import Outcome
from support.phantoms import phantom_atlas

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format-1"


@pytest.fixture
def saved(tmp_path):
    psm.load_model(FORMAT_1 / "model.h5").save(tmp_path / "femur.h5")
    return tmp_path / "femur.h5"


def places_of_datasets(path):
    places = {}

    def note(name, node):
        if isinstance(node, h5py.Dataset) and node.nbytes:
            places[name] = (node.id.get_offset(), node.nbytes)

    with h5py.File(path) as file:
        file.visititems(note)
    return places


def spoilt(path, folder, start, change):
    content = np.fromfile(path, np.uint8)
    change(content[start:])
    content.tofile(folder / "spoilt.h5")
    return folder / "spoilt.h5"


def flip_lowest_bit(content):
    content[0] ^= 1


def as_format_1(path):
    with h5py.File(path, "r+") as file:
        record = json.loads(file[f"{OUR_GROUP}/record"][()].tobytes()) | {"format_version": 1}
        del file[CHECKSUMS], file[f"{OUR_GROUP}/record"]
        file[f"{OUR_GROUP}/record"] = np.frombuffer(json.dumps(record).encode(), np.uint8)


def test_the_smallest_change_to_any_array_is_refused(saved, tmp_path):
    places = places_of_datasets(saved)
    assert {"representer/points", "model/pcaBasis", f"{OUR_GROUP}/prior/vertices", CHECKSUMS} <= set(places)
    for name, (start, size) in places.items():
        path = spoilt(saved, tmp_path, start + size // 16 * 8, flip_lowest_bit)
        part = "" if name in (CHECKSUMS, f"{OUR_GROUP}/record") else name
        with pytest.raises(psm.InputError, match=f"spoilt.h5: .*damaged.*{part}"):
            psm.load_model(path)


@pytest.mark.parametrize("old", [False, True])
def test_every_zeroed_block_is_refused(saved, tmp_path, old):
    path = FORMAT_1 / "model.h5" if old else saved
    for start in range(0, path.stat().st_size, 4096):
        with pytest.raises(psm.InputError, match="spoilt.h5: "):
            psm.load_model(spoilt(path, tmp_path, start, lambda content: content[:4096].fill(0)))


@pytest.mark.parametrize("file", ["model.h5", "posterior.h5"])
def test_a_flipped_exponent_in_a_file_without_checksums_is_refused(file, tmp_path):
    def enlarge(content):
        content[0] = 0x7E

    places = places_of_datasets(FORMAT_1 / file)
    basis = "model/pcaBasis" if file == "model.h5" else f"{OUR_GROUP}/prior/basis"
    for name, last_byte in ((basis, 3), (f"{OUR_GROUP}/prior/residual/amplitudes_mm", 7)):
        with pytest.raises(psm.InputError, match="spoilt.h5: .*damaged"):
            psm.load_model(spoilt(FORMAT_1 / file, tmp_path, places[name][0] + 80 + last_byte, enlarge))


def test_an_atlas_without_checksums_opens_and_is_checked(tmp_path):
    save_model(phantom_atlas().model, path := tmp_path / "atlas.h5")
    as_format_1(path)
    assert psm.load_atlas(path).vertex_count == phantom_atlas().vertex_count
    start, size = places_of_datasets(path)[f"{OUR_GROUP}/prior/basis"]
    with pytest.raises(psm.InputError, match="damaged"):
        psm.load_atlas(spoilt(path, tmp_path, start + size * 3 // 4, lambda content: content[:4096].fill(0)))


def test_damage_cannot_make_a_file_pass_for_one_without_checksums(tmp_path):
    for lost in ([CHECKSUMS], [OUR_GROUP], [CHECKSUMS, OUR_GROUP]):
        psm.load_model(FORMAT_1 / "model.h5").save(path := tmp_path / "femur.h5")
        with h5py.File(path, "r+") as file:
            for name in lost:
                del file[name]
        with pytest.raises(psm.InputError, match="femur.h5: .*damaged: it has lost"):
            psm.load_model(path)


def test_a_file_that_was_compressed_and_given_a_note_still_opens(saved, tmp_path):
    original = psm.load_model(saved)
    with h5py.File(saved, "r+") as file:
        file.attrs["licence"] = "ours"
        file.create_dataset("model/pcaBasis", data=file["model"].pop("pcaBasis")[()], compression="gzip")
    assert np.array_equal(psm.load_model(saved).basis, original.basis)


def test_the_part_for_other_tools_is_checked_in_hdf5_and_in_json(saved, tmp_path):
    with pytest.raises(psm.InputError, match="model/mean"):
        read_statismo(spoilt(saved, tmp_path, places_of_datasets(saved)["model/mean"][0], flip_lowest_bit))
    model = psm.load_model(saved)
    write_scalismo_json(path := tmp_path / "femur.h5.json", model)
    assert psm.load_model(path).rank == model.rank
    number = repr(float(np.float32(model.variances[0])))
    path.write_text(path.read_text("utf-8").replace(number, f"1{number}"), "utf-8")
    with pytest.raises(psm.InputError, match="model/pcaVariance does not match"):
        psm.load_model(path)


def test_an_absurd_number_in_another_tools_model_is_refused(saved, tmp_path):
    with h5py.File(path := tmp_path / "theirs.h5", "w") as file:
        write_statismo(file, psm.load_model(saved))
        file["model/pcaBasis"][5, 0] = 1e37
    with pytest.raises(psm.InputError, match="theirs.h5: .*absurd"):
        read_statismo(path)


def test_a_damaged_model_of_a_scene_is_refused_or_unharmed(saved, rng):
    model = psm.load_model(saved)
    packed, refused = pack_model(model), 0
    for place in (*rng.integers(len(packed), size=30), packed.index(b"(900, 9)") + 1, *range(-60, 0, 3)):
        content = bytearray(packed)
        content[place] ^= 1
        try:
            assert pack_model(unpack_model(bytes(content))) == packed
        except psm.InputError as error:
            refused += "damaged" in str(error)
    assert refused >= 31


def test_nothing_that_is_not_finite_is_stored_or_written(saved, tmp_path):
    model, before = psm.load_model(saved), shutil.copy(saved, tmp_path / "before")
    broken = replace(model, basis=model.basis * np.float32("nan"))
    for store in (pack_model, lambda each: each.save(saved)):
        with pytest.raises(psm.InputError, match="NaN"):
            store(broken)
    assert saved.read_bytes() == before.read_bytes()
    posterior = psm.load_model(FORMAT_1 / "posterior.h5")
    for more in (
        {"summary": {"measurements": [{"value": float("nan")}]}},
        {"point_arrays": {"Distance": np.full(len(model.mean.vertices), np.inf)}},
    ):
        with pytest.raises(psm.InputError, match="not finite"):
            Outcome("", posterior, **more).writers["posterior.h5"](tmp_path / "posterior.h5")
