from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.comparing.permutation import Hypothesis, p_values
from PosteriorShapeModelLib.training.sides import training_pairs
from support.cohorts import EGG, eggs, lump_at, model_of, named, symmetric_eggs

SEX = ["F", "M"] * 10
AGE = [20.0 + 3 * k + 9 * (k % 2) for k in range(20)]


def compare(model, by, adjust=(), **options):
    return psm.compare(model, by, adjust, **{"permutations": 199, **options})


@cache
def study():
    """Men have a lump, and age bends."""
    shapes = eggs(20, np.random.default_rng(0))
    shapes += np.multiply.outer(np.array(SEX) == "M", lump_at(EGG, 100, 20)[:, None] * EGG.normals)
    shapes[:, :, 1] += np.outer(AGE, EGG.vertices[:, 2] ** 2) * 2e-5
    return model_of(shapes)


def along_normals(result):
    return np.einsum("snd,nd->sn", result.cohort.shapes, result.mean.normals)


def test_the_whole_shape_agrees_with_vegan():
    """vegan 2.6-4: R² and F from adonis2(by = "margin"), p from anova(rda(shapes ~ sex + Condition(age)))."""
    sex, age = compare(study(), "sex", "age", columns={"sex": SEX, "age": AGE}, permutations=4999).tests
    assert_allclose(
        [sex.r_squared, sex.f, age.r_squared, age.f], [0.03025191, 0.5686725, 0.06172209, 1.1602461], rtol=1e-4
    )
    assert_allclose([sex.p, age.p], [0.67372, 0.29982], atol=0.02)


def test_two_groups_are_students_test_at_each_vertex_with_scipys_permutations():
    model = model_of(study().training_shapes[:10])
    result = compare(model, "sex", columns={"sex": SEX[:10]}, permutations=4999)
    along = along_normals(result)
    assert_allclose(result.map.overall.f, stats.ttest_ind(along[1::2], along[::2]).statistic ** 2, atol=1e-6)
    assert_allclose(result.map.overall.difference, along[1::2].mean(axis=0) - along[::2].mean(axis=0), atol=1e-9)
    assert_allclose(result.shapes["M"].vertices, model.training_shapes[1::2].mean(axis=0), atol=1e-5)

    def largest(first, second):
        return np.abs(stats.ttest_ind(along[first], along[second]).statistic).max() ** 2

    exact = stats.permutation_test((np.arange(0, 10, 2), np.arange(1, 10, 2)), largest, alternative="greater")
    null = result.design.hypothesis().largest_null(result.design.rows(along), 4999, 0)
    assert p_values(result.map.overall.f.max(), null) == pytest.approx(exact.pvalue, abs=0.02)
    assert result.map.overall.p.min() >= exact.pvalue - 0.02


def test_three_groups_are_one_way_anova_and_two_can_be_chosen():
    columns = {"site": [1, 2, 3, 2] * 5}
    result = compare(study(), "site", columns=columns, groups=["1", "2", "3"])
    along, site = along_normals(result), np.array(columns["site"])
    assert_allclose(result.map.overall.f, stats.f_oneway(*(along[site == k] for k in (1, 2, 3))).statistic, atol=1e-6)
    pair = compare(study(), "site", columns=columns, groups=["3", "1"])
    assert (list(pair.shapes), pair.groups) == (["3", "1"], {"3": 5, "1": 5})
    assert_allclose(pair.shapes["1"].vertices, study().training_shapes[site == 1].mean(axis=0), atol=1e-5)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 3), st.integers(0, 3))
def test_a_hypothesis_is_least_squares(seed, tested, nuisance):
    rng = np.random.default_rng(seed)
    columns, responses = (stats.zscore(rng.standard_normal((15, count))) for count in (tested + nuisance, 4))
    hypothesis = Hypothesis(columns[:, :tested], columns[:, tested:])
    slopes, squares = np.linalg.lstsq(columns, responses)[:2]
    assert_allclose(hypothesis.slopes(hypothesis.effects(responses)), slopes[:tested], atol=1e-9)
    assert_allclose(hypothesis.residual_squares(responses), squares)


@pytest.mark.parametrize("blocks", [None, np.repeat(np.arange(12), 2)])
def test_one_in_twenty_is_positive_by_chance_beside_a_strong_confounder(blocks):
    rng, positives = np.random.default_rng(0), []
    alike = np.ones((24, 24)) if blocks is None else blocks[:, None] == blocks
    centring = np.eye(24) - alike / alike.sum(axis=1)
    for _ in range(600):
        confounder = centring @ rng.standard_normal((24, 1))
        hypothesis = Hypothesis(confounder + centring @ rng.standard_normal((24, 1)), confounder, blocks)
        responses = 5 * confounder + centring @ rng.standard_normal((24, 10))
        explained, residual = hypothesis.effects(responses)[0] ** 2, hypothesis.residual_squares(responses)
        pooled = p_values(hypothesis.f_ratio(explained.sum(), residual.sum()), hypothesis.pooled_null(responses, 99))
        largest = p_values(hypothesis.f_ratio(explained, residual).max(), hypothesis.largest_null(responses, 99, 0))
        positives.append((pooled <= 0.05, largest <= 0.05))
    assert_allclose(np.mean(positives, axis=0), 0.05, atol=0.025)


def test_a_lump_of_one_millimetre_is_found_where_it_was_put_without_a_trench():
    found = compare(study(), "sex", "age", columns={"sex": SEX, "age": AGE}).map
    heights = lump_at(EGG, 100, 20)
    assert found.significant[heights > 0.9].mean() > 0.5
    assert not found.significant[heights < 0.02].any()
    assert 0.5 < found.significant_difference.max() < 1.3


def test_adjusting_removes_what_a_confounder_explains():
    rng = np.random.default_rng(1)
    height = rng.normal(0, 1, 20) + 3 * (np.array(SEX) == "M")
    model = model_of(eggs(20, rng) * (1 + 0.05 * height)[:, None, None])
    columns = {"sex": SEX, "Height": height}
    assert compare(model, "sex", columns=columns).p < 0.01
    assert compare(model, "sex", ["height"], columns=columns).p > 0.1


def test_allometry_is_of_shape_and_not_of_size_itself():
    rng = np.random.default_rng(2)
    shapes, scales = eggs(20, rng, stretch=0), np.exp(rng.normal(0, 0.2, 20))[:, None, None]
    assert compare(model_of(shapes * scales), "size").p > 0.1
    result = compare(model_of(shapes * scales ** np.array([1.3, 1, 1])), "centroid_size")
    small, large = (np.ptp(shape.vertices, axis=0) for shape in result.shapes.values())
    assert result.p < 0.01
    assert large[0] / large[2] > 1.1 * small[0] / small[2]


@cache
def both_sides():
    """Left, then right, of twelve people. Right bones have a lump."""
    rng = np.random.default_rng(3)
    shapes = np.repeat(eggs(12, rng), 2, axis=0) + 0.3 * (eggs(24, rng) - EGG.vertices)
    shapes[1::2] += lump_at(EGG, 100, 20)[:, None] * EGG.normals
    return model_of(shapes)


@pytest.mark.parametrize("pattern", ["p{}_{}", "C{}{}FE", "{1}/{0}", "case {}/{}Femur", None])
@pytest.mark.parametrize("sides", [("L", "R"), ("left", "right")])
def test_two_sides_are_one_person_by_their_names_or_their_likeness(pattern, sides):
    names = [pattern.format(k // 2, sides[k % 2]) if pattern else f"scan{k}" for k in range(24)]
    model = named(both_sides(), names)
    result = compare(model, "sex", columns={"sex": np.repeat(SEX[:12], 2)})
    assert ("people-by-likeness" in [finding.code for finding in result.findings]) == (pattern is None)
    people = model_of(model.training_shapes.reshape(12, 2, -1, 3).mean(axis=1))
    assert result.people == 12
    assert result.tests[0].f == pytest.approx(compare(people, "sex", columns={"sex": SEX[:12]}).tests[0].f, rel=1e-3)


def test_a_column_of_people_overrules_the_likeness():
    columns = {"sex": np.repeat(SEX[:12], 2), "Subject ID": [f"s{k}" for k in range(24)]}
    assert compare(both_sides(), "sex", columns=columns).people == 24


def test_sides_that_are_numbered_apart_are_not_one_persons():
    model = named(study(), [f"{k // 2}_{'LR'[k % 2]}" for k in range(20)])
    result = compare(model, "size")
    assert result.people == 20 and "no more alike than strangers" in result.notes[0]
    assert training_pairs(model) == []


def test_asymmetry_of_pairs_is_the_paired_test():
    model = named(both_sides(), [f"{k // 2}_{'LR'[k % 2]}" for k in range(23)] + ["other_R"])
    result = compare(model, "side", "size")
    assert "11_L, other_R" in result.notes[0]
    result = compare(model, "side")
    left, right = (model.training_shapes[side:22:2] for side in (0, 1))
    along, found = along_normals(result), result.asymmetry
    rough = result.map.overall.standard_error > 0.02  # elsewhere the least variance holds
    assert_allclose(result.map.overall.f[rough], stats.ttest_rel(along[1:22:2], along[:22:2]).statistic[rough] ** 2)
    assert rough.mean() > 0.9
    assert result.map.significant_difference[100] == pytest.approx(1, abs=0.3)
    assert found.fluctuating_mm == pytest.approx(np.sqrt((right - left).var(axis=0, ddof=1).sum(axis=1).mean()))
    squares = {effect: squares for effect, (squares, _) in found.squares.items()}
    assert sum(squares.values()) == pytest.approx(22 * model.training_shapes[:22].var(axis=0).sum())
    assert result.tests[0].f == pytest.approx(10 * squares["side"] / squares["person × side"])


def test_the_affected_side_is_compared_within_people_and_survives_the_build():
    affected = ["no", "yes"] * 12
    model = psm.with_variables(both_sides(), {"affected": affected}, people=np.repeat(range(12), 2))
    result = compare(model, "affected")
    assert (result.design.within, result.asymmetry, result.people) == (True, None, 12)
    assert result.map.significant[100]


def test_a_symmetric_bone_is_compared_with_its_mirror_image():
    mean, shapes = symmetric_eggs(14, np.random.default_rng(5))
    plain = compare(model_of(shapes), "side")
    assert plain.p > 0.05
    assert not plain.map.significant.any()
    top = int(mean.vertices[:, 0].argmax())
    shapes = shapes + 2 * lump_at(mean, top, 15)[:, None] * mean.normals
    moved = compare(model_of([psm.Rigid.random(np.random.default_rng(k))(s) for k, s in enumerate(shapes)]), "side")
    opposite = np.linalg.norm(mean.vertices - mean.vertices[top] * (-1, 1, 1), axis=1).argmin()
    assert moved.map.significant_difference[top] > 0.8
    assert moved.map.significant_difference[opposite] < -0.8
    assert moved.asymmetry.fluctuating_mm == pytest.approx(plain.asymmetry.fluctuating_mm, rel=0.1)


def test_many_people_do_not_turn_a_coarse_mesh_into_asymmetry():
    result = compare(model_of(symmetric_eggs(150, np.random.default_rng(0))[1]), "side")
    assert result.p > 0.05
    assert not result.map.significant.any()


def test_a_small_group_that_varies_more_is_named():
    shapes = eggs(20, np.random.default_rng(6))
    shapes[:6] += 2 * (shapes[:6] - EGG.vertices)
    result = compare(model_of(shapes), "group", columns={"group": ["ill"] * 6 + ["well"] * 14})
    assert "small group ill" in result.notes[0]


@pytest.mark.parametrize(
    ("by", "options", "cause"),
    [
        ("weight", {}, "no variable 'weight'; the variables are: sex, male"),
        ("sex", {"adjust": "SEX"}, "given twice"),
        ("sex", {"adjust": "male"}, "cannot be told apart"),
        ("sex", {"groups": ["F", "X"]}, "no group 'X'"),
        ("sex", {"groups": ["F"]}, "two or more"),
        ("sex", {"permutations": 10}, "from 99"),
        ("sex", {"people": [1, 2]}, "2 values for 20"),
        ("site", {}, "the same for everyone"),
        ("rare", {}, "'b' of 'rare' has only 1"),
        ("few", {}, "5 people have a value"),
        ("age", {}, "the value 999"),
        ("side", {}, "not symmetric"),
    ],
)
def test_what_cannot_be_tested_is_refused(by, options, cause):
    columns = {"sex": SEX, "male": [0, 1] * 10, "site": ["a"] * 20, "rare": ["b"] + ["a"] * 19}
    columns |= {"few": AGE[:5] + [None] * 15, "age": [999, *AGE[1:]]}
    with pytest.raises(psm.InputError, match=cause):
        compare(study(), by, columns=columns, **options)


def test_a_model_without_training_shapes_is_refused():
    with pytest.raises(psm.InputError, match="nothing to compare"):
        compare(replace(study(), scores=None), "size")
