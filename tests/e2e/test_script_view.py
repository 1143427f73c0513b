"""The script view, the lines of scripts, and the stackprof format."""

import json
import os
import re
import shutil

import pytest

import firefox_profile
import recording_format
from live_format import RELEVANT, SCRIPT, Label, LiveFile, Native
from recording_format import CTX, DEPTH_LIMIT, FP
from support import Recording, cairn, record, require_root, run

SOURCE = 'def run\n\tsort("é")\n\trun\nend\n'
WEIGHTS = {"<main>": (0, 9), "run": (3, 9), "Array#sort": (4, 6), "(gc)": (2, 2)}
WEIGHTS["(truncated)"] = (1, 1)


def script_file(work, **options):
    """12 samples: 9 in a script, 1 truncated in native code, and 2 outside the script view."""
    source = work / "app.rb"
    source.write_text(SOURCE)

    def frame(name, line):
        return Label(name, SCRIPT, file=source, line=line)

    start, vm, leaf = Native(None, 0x1000, FP), Native(None, 0x2000), Native(None, 0x3000, CTX)
    main = [start, Label("hidden"), frame("<main>", 4), vm]
    sort = [*main, frame("run", 2), Label("Array#sort", RELEVANT)]
    file = LiveFile(**options)
    file.sample(1, [*sort, leaf], 4)
    file.sample(2, [*sort, Label("(gc)", RELEVANT, "GC"), leaf], 2)
    file.sample(3, [*main, frame("run", 3), frame("run", 3), leaf, frame("run", 2)], 3)
    file.sample(4, [vm, leaf], end=DEPTH_LIMIT)
    file.sample(5, [start, leaf], 2)
    return Recording(file.save(work / "script.cairn"))


@pytest.fixture
def script(work):
    return script_file(work)


def export_firefox(recording, work, *options):
    result = cairn("export", recording.path, "-o", work / "profile.json", *options)
    return firefox_profile.load(work / "profile.json"), result.stderr


def test_the_report_keeps_script_frames_and_relevant_ones(script):
    report = script.report("--script", "--tree")
    assert {row["name"]: (row["self"], row["total"]) for row in report["functions"]} == WEIGHTS
    assert {node["name"] for node in report["tree"]} == set(WEIGHTS)
    assert (report["samples"], report["outside_script"]) == (12, 2)
    assert report["trust"] == script.report()["trust"]
    assert "16.7% of the samples have no frame" in cairn("report", "--script", script.path).stdout
    assert script.stacks("--script").counts == {
        ("<main>", "run", "Array#sort"): 4,
        ("<main>", "run", "Array#sort", "(gc)"): 2,
        ("<main>", "run", "run", "run"): 3,
        ("(truncated)",): 1,
    }


def test_the_table_says_where_a_script_function_is(work):
    body = "while time.process_time() < 0.2: sum(range(999))"
    (work / "app.py").write_text(f"import time\ndef spin():\n    {body}\nspin()\n")
    recording = record(work, ["/usr/bin/python3", work / "app.py"])
    assert re.search(r" spin +app\.py:2\n", cairn("report", "--script", recording.path).stdout)


def test_the_firefox_client_keeps_the_same_frames(script, work):
    export_firefox(script, work)
    with firefox_profile.script_client(work / "profile.json") as query:
        assert firefox_profile.function_weights(query) == WEIGHTS


def test_a_script_leaf_has_the_weakest_trust_of_its_stack(script, work):
    profile, _ = export_firefox(script, work)
    shared = profile["shared"]
    leaf = shared["stackTable"]["frame"][profile["threads"][0]["samples"]["stack"][2]]
    category = profile["meta"]["categories"][shared["frameTable"]["category"][leaf]]
    trust = category["subcategories"][shared["frameTable"]["subcategory"][leaf]]
    assert (category["name"], trust) == ("Script", "frame pointer")


def test_an_empty_script_view_is_explained(work):
    path = recording_format.mixed_quality(work / "native.cairn")
    for command in (["report"], ["export", "--format", "collapsed"]):
        assert "no sample has a script frame" in cairn(*command, "--script", path).stderr


def test_lines_count_a_sample_once_and_show_their_text(script):
    lines = script.report("--lines", "run")["lines"]
    found = [(row["line"], row["self"], row["total"], row["text"]) for row in lines]
    assert found == [(2, 3, 9, '\tsort("é")'), (3, 0, 3, "\trun")]

    text = cairn("report", "--lines", "r*", script.path).stdout
    rows = [" ".join(line.split()) for line in text.splitlines()]
    assert rows[-4:] == [
        "1 def run",
        '25.0% 3 75.0% 9 2 sort("é")',
        "0.0% 0 25.0% 3 3 run",
        "4 end",
    ]
    assert (
        "no sample has a function" in cairn("report", "--lines", "x", script.path, status=1).stderr
    )
    assert "did you mean 'run'" in cairn("report", "--lines", "un", script.path, status=1).stderr


@pytest.mark.parametrize(
    "name, first_line, line",
    [
        ("app.py", "#", 4),
        ("app.js", "//", 6),
        ("app", "#!/usr/bin/env node", 6),
        ("app.rb", "#", 3),
    ],
)
def test_lines_end_where_the_language_ends_them(work, name, first_line, line):
    source = work / name
    source.write_bytes(f"{first_line}\na\rb\u2028c\u2029d\r\ne\n".encode())
    file = LiveFile()
    file.sample(1, [Label("run", SCRIPT, file=source, line=line)])
    recording = Recording(file.save(work / "lines.cairn"))
    assert [row["text"] for row in recording.report("--lines", "run")["lines"]] == ["e"]
    text = firefox_profile.sources_of(export_firefox(recording, work, "--sources")[0])[str(source)]
    assert re.split("\r\n?|\n", text).index("e") == line - 1


def test_native_functions_have_lines_too(two_processes):
    report = two_processes.report("--lines", "inlined_work")
    (function,) = [row for row in report["functions"] if row["name"] == "inlined_work"]
    assert sum(row["self"] for row in report["lines"]) == function["self"]
    hottest = max(report["lines"], key=lambda row: row["total"])
    with open(hottest["file"]) as source:
        assert hottest["text"] == source.read().splitlines()[hottest["line"] - 1]


def test_lines_are_counted_without_their_source(script, work):
    (work / "app.rb").unlink()
    assert [row["text"] for row in script.report("--lines", "run")["lines"]] == [None, None]
    assert "No source text" in cairn("report", "--lines", "run", script.path).stdout


def test_lines_of_a_recording_from_elsewhere_come_only_from_source_code(work):
    foreign = script_file(work, boot_id="another")
    assert foreign.report("--lines", "run")["lines"][1]["text"] == "\trun"
    (work / "app.rb").rename(work / "id_key")
    (work / "app.rb").symlink_to("id_key")
    assert [row["text"] for row in foreign.report("--lines", "run")["lines"]] == [None, None]
    text = cairn("report", "--lines", "run", foreign.path).stdout
    assert "sort(" not in text and "--sources" in text
    assert foreign.report("--lines", "run", "--sources")["lines"][1]["text"] == "\trun"


def embedded(recording, work, *options):
    return firefox_profile.sources_of(export_firefox(recording, work, *options)[0])[
        f"{work}/app.rb"
    ]


def test_scripts_of_an_own_recording_are_embedded(script, work):
    assert embedded(script, work) == SOURCE
    assert embedded(script, work, "--no-sources") is None


@pytest.mark.parametrize("origin", [{"boot_id": "another"}, {"start_unix_ns": 10**18}])
def test_foreign_and_outdated_recordings_embed_scripts_only_on_request(work, origin):
    recording = script_file(work, **origin)
    assert embedded(recording, work) is None
    assert "add --sources" in export_firefox(recording, work)[1]
    assert embedded(recording, work, "--sources") == SOURCE


def test_root_embeds_neither_for_another_user_nor_a_private_file(script, work):
    require_root()
    (work / "app.rb").chmod(0o600)
    assert embedded(script, work) is None
    (work / "app.rb").chmod(0o644)
    os.chown(script.path, 65534, 65534)
    assert embedded(script, work) is None


def test_only_scripts_that_are_small_text_files_are_embedded(work):
    os.mkfifo(work / "pipe")
    (work / "binary").write_bytes(b"text\0more")
    (work / "huge").write_text("line\n" * 500_000)
    (work / "of_a_label").write_text("text\n")
    paths = [work / "pipe", work / "binary", work / "huge", work, "/dev/zero", "/proc/self/status"]
    frames = [Label("f", SCRIPT, file=path) for path in paths]
    file = LiveFile()
    file.sample(1, [*frames, Label("g", RELEVANT, file=work / "of_a_label")])
    profile, _ = export_firefox(Recording(file.save(work / "odd.cairn")), work, "--sources")
    assert list(firefox_profile.sources_of(profile).values()) == [None] * 7


def stackprof(*arguments):
    if not shutil.which("stackprof"):
        pytest.skip("stackprof is missing: run scripts/install-packages test")
    return run(["stackprof", *arguments], env={"LC_ALL": "C.UTF-8"}).stdout


def test_stackprof_reads_the_script_view(script, work):
    path = work / "profile.stackprof.json"
    cairn("export", script.path, "-o", path)
    data = json.loads(path.read_text())
    assert data["samples"] == len(data["raw_timestamp_deltas"]) == 12

    text = stackprof("--text", path)
    rows = [line.split(None, 4) for line in text.partition("FRAME\n")[2].splitlines()]
    found = {name: (int(self), int(total)) for total, _, self, _, name in rows}
    assert found == {**WEIGHTS, "(native code)": (2, 2)}
    assert "Mode: cpu(1000)" in text and "GC: 2 " in text
    assert "<main>;run;Array#sort;(gc) 2\n" in stackprof("--stackcollapse", path)
    method = " ".join(stackprof("--method", "^run$", path).split())
    assert "6 ( 100.0%) Array#sort" in method and "9 (75.0%) / 3 (25.0%) | 2 | sort" in method


def test_stackprof_gets_native_frames_where_there_is_no_script(work):
    path = recording_format.mixed_quality(work / "native.cairn")
    cairn("export", "--format", "stackprof", path, "-o", work / "out")
    text = " ".join(stackprof("--text", work / "out").split())
    assert "Samples: 100 (4.76% miss rate)" in text and "70 (70.0%) 70 (70.0%) sort" in text
