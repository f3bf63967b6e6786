"""How far a fit must leave the patient's bone before bone counts as lacking."""

from dataclasses import replace

import numpy as np

import PosteriorShapeModelLib as psm
from PosteriorShapeModelLib.fragments.gaps import is_clear
from PosteriorShapeModelLib.gaussian.widening import Widened
from support.fragments import unseen_femur, with_bump
from support.small_models import femur_example

MODEL = femur_example()[0]


def test_it_takes_a_wider_gap_on_a_bone_that_is_unlike_the_model():
    alike = replace(psm.complete_surface(MODEL, unseen_femur()).posterior, widened=Widened())
    unlike = replace(alike, widened=Widened(1.6))
    shallow, deep = (np.full(len(alike.mean.vertices), mm) for mm in (4.5, 12.0))
    assert is_clear(alike, shallow).mean() > 0.5
    assert not is_clear(unlike, shallow).any()
    assert is_clear(unlike, deep).all()


def test_a_spur_of_the_other_side_is_not_missing():
    bone = unseen_femur()
    spurred = with_bump(bone, bone.closest(bone.centroid).points[0], 25, 7).transformed(psm.Rigid.mirror())
    completion = psm.complete_surface(MODEL, bone, psm.OtherSide(spurred))
    assert completion.posterior.shape.model.is_narrowed
    assert completion.difference.to_add.volume_mm3 == 0
