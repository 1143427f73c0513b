"""Builds programs that link libcairn, and records them alone or with an engine."""

import pytest

import firefox_profile
from support import BUILD, ENGINES, ROOT, Recording, record, run

INCLUDE = f"-I{ROOT / 'include'}"
LINKAGES = {
    "shared": (f"-L{BUILD}", "-lcairn", f"-Wl,-rpath,{BUILD}"),
    "static": (BUILD / "libcairn.a",),
    "fully_static": (BUILD / "libcairn.a", "-static"),
}
RECORDERS = ["alone", *ENGINES]

for_each_linkage = pytest.mark.parametrize("linkage", LINKAGES)
for_each_recorder = pytest.mark.parametrize("recorder", RECORDERS)


def linked(program, source, linkage="shared", *flags):
    """`program` is the fixture."""
    return program(source, "-g", INCLUDE, *LINKAGES[linkage], *flags)


def run_alone(work, command, **variables):
    """Runs a program that saves test.cairn, and must have nothing printed by the library."""
    result = run(command, cwd=work, env={name: str(value) for name, value in variables.items()})
    assert result.stderr == ""
    return Recording(work / "test.cairn", result)


def record_with(recorder, work, command, **variables):
    if recorder == "alone":
        return run_alone(work, command, CAIRN_OUTPUT="test.cairn", **variables)
    return record(work, command, recorder)


def export_for_viewer(recording):
    return recording.export(recording.path.with_suffix(".json"))


def markers_by_name(recording):
    """As the viewer gets them, each with its `stack` of names from the root, or None."""
    profile = firefox_profile.load(export_for_viewer(recording))
    markers = {}
    for marker in firefox_profile.markers_of(profile):
        cause = (marker["data"] or {}).get("cause")
        stack = cause and firefox_profile.stack_names(profile, cause["stack"])
        markers[marker["name"]] = {**marker, "stack": stack}
    return markers


def marker_counts(recording):
    return {marker["name"]: marker["count"] for marker in recording.report()["markers"]}


def from_main(frames):
    return frames[frames.index("main") :]
