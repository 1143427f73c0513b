"""The second tries of this suite: which failures get one, and what it starts from."""

import re
import sys
from collections import Counter

from support import ROOT, run

TESTS = """
import itertools
import pytest
from support import run, started

takes = itertools.count()

@pytest.fixture(scope="session")
def of_session():
    return next(takes)

@pytest.fixture(scope="module", params=["only"])
def of_module():
    return next(takes)

@pytest.fixture
def both(of_session, of_module):
    return of_session, of_module

def test_before(both):
    assert both == (0, 1)

def test_unlucky(both):
    assert both == (2, 3)

def test_after(both):
    assert both == (2, 3)

def test_wrong():
    assert False

def test_status():
    run(["false"])

def test_status_in_background():
    with started(["false"]) as process:
        assert process.wait() == 0

def test_status_afterwards():
    with started(["false"]) as process:
        assert process.communicate() == ("", "") and process.returncode == 0
"""


def test_a_second_try_has_new_fixtures_and_a_wrong_status_gets_none(work):
    (work / "test_inner.py").write_text(TESTS)
    options = ["-v", "-c", ROOT / "pyproject.toml", "--rootdir", work, "-p", "conftest"]
    env = {"PYTHONPATH": str(ROOT / "tests/e2e"), "PYTEST_ADDOPTS": ""}
    output = run([sys.executable, "-m", "pytest", *options, work], status=1, env=env).stdout
    assert Counter(re.findall(r"::test_(\w+)\S* (PASSED|FAILED|RERUN)", output)) == Counter(
        [
            ("before", "PASSED"),
            ("unlucky", "RERUN"),
            ("unlucky", "PASSED"),
            ("after", "PASSED"),
            ("wrong", "RERUN"),
            ("wrong", "FAILED"),
            ("status", "FAILED"),
            ("status_in_background", "FAILED"),
            ("status_afterwards", "FAILED"),
        ]
    ), output
