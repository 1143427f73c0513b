"""cairn diff. bench/bench_diff.py counts its errors over many runs of real programs."""

import json
import random
import resource

import pytest

import recording_format
from recording_format import steady
from support import cairn, compile_program, record, run

EVEN = {"a": 4, "b": 4, "c": 4, "d": 4}


def diff(*arguments):
    return json.loads(cairn("diff", "--json", *arguments).stdout)


def found(*arguments, kind="self"):
    """The changes beyond noise: percentages by name."""
    rows = diff(*arguments)["functions"]
    return {row["name"]: row[kind]["percent"] for row in rows if row[kind]["verdict"] != "noise"}


def drawn(path, shares, count, seed):
    """Independent samples, as of a program whose calls are all brief."""
    made = recording_format.Recording()
    for name in random.Random(seed).choices(list(shares), list(shares.values()), k=count):
        made.sample(["main", name])
    return made.save(path)


def phased_runs(folder, count, seed, machine=0.0, **more):
    """Runs of four phases, which vary by 3% each, and `machine` together. `more` is by phase."""
    folder.mkdir()
    chance = random.Random(seed)
    for number in range(1, count + 1):
        made = recording_format.Recording(start_unix_ns=number * 10**10)
        speed = chance.uniform(1 - machine, 1 + machine)
        for name in EVEN:
            made.sample(["main", name])
            for _ in range(round(300 * speed * chance.gauss(1, 0.03) * more.get(name, 1))):
                made.repeat(made.node_count - 1)
        made.save(folder / f"{number}.cairn")
    return folder


def steps_that_take(seconds, planted):
    """For each of its four functions."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    run([planted, 1, 20_000_000, 0])
    used = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    return round(4 * 20_000_000 * seconds / used)


def test_a_planted_slowdown_is_found_across_a_rebuild_and_a_change_of_rate(work):
    # This many samples leave a noise of about 4%, on a machine of any speed.
    steps = steps_that_take(0.0008, compile_program(work, "planted.c"))

    def recorded(name, percent, rate, *flags):
        program = compile_program(work, "planted.c", *flags, output=name)
        command = [program, 1000, steps, percent]
        return record(work, command, options=["-r", rate], output=f"{name}.cairn").path

    before = recorded("old", 0, 8000)
    again = recorded("old-again", 0, 6000)
    after = recorded("new", 10, 6000, "-g", "-falign-functions=256")
    assert found(before, after) == {"parse": pytest.approx(10, abs=4)}
    assert "parse is" in cairn("diff", before, after, "--fail-over", "5", status=3).stderr
    assert "No change beyond noise" in cairn("diff", before, again, "--fail-over", "0").stdout


def test_tables_and_exit_status(work):
    before = steady(work / "a.cairn", EVEN)
    after = steady(work / "b.cairn", {**EVEN, "a": 5, "b": 2})
    lines = [line.split() for line in cairn("diff", before, after).stdout.splitlines()]
    rows = {line[6]: line[0] for line in lines if len(line) == 8 and line[7] == "made-up"}
    assert rows == {"a": "+25.0%", "b": "-50.0%", "c": "~+0.0%", "d": "~+0.0%", "main": "-6.2%"}
    assert found(after, before) == {"a": -20, "b": 100}
    assert found(before, after, "--min-percent", "10") == {"b": -50}
    cairn("diff", before, after, "--fail-over", "24", status=3)
    cairn("diff", before, after, "--fail-over", "26")
    assert found(before, after, "--function", "[cd]") == {}


def test_the_threshold_may_be_over_a_hundred_percent(work):
    before = steady(work / "a.cairn", EVEN)
    after = steady(work / "b.cairn", {**EVEN, "a": 12})
    cairn("diff", before, after, "--fail-over", "150", status=3)
    cairn("diff", before, after, "--fail-over", "250%")
    cairn("diff", before, after, "--min-percent", "150", status=2)


def test_a_chosen_function_is_judged_against_all_the_others(work):
    before = steady(work / "a.cairn", EVEN)
    after = steady(work / "b.cairn", {**EVEN, "a": 8}, rounds=600)
    assert found(before, after, "--function", "a") == {"a": 100}
    assert found(before, after, "--function", "b") == {}
    cairn("diff", before, after, "--function", "a", "--fail-over", "5", status=3)
    assert "no samples" in cairn("diff", before, after, "--function", "z", status=1).stderr


def test_a_note_that_only_one_recording_has_is_shown(work):
    for name, options in [("a", []), ("b", ["--rate", "1000"])]:
        cairn("import", "-", "-o", work / f"{name}.cairn", *options, input="main;f 100\n")
    (said,) = cairn("diff", "a.cairn", "b.cairn", cwd=work).stderr.splitlines()
    assert "only in a.cairn" in said and "1 ms is assumed" in said


def test_what_all_have_in_common_counts_only_if_absolute(work):
    before = steady(work / "a.cairn", EVEN)
    longer = steady(work / "b.cairn", EVEN, rounds=600)
    assert diff(before, longer)["factor"] == pytest.approx(1.5) and found(before, longer) == {}
    assert "--absolute" in cairn("diff", before, longer, "--fail-over", "5").stderr
    assert found(before, longer, "--absolute") == dict.fromkeys(EVEN, 50)
    cairn("diff", before, longer, "--absolute", "--fail-over", "5", status=3)


@pytest.mark.parametrize("shares", [{"a": 10, "b": 10}, {"a": 40, "b": 5}])
def test_the_function_that_changed_is_blamed_even_if_it_is_most_of_the_time(work, shares):
    before = steady(work / "a.cairn", shares, rounds=1000)
    after = steady(work / "b.cairn", {**shares, "a": shares["a"] * 12 // 10}, rounds=1000)
    assert found(before, after) == {"a": 20}


def test_a_new_function_fails_any_threshold(work):
    before, after = steady(work / "a.cairn", EVEN), steady(work / "b.cairn", {**EVEN, "e": 1})
    assert found(before, after) == {"e": None}
    assert "e is new" in cairn("diff", before, after, "--fail-over", "100", status=3).stderr


def test_chance_among_many_functions_is_noise(work):
    shares = {f"f{i}": 1 / (i + 5) for i in range(150)}
    paths = [drawn(work / f"{seed}.cairn", shares, 4000, seed) for seed in range(4)]
    for before, after in zip(paths, paths[1:]):
        assert found(before, after) == {}
    after = drawn(work / "slow.cairn", {**shares, "f3": 3 * shares["f3"]}, 4000, 4)
    assert list(found(paths[0], after)) == ["f3"]


def test_runs_show_a_change_in_one_phase_on_an_unsteady_machine(work):
    before = phased_runs(work / "before", 10, seed=1, machine=0.3)
    again = phased_runs(work / "again", 10, seed=2, machine=0.3)
    after = phased_runs(work / "after", 14, seed=3, machine=0.3, b=1.1)
    assert found(before, after) == {"b": pytest.approx(10, abs=3)}
    assert found(before, again) == found(before, again, "--absolute") == {}
    assert "in the mean of 14 runs" in cairn("diff", before, after).stdout
    assert diff(before, after, "--from", "1")["after"]["runs"] == 1


def test_runs_are_compared_by_their_means(work):
    before = phased_runs(work / "before", 6, seed=1)
    assert found(before, phased_runs(work / "more", 12, seed=2), "--absolute") == {}
    slower = phased_runs(work / "slower", 12, seed=3, **dict.fromkeys(EVEN, 1.2))
    assert found(before, slower, "--absolute") == dict.fromkeys(EVEN, pytest.approx(20, abs=5))
    assert diff(before, phased_runs(work / "few", 4, seed=4))["before"]["runs"] == 1


def test_collapsed_stacks_have_the_noise_of_their_counts(work):
    for name, counts in {"a": (9000, 9000, 30), "b": (9900, 9050, 45)}.items():
        lines = [f"main;f{i} {count}\n" for i, count in enumerate([*counts, 9000])]
        (work / f"{name}.folded").write_text("".join(lines))
        cairn("import", work / f"{name}.folded", "-o", work / f"{name}.cairn")
    assert list(found(work / "a.cairn", work / "b.cairn")) == ["f0"]


def test_unnamed_functions_are_matched_only_in_the_same_file(work):
    def names_in_program(before, after):
        rows = diff(before, after)["functions"]
        return {row["name"] for row in rows if row["module"] == "planted"}

    def recorded(name, *flags):
        program = compile_program(work, "planted.c", "-s", *flags)
        return record(work, [program, 10, 3_000_000, 0], output=f"{name}.cairn").path

    before, same, rebuilt = recorded("a"), recorded("b"), recorded("c", "-O1")
    names = names_in_program(before, same)
    assert len(names) >= 4 and all(name.startswith("planted+0x") for name in names)
    assert names_in_program(before, rebuilt) == {"(unnamed code)"}
    assert "Keep the symbols" in cairn("diff", before, rebuilt).stdout


def test_a_sum_of_functions_names_no_file_of_one_of_them(work):
    def recorded(name):
        spin = "import time\nend = time.process_time() + 0.1\n"
        spin += "while time.process_time() < end: sum(range(999))\n"
        (work / f"{name}_part.py").write_text(spin)
        (work / f"{name}.py").write_text(f"import {name}_part\n{spin}")
        return record(work, ["/usr/bin/python3", "-S", f"{name}.py"], output=f"{name}.cairn").path

    rows = diff(recorded("old"), recorded("new"))["functions"]
    modules = [row for row in rows if row["name"] == "<module>"]
    assert not max(modules, key=lambda row: row["total"]["after_ns"])["file"]


def test_bad_input(work):
    good = steady(work / "good.cairn", EVEN, rounds=5)
    empty = recording_format.Recording().save(work / "empty.cairn")
    wall = recording_format.Recording(is_wall=True)
    wall.sample(["main"])
    run(["ln", good, work / "link.html"])
    for arguments, status, message in [
        ([good], 2, "name two recordings"),
        (["-", "-"], 2, "only one"),
        ([good, good, "--fail-over", "much"], 2, "--fail-over"),
        ([good, good, "-o", work / "out.txt"], 2, "end in .html"),
        ([good, good, "-o", work / "link.html"], 1, "the recording itself"),
        ([good, work / "missing"], 1, "missing"),
        ([good, empty, "--fail-over", "5"], 1, "empty.cairn has no samples"),
        ([good, good, "--script"], 1, "no script frames"),
        ([good, wall.save(work / "wall.cairn")], 1, "same --mode"),
    ]:
        assert message in cairn("diff", *arguments, status=status).stderr
