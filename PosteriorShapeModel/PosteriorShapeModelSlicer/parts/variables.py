"""What else is known of the patient, such as height or sex."""

from __future__ import annotations

from collections.abc import Sequence

from PosteriorShapeModelLib.evidence.patient_variables import Variables, given_variables
from PosteriorShapeModelLib.evidence.protocols import Evidence

from ..part import Part, Setting


class PatientVariables(Part):
    values = Setting({}, refits=True)

    def set(self, name: str, value: float | str | None) -> None:
        """None makes the variable unknown again. A value that cannot be right is refused."""
        variables = self.logic.need_model().need_variables()
        name = variables.find(name)[0].name
        values = Variables({**self.values, name: value}).values
        variables.observe(values)
        self.values = values

    def evidence(self) -> Sequence[Evidence]:
        return [Variables(self.values)] if self.values else []

    def model_changed(self) -> None:
        """An opened posterior's variables go into the fields, where they can be seen and changed."""
        self.values = {}
        for name, value in given_variables(getattr(self.logic.model, "evidence", ())).items():
            self.set(name, value)
