"""What the panel holds, from top to bottom."""

from .section import Section
from .sections import (
    digitising,
    evaluating,
    evidence,
    export,
    fragment,
    measuring,
    model,
    modes,
    result,
    segmenting,
    variables,
)

SECTIONS: tuple[type[Section], ...] = (
    model.ModelSection,
    evidence.EvidenceSection,
    fragment.FragmentSection,
    variables.VariablesSection,
    digitising.DigitisingSection,
    result.ResultSection,
    modes.ModesSection,
    measuring.MeasuringSection,
    segmenting.SegmentingSection,
    export.ExportSection,
    evaluating.EvaluatingSection,
)
