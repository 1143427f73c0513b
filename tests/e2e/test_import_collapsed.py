"""cairn import, of collapsed stacks."""

import gzip
import os
import subprocess

import pytest

from support import CAIRN, Recording, Stacks, cairn, run

CLEAN = "main;std::map<int, int>::at;operator new 3\nmain;café 2;read_[k] 4\nmain 1\n"


def imported(work, data, *options):
    (work / "in.txt").write_bytes(data)
    cairn("import", "in.txt", *options, cwd=work)
    return Recording(work / "profile.cairn")


@pytest.mark.parametrize("name", ["my run.cairn", "'it's'", "$HOME;*", "-v", "café.cairn"])
def test_the_suggested_command_can_be_pasted_into_a_shell(work, name):
    (work / "in.txt").write_text(CLEAN)
    said = cairn("import", "in.txt", f"--output={name}", cwd=work).stderr
    arguments = said.partition("next, try: cairn ")[2]
    assert "operator new" in run(["sh", "-c", f'"$0" {arguments}', CAIRN], cwd=work).stdout


@pytest.mark.parametrize("options", [(), ("--threads",)])
def test_an_export_comes_back_as_it_was(two_processes, work, options):
    cairn("export", two_processes.path, *options, "-o", work / "a.folded.gz")
    cairn("import", work / "a.folded.gz", "-o", work / "b.cairn")
    copy = Recording(work / "b.cairn")
    assert copy.stacks(*options).counts == two_processes.stacks(*options).counts
    assert copy.stacks().counts == two_processes.stacks().counts


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        ("\n# a comment 7\n \t\n" + CLEAN.replace("\n", " \n\n")).encode(),
        CLEAN.replace(" 3", "\t3").replace(" 4", "   4.0").replace(";", "; ").rstrip().encode(),
        (CLEAN.replace(" 3", " 1") + "main;std::map<int, int>::at;operator new 2\nz 0").encode(),
        gzip.compress(CLEAN.encode()),
    ],
    ids=["clean", "windows", "cr", "utf-16", "blank", "spaces", "repeated", "gzip"],
)
def test_spellings_read_alike(work, data):
    assert imported(work, data).stacks().counts == Stacks.parse(CLEAN).counts


def test_frames_claim_no_trust_and_marks_are_kept(work):
    text = b"a;b\tc;d_[k] 5\n(truncated);b 3\n(broken);b 2\nidle_[k] 1\n#<Class:X>#run 4\n"
    report = imported(work, text, "--rate", "100").report()
    assert report["trust"] == {"total": 19, "ctx": 0, "cfi": 0, "fp": 0, "scan": 0, "none": 19}
    assert report["stacks"] == {"complete": 9, "truncated": 3, "broken": 2, "kernel_only": 1}
    assert report["period_ns"] == 10_000_000
    kinds = {row["name"]: row["kind"] for row in report["functions"]}
    assert (kinds["d"], kinds["b\\x09c"], kinds["#<Class:X>#run"]) == ("kernel", "native", "native")


def test_waiting_comes_back_as_a_state(work):
    text = "main;read 2\nmain;read;(waiting) 9\n"
    recording = imported(work, text.encode())
    assert recording.stacks().counts == Stacks.parse(text).counts
    totals = {row["name"]: row["self"] for row in recording.report()["functions"]}
    assert totals == {"main": 0, "read": 11}


def test_a_second_column_of_counts_is_pointed_out(work):
    assert "two numbers" in imported(work, b"a;b 10 20\na;c 3 0\n").notes()
    assert "two numbers" not in imported(work, b"a;worker 1 20\na;c 3\n").notes()


def test_a_filter_takes_a_name_as_it_is_shown(work):
    recording = imported(work, b"main;caf\xc3 2\nmain;cafe 3\n")
    for name in ("caf\\xc3", "*\\xc3"):
        assert recording.report("--function", name)["samples"] == 2


def test_a_reader_that_leaves_the_summary_does_not_end_the_import(work):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([CAIRN, "import", "-"], input=b"a 1", stderr=writer, cwd=work, check=True)
    os.close(writer)
    assert os.listdir(work) == ["profile.cairn"]


def test_a_name_that_promises_a_picture_is_pointed_out(work):
    assert "end the name in .html" in cairn("import", "-", "-oa.svg", input="a 1", cwd=work).stderr


def test_counts_may_be_large(work):
    assert imported(work, b"a 30000000000\n").report()["samples"] == 30_000_000_000


@pytest.mark.parametrize(
    "line", ["main;parse", "main -3", "main 1.5", "main 3x", "12", "main " + "9" * 30, "#<X>#y"]
)
def test_a_malformed_line_is_reported_with_its_number(work, line):
    (work / "profile.cairn").write_text("earlier")
    result = cairn("import", "-", input=f"main 1\r\n\r\n{line}\r\nmain 2\r\n", cwd=work, status=1)
    assert "line 3" in result.stderr and result.stderr.count("\n") == 1
    assert [path.read_text() for path in work.iterdir()] == ["earlier"]


def test_other_files_are_named(two_processes, work):
    def refusal(*arguments):
        return cairn("import", *arguments, cwd=work, status=1).stderr

    assert "recording already" in refusal(two_processes.path)
    assert "empty" in refusal("/dev/null")
    assert "neither" in refusal("/dev/zero")
    assert "folder" in refusal(work)
    assert "a pprof profile" in refusal(two_processes.export(work / "a.pb.gz"))
    (work / "script.txt").write_text("w 19562 81.5: 250000 cpu-clock:ppp: \n\t1e7c spin (/w)\n")
    assert "perf script" in refusal("script.txt")
    (work / "a.folded").write_text(CLEAN)
    assert "input itself" in refusal("a.folded", "-o", "a.folded")
    assert "cairn import" in cairn("report", work / "a.folded", status=1).stderr
