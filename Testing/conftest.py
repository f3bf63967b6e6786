import os

# One thread a test process: the suite runs on all cores, and small matrices gain nothing from more.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import compileall

import numpy as np
import pytest
from hypothesis import settings

from support.data import DATA, ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=20, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """As an installation does. Where Python keeps no bytecode, each worker process would compile the source again."""
    if not hasattr(session.config, "workerinput"):
        for package in ("PosteriorShapeModelLib", "PosteriorShapeModel"):
            compileall.compile_dir(ROOT / package, quiet=2)


@pytest.fixture(autouse=True)
def own_catalogue(tmp_path_factory, monkeypatch):
    """No test sees the user's installed models, or changes them."""
    monkeypatch.setenv("PSM_HOME", str(tmp_path_factory.getbasetemp() / "psm-home"))
    monkeypatch.delenv("PSM_MIRROR", raising=False)


@pytest.fixture
def rng():
    return np.random.default_rng(20)


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests that ask for it skip where it is absent, except in our CI."""
    if not DATA.is_dir():
        missing = pytest.fail if os.environ.get("PSM_REQUIRE_DATA") else pytest.skip
        missing(f"needs the real data in {DATA}")
    return DATA
