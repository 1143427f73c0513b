"""Builds small programs, records them with the real cairn, and reads the results."""

import contextlib
import functools
import json
import os
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("CAIRN_BUILD", ROOT / "build"))
CAIRN = BUILD / "cairn"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
TOOLS = Path(os.environ.get("CAIRN_TEST_TOOLS") or CACHE / "cairn-test-tools")
ENGINES = ["bpf", "signal"]
ALL_ENGINES = [*ENGINES, "ptrace"]
TIME_LIMIT_S = 120
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
AS_USER = NOBODY if os.geteuid() == 0 else []
IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


def environment(extra=None):
    return {**os.environ, "DEBUGINFOD_URLS": "", **(extra or {})}


def run(command, status=0, env=None, **options):
    """Runs a command and checks its exit status, unless `status` is None."""
    options = {"text": True, "errors": "surrogateescape", **options}
    if not options["text"]:
        del options["errors"]
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    result = subprocess.run(
        [str(word) for word in command],
        env=environment(env),
        capture_output=True,
        timeout=TIME_LIMIT_S,
        **options,
    )
    assert status in (None, result.returncode), f"exit {result.returncode}: {result.stderr}"
    return result


@contextlib.contextmanager
def started(command, env=None, **options):
    """Runs a command in the background, in a session of its own that does not outlive the test."""
    pipes = {name: subprocess.PIPE for name in ("stdin", "stdout", "stderr")}
    options = {**pipes, "text": True, "bufsize": 1, "start_new_session": True, **options}
    command = ["env", "--default-signal", *command]  # We may be a background job, or under nohup.
    with subprocess.Popen(command, env=environment(env), **options) as process:

        def end():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        watchdog = threading.Timer(TIME_LIMIT_S, end)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            end()


def wait_until(condition):
    deadline = time.monotonic() + TIME_LIMIT_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def cairn(*arguments, **options):
    return run([CAIRN, *arguments], **options)


def compile_program(work, source, *flags, output=None, compiler=None):
    """Builds `source`, a name in tests/programs or a path, without frame pointers."""
    source = PROGRAMS / source
    program = work / (output or source.stem)
    compiler = compiler or ("g++" if source.suffix == ".cpp" else "gcc")
    common = ["-O2", "-fomit-frame-pointer", "-pthread", "-D_GNU_SOURCE", f"-I{PROGRAMS}"]
    run([compiler, *common, source, "-o", program, *flags])
    return program


@functools.cache
def bpf_refusal():
    result = cairn("record", "--engine", "bpf", "-o", os.devnull, "--", "true", status=None)
    # Any other failure is a fault of ours, which the tests must not hide.
    is_expected = any(cause in result.stderr for cause in ("needs root", "leaves it out", "BTF"))
    return result.stderr.strip() if result.returncode and is_expected else None


def require_engine(engine):
    if engine == "bpf" and bpf_refusal():
        pytest.skip(bpf_refusal())


def require_root():
    if os.geteuid() != 0:
        pytest.skip("this needs root")


def require_namespaces(unshare=IN_PID_NAMESPACE):
    if run([*unshare, "true"], status=None).returncode:
        pytest.skip("this needs the privilege to make namespaces")


def unprivileged_cairn(work):
    """The command that runs cairn as an ordinary user, who may not be able to read the build."""
    if os.geteuid() != 0:
        return [CAIRN]
    folder = work / "bin"
    if not folder.exists():
        folder.mkdir()
        run(["cp", "-a", CAIRN, *BUILD.glob("libcairn.so*"), folder])
    return [*NOBODY, folder / "cairn"]


def record_command(work, engine, keeps_privileges=False):
    """The start of a command line that records. By default only `bpf` gets privileges."""
    require_engine(engine)
    program = unprivileged_cairn(work) if engine != "bpf" and not keeps_privileges else [CAIRN]
    return [*program, "record", "--engine", engine]


class Stacks:
    """Collapsed stacks: tuples of names, root first, each with its number of samples."""

    def __init__(self, counts):
        self.counts = Counter(counts)
        self.total = sum(self.counts.values())

    @classmethod
    def parse(cls, text):
        counts = Counter()
        for line in text.split("\n")[:-1]:
            frames, _, count = line.rpartition(" ")
            counts[tuple(frames.split(";"))] += int(count)
        return cls(counts)

    def where(self, holds):
        return Stacks({frames: n for frames, n in self.counts.items() if holds(frames)})

    def having(self, *chain):
        """Those that hold these names in this order, with any frames between them."""

        def holds(frames):
            rest = iter(frames)
            return all(name in rest for name in chain)

        return self.where(holds)

    def share(self, *chain):
        return self.having(*chain).total / self.total

    def assert_chain(self, *chain, least=20, right=0.99):
        """Nearly all samples that hold the last name hold the whole chain."""
        at_leaf = self.having(chain[-1])
        good = at_leaf.having(*chain)
        wrong = (at_leaf.counts - good.counts).most_common(3)
        assert at_leaf.total >= least, f"{at_leaf.total} samples: {self.counts.most_common(3)}"
        assert good.total >= right * at_leaf.total, f"{good.total} of {at_leaf.total}: {wrong}"

    def complete(self):
        return self.where(lambda frames: frames[0] not in ("(truncated)", "(broken)"))

    def assert_whole(self, *chain, least=20, share=0.95):
        """Most stacks with the last name are complete, and all of those hold the whole chain."""
        at_leaf = self.having(chain[-1])
        whole = at_leaf.complete()
        assert whole.total >= share * at_leaf.total, (at_leaf.counts - whole.counts).most_common(3)
        self.complete().assert_chain(*chain, least=least, right=1)


class Recording:
    def __init__(self, path, result=None):
        self.path = path
        self.result = result  # of `cairn record`

    def stacks(self, *options):
        return Stacks.parse(cairn("export", "--format", "collapsed", *options, self.path).stdout)

    def export(self, path, *options):
        """Returns `path`, whose extension picks the format."""
        cairn("export", self.path, "-o", path, *options)
        return path

    def report(self, *options):
        return json.loads(cairn("report", "--json", *options, self.path).stdout)

    def samples_so_far(self, *options):
        """While it is being recorded, when the file may not even be there yet."""
        result = cairn("report", "--json", *options, self.path, status=None)
        return 0 if result.returncode else json.loads(result.stdout)["samples"]

    def complete_share(self):
        """Of the samples that have a user stack."""
        stacks = self.report()["stacks"]
        return stacks["complete"] / (stacks["complete"] + stacks["truncated"] + stacks["broken"])

    def notes(self):
        return "\n".join(self.report()["notes"])

    def seconds(self, *chain):
        """The CPU time of the samples that hold these names."""
        return self.stacks().having(*chain).total * self.report()["period_ns"] / 1e9

    def assert_true_time(self, leaf=None):
        """It adds up to what a program with modes has printed, in all or for its only leaf."""
        in_leaf, in_all = map(float, self.result.stdout.split()[-2:])
        sampled, used = (self.seconds(leaf), in_leaf) if leaf else (self.seconds(), in_all)
        assert sampled == about(used), f"{sampled} s of {used} s: {self.result.stderr}"


def about(seconds):
    """Allows for chance in a few hundred samples, and for time that a hypervisor has taken."""
    return pytest.approx(seconds, rel=0.25)


def record(
    work, command, engine="signal", options=(), output="test.cairn", under=(), **run_options
):
    """Records `command` in `work`. It has to exit with 0, unless `status` says otherwise.

    `under` is a command that runs cairn.
    """
    path = work / output
    # The tools may be in a home folder that an unprivileged recorder cannot enter.
    uses_tools = any(Path(word).is_relative_to(TOOLS) for word in map(str, command))
    line = [*under, *record_command(work, engine, uses_tools), *options, "-o", path, "--", *command]
    return Recording(path, run(line, cwd=work, **run_options))
