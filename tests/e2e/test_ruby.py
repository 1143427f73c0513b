"""Ruby's frames among the native ones, on every version that Cairn claims."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest

from script_frames import frames_of, script_view
from support import PROGRAMS, ROOT, TOOLS, record, run

VERSIONS = ["system", "3.2", "3.3", "3.4", "4.0"]
COLLECTOR = "(garbage collection)"
UNREADABLE = "(unreadable Ruby frame)"
# By default YJIT leaves alone what is called only a few times.
YJIT = ["--yjit", "--yjit-call-threshold=1"]


def interpreter(version):
    path = Path("/usr/bin/ruby") if version == "system" else TOOLS / f"ruby-{version}/bin/ruby"
    if not path.exists():
        pytest.skip(f"{path} is missing: run scripts/install-packages and install-test-tools")
    return path


class Target:
    """One interpreter under one engine."""

    def __init__(self, work, version, engine, jit=None):
        self.work, self.version, self.engine, self.jit = work, version, engine, jit
        self.ruby = interpreter(version)
        for source in (PROGRAMS / "ruby").iterdir():
            shutil.copy(source, work)

    def record(self, *arguments, options=(), setting=None):
        """`setting` is a variable for the environment of Ruby alone."""
        command = [*(["env", setting] if setting else []), self.ruby]
        command += [*(YJIT if self.jit else []), *arguments]
        return record(self.work, command, self.engine, options)

    def ask(self, expression):
        return run([self.ruby, "--disable-gems", "-rrbconfig", "-e", f"print {expression}"]).stdout

    def library(self):
        return Path(self.ask(r"File.read('/proc/self/maps')[/\S*libruby\S*/]"))

    def record_with_library(self, library):
        """The loader prefers a preloaded library to another of the same name."""
        return self.record("--disable-gems", "workers.rb", setting=f"LD_PRELOAD={library}")


def targets(*choices):
    @pytest.fixture(params=choices, ids="-".join)
    def fixture(request, work):
        return Target(work, *request.param)

    return fixture


# The engines share the reader, so most tests take only one version to the second engine.
MAIN = [*((version, "bpf") for version in VERSIONS), ("system", "signal"), ("3.4", "bpf", "yjit")]
main_target = targets(*MAIN)
target = targets(*MAIN, ("3.3", "signal", "yjit"), ("4.0", "signal"), ("4.0", "bpf", "yjit"))
system_target = targets(("system", "bpf"), ("system", "signal"))


def without_class(label):
    return re.sub(r"[A-Z][\w:]*[#.]", "", label)


def test_names_and_lines_are_those_of_caller_locations(target):
    recording = target.record("oracle.rb")
    # Backtraces have classes from 3.4 on, and give a built-in method the place of its caller.
    has_classes = target.ask("RUBY_VERSION") >= "3.4"
    built_in = {"Array#each", "Hash#each_pair", "String#gsub", "Kernel#eval", "Class#new"}
    built_in |= {without_class(name) for name in built_in}

    def place(label, path, line):
        label = label if has_classes else without_class(label)
        return (label,) if label in built_in else (label, Path(path).name, line)

    printed = json.loads(recording.result.stdout)
    expected = {tuple(place(*entry) for entry in reversed(stack)) for stack in printed}
    seen, names = set(), set()
    for frames in frames_of(recording):
        shown = [frame for frame in frames if frame.is_script or frame.is_relevant]
        in_order = [frame.name for frame in shown]
        names.update(in_order)
        # A thread's first copy may end at its stack of Ruby frames, which lies in its native one.
        if in_order[-2:] == ["Object#checkpoint", "Object#spin"] and in_order[0] != "(truncated)":
            seen.add(tuple(place(*frame[:3]) for frame in shown[:-2]))
    assert seen == expected
    assert recording.complete_share() >= 0.98
    assert names >= {
        "<class:Base>",
        "Outer::Base.build",
        "Outer::Base#+",
        "Outer::Base#wrapped",
        "Wrapper#wrapped",
        "Mixin#included_method",
        "Mixin.of_module",
        "Mixin.both",
        "Mixin#both",
        "block (2 levels) in Outer::Base#blocks",
        "block in Outer::Base#after_match",
        "block in Outer::Base#closure",
        "Hash#each_pair",
        "anonymous",
        "only_mine",
    }


def test_ruby_built_ins_and_c_share_one_stack(target):
    recording = target.record("mixed.rb")
    assert recording.complete_share() >= 0.99
    stacks = recording.stacks()
    stacks.assert_chain("<main>", "Job#run", "Job#rank", "Enumerable#sort_by", "Job#score")
    stacks.assert_chain("Job#run", "Job#pack", "Zlib::Deflate.deflate", "deflate")
    stacks.assert_chain("Job#call_c", "Fiddle::Function#call", "ffi_call", "Job#compare")
    for frames in stacks.having("Job#compare").counts:
        between = frames[frames.index("ffi_call") : frames.index("Job#compare")]
        assert any("qsort" in name for name in between)
    stacks.assert_whole(*["Job#nest", "Hash#each_key", "rb_vm_exec"] * 40, "Job#innermost")
    assert not target.jit or stacks.having("Job#nest").share("(JIT code)") > 0.9

    detailed = frames_of(recording)
    view = script_view(detailed)
    assert view.having("Job#search").share("String#count") > 0.8
    assert view.having("Job#allocate").share(COLLECTOR) > 0.05
    assert view.having("Job#search").share(COLLECTOR) < 0.1
    kinds = {frame.name: (frame.is_script, frame.is_relevant) for f in detailed for frame in f}
    assert kinds["Job#rank"] == kinds["block in Job#rank"] == (True, False)
    assert kinds["Enumerable#sort_by"] == kinds[COLLECTOR] == (False, True)
    assert kinds["deflate"] == (False, False)

    if target.version != "system":  # That one is stripped.
        pairs = Counter(pair for f in stacks.counts for pair in zip(f, f[1:]))
        assert {above for above, below in pairs if below == "rb_str_count"} == {"String#count"}
        entries = {below for above, below in pairs if above == COLLECTOR}
        assert {"gc_start", "gc_continue"} & entries


@pytest.mark.parametrize("version, engine", [("3.3", "signal"), ("3.4", "bpf"), ("4.0", "ptrace")])
def test_the_callers_of_a_branch_that_yjit_compiles_are_all_there(work, version, engine):
    script = """1500.times do |i|
        eval("def fresh#{i}(x) = x.zero? ? x + 1 : x.to_s")
        { key: 1 }.each_key { send(:"fresh#{i}", 0) }
    end"""
    recording = Target(work, version, engine, "yjit").record("--disable-gems", "-e", script)
    compiling = recording.stacks().having("Hash#each_key", "yjit::core::branch_stub_hit")
    callers = ("Hash#each_key", "rb_yield", "rb_vm_exec", "block (2 levels) in <main>")
    compiling.assert_chain(*callers, "yjit::core::branch_stub_hit", right=0.95)


def test_threads_fibers_forks_and_deep_stacks(target):
    stacks = target.record("workers.rb").stacks().having("Object#spin")
    stacks.assert_whole("block in <main>", "Object#in_thread")
    stacks.assert_whole("block in <main>", "Object#in_fiber")
    stacks.assert_whole("<main>", "block in <main>", "Object#in_child")
    assert not stacks.having("<main>", "Object#in_thread").total
    assert not stacks.having("<main>", "Object#in_fiber").total
    stacks.assert_whole("<main>", *["Object#descend"] * 801, "Object#at_bottom")
    assert not stacks.having(*["Object#descend"] * 802).total


def test_a_fibers_frames_are_never_on_the_stack_of_another(system_target):
    stacks = system_target.record("switching.rb", options=["-r", "4000"]).stacks().complete()
    assert stacks.having("Object#inside").total >= 20
    assert not stacks.having("ruby_run_node", "Object#inside").total
    stacks.assert_chain("ruby_run_node", "Object#outside", right=1)


def test_a_stack_beyond_the_depth_limit_is_truncated(system_target):
    recording = system_target.record("workers.rb", options=["--max-depth", "200"])
    stacks = recording.stacks().having("Object#at_bottom")
    stacks.assert_chain("(truncated)", "rb_vm_exec", "Object#descend", "Object#at_bottom", right=1)
    assert max(frames.count("Object#descend") for frames in stacks.counts) <= 200


def test_code_at_a_reused_address_has_its_own_name(target):
    calls = set()
    for frames in frames_of(target.record("churn.rb")):
        script = [frame for frame in frames if frame.is_script]
        for caller, callee in zip(script, script[1:]):
            if callee.name.startswith("Object#lasting"):
                calls.add((caller.name, caller.file, callee.name))
    assert calls == {
        (name, f"file{n}", f"Object#lasting{n}")
        for n in range(3)
        for name in (f"<class:Brief{n}>", f"Brief{n}#work")
    }


def test_classes_that_share_a_method_keep_their_own_names(target):
    """They have its serial number in common, and one gets the address of another."""
    calls = set()
    for frames in frames_of(target.record("shared_method.rb")):
        names = [frame.name for frame in frames if frame.is_script]
        calls |= {pair for pair in zip(names, names[1:]) if pair[1].startswith("Object#lasting")}
    assert calls == {(f"Brief{n}#work", f"Object#lasting{n}") for n in range(7)}


@pytest.mark.parametrize("version", ["system", "3.4"])
def test_another_ractors_compaction_neither_kills_nor_labels_a_thread(work, version):
    """The collector protects pages, and a fault in the signal handler would end the program."""
    recording = Target(work, version, "signal").record("ractors.rb", options=["-r", 5000])
    assert recording.result.stdout == "done\n"
    stacks = recording.stacks()
    assert stacks.having(COLLECTOR).total
    assert stacks.having("Fiddle::Function#call", "memfrob").total
    assert not stacks.having(COLLECTOR, "memfrob").total


def test_threads_get_the_time_that_they_measure(main_target):
    recording = main_target.record("split.rb")
    in_ruby, in_zlib = map(float, recording.result.stdout.split())
    stacks = recording.stacks()
    interpreting, compressing = stacks.having("Object#interpret"), stacks.having("Object#compress")
    share = compressing.total / (interpreting.total + compressing.total)
    assert share == pytest.approx(in_zlib / (in_ruby + in_zlib), abs=0.03)
    assert interpreting.share(COLLECTOR) > 0.05
    assert not compressing.having("deflate", COLLECTOR).total
    assert not compressing.having(COLLECTOR, "deflate").total


def test_a_brief_script_has_names(main_target):
    # Nothing has names until the recorder has had a turn, which a busy machine may deny it once.
    recordings = (main_target.record("--disable-gems", "brief.rb") for _ in range(3))
    assert any(r.stacks().having("Object#briefly", "Object#spin").total >= 20 for r in recordings)


def test_rdoc_has_complete_and_named_stacks(main_target):
    source = Path(main_target.ask("RbConfig::CONFIG['rubylibdir']"), "optparse.rb")
    recording = main_target.record(main_target.ruby.with_name("rdoc"), "-q", "-o", "out", source)
    assert recording.complete_share() >= 0.99
    view = script_view(frames_of(recording))
    assert view.share("RDoc::RDoc#document") > 0.2
    unnamed = sum(frames.count(UNREADABLE) * n for frames, n in view.counts.items())
    assert unnamed <= 0.005 * sum(len(frames) * n for frames, n in view.counts.items())


@pytest.mark.parametrize("version", VERSIONS)
def test_names_come_out_as_utf8(work, version):
    stacks = Target(work, version, "signal").record("encodings.rb").stacks()
    for name in ("größe", "café", "計算", "集計", "счёт"):
        stacks.assert_chain(f"<class:K{name}>", f"K{name}#{name}", least=5)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_a_stripped_library_is_read(work, version):
    target = Target(work, version, "signal")
    library, copy = target.library(), work / "renamed.so"
    for neighbour in library.parent.glob("lib*.so.*"):  # It looks for its own libraries there.
        (work / neighbour.name).symlink_to(neighbour)
    run(["strip", "-o", copy, library])
    stacks = target.record_with_library(copy).stacks()
    assert any(name.startswith("renamed.so+") for frames in stacks.counts for name in frames)
    stacks.assert_whole("ruby_run_node", "<main>", "Object#descend", "Object#at_bottom")


@pytest.mark.parametrize(
    "claim, reason", [("9.9", "Cairn knows Ruby 3.1 to 4.0"), ("4.0", "not laid out")]
)
def test_an_unknown_layout_gives_native_stacks_and_one_warning(system_target, claim, reason):
    true_version, library = system_target.ask("RUBY_VERSION"), system_target.library()
    version = claim + true_version[len(claim) :]
    patched = library.read_bytes().replace(f"{true_version}\0".encode(), f"{version}\0".encode())
    copy = system_target.work / library.name
    copy.write_bytes(patched)
    recording = system_target.record_with_library(copy)

    warnings = [line for line in recording.result.stderr.splitlines() if "Ruby" in line]
    assert len(warnings) == 1 and f"Ruby {version} " in warnings[0]
    assert reason in recording.notes()
    assert recording.stacks().complete().share("rb_vm_exec") > 0.8
    assert not any(frame.is_script for frames in frames_of(recording) for frame in frames)


@pytest.mark.parametrize("version", VERSIONS)
def test_the_tables_are_what_the_script_derives(version):
    def squeezed(text):
        return "".join(text.split())

    script = [interpreter(version), ROOT / "scripts/derive-ruby-layout.rb"]
    for source, options in ("layout.c", []), ("encoding.c", ["--encodings"]):
        derived = squeezed(run([*script, *options]).stdout)
        assert derived and derived in squeezed((ROOT / "src/runtime/ruby" / source).read_text())


@pytest.mark.parametrize("level", ["-O1", "-O2"])
def test_the_symbols_of_a_static_build_are_found_with_and_without_tail_calls(work, program, level):
    recording = record(work, [program("ruby_impostor.c", level, "-rdynamic")])
    assert "Ruby 3.1.2" in recording.notes() and "cannot find its interpreter" in recording.notes()
