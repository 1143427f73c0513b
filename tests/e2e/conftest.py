"""Fixtures that all end-to-end tests share."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def work():
    """A scratch folder that an unprivileged recorder can use too."""
    folder = Path(tempfile.mkdtemp(prefix="cairn-test-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """CI has everything that a test may need, so a skip there is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CAIRN_TEST_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped where nothing may be: {report.longrepr[2]}"
