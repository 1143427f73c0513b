"""cairn doctor, under restrictions that the tests set up."""

import json

import pytest

from support import CAIRN, NOBODY, require_engine, require_namespaces, require_root, run
from support import unprivileged_cairn


def examine(*command):
    return json.loads(run([*command, "doctor", "--json"]).stdout)


def working(findings, kind):
    return [name for name, engine in findings["engines"].items() if engine[kind]["works"]]


def test_an_ordinary_user_is_told_what_bpf_needs(work):
    findings = examine(*unprivileged_cairn(work))
    assert working(findings, "launch") == ["signal", "ptrace"]
    assert findings["auto"]["launch"] == "signal"
    assert "cannot attach" in findings["engines"]["signal"]["attach"]["problem"]
    text = run([*unprivileged_cairn(work), "doctor"]).stdout
    assert findings["engines"]["bpf"]["launch"]["problem"] in text
    assert "`cairn record -- COMMAND` will use signal." in text


@pytest.mark.parametrize("given, missing", [("+bpf", "CAP_PERFMON"), ("+bpf,+perfmon", None)])
def test_the_capabilities_that_it_names_are_enough(work, given, missing):
    require_root()
    require_engine("bpf")
    program = unprivileged_cairn(work)[-1]
    findings = examine(*NOBODY, f"--inh-caps={given}", f"--ambient-caps={given}", program)
    problem = findings["engines"]["bpf"]["attach"]["problem"]
    assert problem == (missing and f"it needs root, or {missing}; run it with sudo")


@pytest.mark.parametrize("penalty", ["refuse", "kill"])
def test_a_seccomp_filter_is_named(program, penalty):
    require_engine("bpf")
    sandbox = program("sandbox.c")
    findings = examine(sandbox, "around", penalty, sandbox, "without_ptrace", penalty, CAIRN)
    for engine in ["bpf", "ptrace"]:
        assert "seccomp" in findings["engines"][engine]["launch"]["problem"]
    assert findings["auto"] == {"launch": "signal", "attach": None}
    assert "tick" in findings["engines"]["signal"]["launch"]["limits"][0]


def test_a_user_namespace_is_named():
    require_engine("bpf")
    require_namespaces(["unshare", "--map-root-user"])
    findings = examine("unshare", "--map-root-user", CAIRN)
    assert "user namespace" in findings["engines"]["bpf"]["launch"]["problem"]
