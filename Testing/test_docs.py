"""The docs' links lead somewhere, their library examples run, and they name every public name."""

import re

import pytest

import PosteriorShapeModelLib as psm
from support.data import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def headings(page):
    """As GitHub turns them into anchors."""
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_links_to_headings():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", page.read_text(encoding="utf-8"))
        if anchor not in headings(page.parent / target if target else page)
    ]
    assert broken == []


def test_the_index_leads_to_every_page():
    index = (ROOT / "docs" / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"{page.name})" not in index] == []


@pytest.mark.parametrize(
    "name",
    [
        "README.md",
        *(
            f"docs/{job}.md"
            for job in (
                "completing",
                "completing-fragments",
                "defects",
                "planning",
                "digitising",
                "measuring",
                "comparing",
            )
        ),
    ],
)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"), re.DOTALL)
    assert examples
    for example in examples:
        exec(compile(example, name, "exec"), {})


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "library.md").read_text(encoding="utf-8")
    assert [name for name in psm.__all__ if not re.search(rf"[`.]{name}\b", reference)] == []


def test_the_docs_use_only_public_names():
    used = {name for page in PAGES for name in re.findall(r"\bpsm\.(\w+)", page.read_text(encoding="utf-8"))}
    assert used <= set(psm.__all__)


def test_every_finding_is_listed():
    sources = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "PosteriorShapeModelLib").rglob("*.py"))
    declared, page = re.findall(r'FindingKind\(\s*"([\w-]+)",\s*"(\w+)"', sources), (ROOT / "docs" / "findings.md")
    assert len(declared) > 15
    assert [
        own for own in declared if not re.search("`{}`.*\\| {} \\|".format(*own), page.read_text(encoding="utf-8"))
    ] == []
