"""Builds small programs, records them with the real cairn, and reads the results."""

import functools
import json
import os
import subprocess
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
BUILD = Path(os.environ.get("CAIRN_BUILD", ROOT / "build"))
CAIRN = BUILD / "cairn"
ENGINES = ["bpf", "signal"]
TIME_LIMIT_S = 120
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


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


def unprivileged_cairn(work):
    """The command that runs cairn as an ordinary user, who may not be able to read the build."""
    if os.geteuid() != 0:
        return [CAIRN]
    folder = work / "bin"
    if not folder.exists():
        folder.mkdir()
        run(["cp", "-a", CAIRN, *BUILD.glob("libcairn.so*"), folder])
    return [*NOBODY, folder / "cairn"]


def record_command(work, engine):
    """The start of a command line that records. The signal engine gets no privileges."""
    require_engine(engine)
    program = unprivileged_cairn(work) if engine == "signal" else [CAIRN]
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


class Recording:
    def __init__(self, path, result=None):
        self.path = path
        self.result = result  # of `cairn record`

    def stacks(self, *options):
        return Stacks.parse(cairn("export", "--format", "collapsed", *options, self.path).stdout)

    def report(self, *options):
        return json.loads(cairn("report", "--json", *options, self.path).stdout)

    def complete_share(self):
        """Of the samples that have a user stack."""
        stacks = self.report()["stacks"]
        return stacks["complete"] / (stacks["complete"] + stacks["truncated"] + stacks["broken"])


def record(work, command, engine="signal", options=(), output="test.cairn", **run_options):
    """Records `command` in `work`. It has to exit with 0, unless `status` says otherwise."""
    path = work / output
    line = [*record_command(work, engine), *options, "-o", path, "--", *command]
    return Recording(path, run(line, cwd=work, **run_options))
