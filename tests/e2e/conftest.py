"""Fixtures that all end-to-end tests share."""

import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from support import ENGINES, compile_program, record, require_engine, require_root, wait_until

HAS_FAILED = pytest.StashKey[bool]()


@contextlib.contextmanager
def scratch_folder():
    """A folder that an unprivileged recorder can use too."""
    folder = Path(tempfile.mkdtemp(prefix="cairn-test-"))
    folder.chmod(0o777)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def work():
    with scratch_folder() as folder:
        yield folder


@pytest.fixture(params=ENGINES)
def engine(request):
    require_engine(request.param)
    return request.param


@pytest.fixture(scope="session")
def program():
    """program(source, *flags) builds once for all tests, which must leave the result as it is."""
    with scratch_folder() as root:

        @functools.cache
        def build(source, *flags):
            folder = Path(tempfile.mkdtemp(dir=root))
            folder.chmod(0o755)
            return compile_program(folder, source, *flags)

        yield build


@pytest.fixture(scope="session")
def two_processes():
    """A recording of two_processes.c, for tests that only read it."""
    with scratch_folder() as folder:
        yield record(folder, [compile_program(folder, "two_processes.c", "-g")])


@pytest.fixture(scope="session")
def browser():
    """One headless Chromium for all tests, as a Selenium driver."""
    pytest.importorskip("selenium", reason="this needs python3-selenium")
    from browser import chromium, is_installed

    if not is_installed():
        pytest.skip("this needs chromium and chromium-driver")
    with chromium() as driver:
        yield driver


@pytest.fixture
def cgroup():
    """Gives a new cgroup, with `inside`, `inside/below` and `beside`."""
    require_root()
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    own = Path("/proc/self/cgroup").read_text().partition("0::/")[2].strip()
    roots = [Path(mount[1], own) for mount in mounts if mount[2] == "cgroup2"]
    if not roots or not os.access(roots[0], os.W_OK):
        pytest.skip("this needs a writable cgroup2 file system")
    top = roots[0] / f"cairn-test-{os.getpid()}"
    folders = [top, top / "inside", top / "inside/below", top / "beside"]
    for folder in folders:
        folder.mkdir()
    yield top
    wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text())
    for folder in reversed(folders):
        folder.rmdir()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    item.stash[HAS_FAILED] = (yield).get_result().failed


def pytest_runtest_teardown(item):
    """A failure ends the fixtures of every scope, so that a second try judges a new recording."""
    if item.stash[HAS_FAILED]:
        item.session._setupstate.teardown_exact(None)


def pytest_sessionfinish(session):
    """CI has everything that a test may need, so a skip there is a failure."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if reporter.stats.get("skipped") and os.environ.get("CAIRN_TEST_NO_SKIPS"):
        reporter.write_line("\nFAILED: tests were skipped, and here none may be")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
