"""The building blocks of a page."""

from PosteriorShapeModelLib.findings import Finding
from PosteriorShapeModelLib.report import html


def test_notes_stand_gravest_first_in_their_own_colour_and_stay_text():
    notes = html.notes([Finding("a", "info", "<b>mirrored"), Finding("b", "failure", "failed")])
    assert notes == '<p class="failure">failed</p><p class="info">&lt;b&gt;mirrored</p>'
