"""Measurements and the next point, added to a job's output."""

from dataclasses import replace

from ..measuring.questions import Answers, Questions
from .outcome import Outcome


def with_answers(outcome: Outcome, answers: Answers) -> Outcome:
    """In the report they follow the job's first section."""

    def sections() -> list[str]:
        from ..report.answers import answer_sections

        own = outcome.sections()
        return [*own[:1], *answer_sections(outcome.posterior, answers), *own[1:]]

    settings = {**outcome.scene_settings, **({"measuring.heights": answers.heights} if answers.heights else {})}
    settings["measuring.known"] = answers
    return replace(outcome, summary={**outcome.summary, **answers.summary}, sections=sections, scene_settings=settings)


def scene_settings(questions: Questions) -> dict[str, object]:
    """What makes the Slicer module show the same answers."""
    settings: dict[str, object] = {"measuring.requests": questions.measurements} if questions.measurements else {}
    if questions.wants_next_point:
        settings |= {f"next_point.{name}": getattr(questions, name) for name in ("reachable", "target", "tolerance_mm")}
        settings["next_point.active"] = True
    return settings
