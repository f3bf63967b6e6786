import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from PosteriorShapeModelLib.errors import InputError
from PosteriorShapeModelLib.geometry.cleaning import clean, holes_filled, without_caps
from PosteriorShapeModelLib.geometry.connectivity import joined, topology
from PosteriorShapeModelLib.geometry.remeshing import remesh
from PosteriorShapeModelLib.geometry.simplifying import simplify
from PosteriorShapeModelLib.geometry.surface import Surface
from support.raw_scans import as_soup, distal_part, femora, torus
from support.small_models import lopsided_egg


def smallest_angles(surface):
    edges = np.roll(surface.vertices[surface.triangles], 1, axis=1) - surface.vertices[surface.triangles]
    edges /= np.linalg.norm(edges, axis=2, keepdims=True)
    return np.degrees(np.arccos(-(edges * np.roll(edges, 1, axis=1)).sum(axis=2))).min(axis=1)


@settings(max_examples=5)
@given(count=st.integers(300, 2500), scale=st.sampled_from([0.1, 1.0, 10.0]))
def test_a_remeshed_torus_has_the_count_its_handle_and_good_triangles(count, scale):
    mesh = remesh(torus(radius=30 * scale, tube=10 * scale), count)
    x, y, z = mesh.vertices.T / scale
    assert len(mesh.vertices) == count
    assert (mesh.edge_uses == 2).all() and topology(mesh) == (1, 1, 0)
    assert np.abs(np.hypot(np.hypot(x, y) - 30, z) - 10).max() < 0.16
    assert smallest_angles(mesh).min() > 20
    assert mesh.volume / scale**3 == pytest.approx(2 * np.pi**2 * 30 * 10**2, rel=0.15)


@settings(max_examples=5)
@given(count=st.integers(300, 2500), scale=st.sampled_from([0.1, 1.0, 10.0]))
def test_a_simplified_thin_ring_has_the_count_its_handle_and_its_volume(count, scale):
    ring = torus(around=120, across=16, radius=30 * scale, tube=2 * scale)
    mesh = simplify(ring, count)
    assert len(mesh.vertices) == count
    assert (mesh.edge_uses == 2).all() and topology(mesh) == (1, 1, 0)
    assert mesh.volume == pytest.approx(ring.volume, rel=0.1)


@pytest.mark.parametrize("method", [remesh, simplify])
def test_remeshing_keeps_an_open_end(method):
    part = clean(distal_part(femora()[1][0], 150, capped=False))
    mesh = method(part, 900)
    assert topology(mesh) == (1, 0, 1) and len(mesh.vertices) == 900
    assert mesh.area == pytest.approx(part.area, rel=0.03)


@settings(max_examples=5)
@given(seed=st.integers(0, 1000))
def test_a_soup_with_an_island_and_a_cavity_cleans_to_the_surface(seed):
    egg = lopsided_egg(300)
    extras = egg.with_vertices(0.1 * egg.vertices + 200), egg.with_vertices(0.6 * egg.vertices)
    cleaned = clean(as_soup(joined([egg, *extras]), np.random.default_rng(seed)))
    assert len(cleaned.vertices) == 300 and topology(cleaned) == (1, 0, 0)
    assert cleaned.volume == pytest.approx(egg.volume)


def test_a_second_large_piece_stays():
    egg = lopsided_egg(100)
    assert topology(clean(joined([egg, egg.with_vertices(0.6 * egg.vertices + 200)]))) == (2, 0, 0)


def test_a_fin_is_removed_and_its_hole_filled():
    ring = torus()
    fin = [*ring.triangles[0, :2], len(ring.vertices)]
    mended = holes_filled(clean(Surface([*ring.vertices, (50, 0, 0)], [*ring.triangles, fin])))
    assert (mended.edge_uses == 2).all() and topology(mended) == (1, 1, 0)
    assert mended.volume == pytest.approx(ring.volume, rel=1e-3)


def test_a_cap_is_opened_and_nothing_else():
    scan = femora()[1][0]
    whole, capped = clean(scan.surface), clean(distal_part(scan, 150, capped=True))
    assert without_caps(whole) is whole
    assert without_caps(capped, neighbours=whole.vertices) is capped
    opened = without_caps(capped)
    assert topology(holes_filled(opened)) == (1, 0, 1)
    assert opened.area == pytest.approx(distal_part(scan, 150, capped=False).area, rel=0.05)


def test_the_caps_of_real_knee_scans_are_found(data):
    from PosteriorShapeModelLib.files.surfaces import read_surface

    for path in sorted((data / "knee-mri" / "distal-femur").iterdir()):
        assert topology(holes_filled(without_caps(clean(read_surface(path)))))[::2] == (1, 1)


@pytest.mark.parametrize("triangles", [[], [[0, 1, 2]], [[0, 0, 1]]])
def test_a_surface_without_area_is_refused(triangles):
    with pytest.raises(InputError, match="no triangles with any area"):
        clean(Surface([[0, 0, 0], [1, 0, 0], [2, 0, 0]], triangles))
