"""How each point fits."""

from __future__ import annotations

from ...i18n import tr as _
from ...nodes.views import jump_slices
from ..section import Section

_MOST_POINTS_LISTED = 20


class ResidualsSection(Section):
    title = _("How the points fit")
    purpose = _("Each point's distance from the result.")

    _had_strays = False

    def build(self) -> None:
        self._table = self.table(
            (_("Point"), _("Off (mm)"), _("Off (SD)"), ""),
            _("Millimetres from the result, and SD from where the others put the point. Click to see it."),
        )
        self.connect(self._table, "cellClicked(int,int)", self._jump)

    @property
    def is_wanted(self) -> bool:
        """It opens by itself when one of the user's points is set aside."""
        evidence = self.logic.evidence
        residuals = evidence.in_space()
        strays = bool(evidence.landmarks or evidence.points) and any(own.stray.any() for own in residuals)
        if strays and not self._had_strays:
            self.box.collapsed = False
        self._had_strays = strays
        return bool(residuals)

    def refresh(self) -> None:
        rows = self.logic.evidence.residuals(_MOST_POINTS_LISTED)
        cells = [
            (
                r.name,
                f"{r.distance_mm:.2f}",
                "" if r.surprise is None else f"{r.surprise:.1f}",
                _("set aside") * r.stray,
            )
            for r in rows
        ]
        self.fill(self._table, cells, [index for index, row in enumerate(rows) if row.stray])

    def _jump(self) -> None:
        row = self.logic.evidence.residuals(_MOST_POINTS_LISTED)[self._table.currentRow()]
        jump_slices(self.logic.scene, row.position)
