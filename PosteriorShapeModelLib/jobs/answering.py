"""Measurements and the next point, added to a job's output."""

from dataclasses import replace

from ..planning.questions import Answers
from .outcome import Outcome


def with_answers(outcome: Outcome, answers: Answers) -> Outcome:
    def sections() -> list[str]:
        from ..report.answers import answer_sections

        return [*outcome.sections(), *answer_sections(outcome.posterior, answers)]

    return replace(outcome, summary={**outcome.summary, **answers.summary}, sections=sections)
