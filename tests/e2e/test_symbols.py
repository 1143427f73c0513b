"""Names, from the recording of a running program to its exported stacks."""

import functools
import http.server
import lzma
import struct
import threading

import pytest

from support import ENGINES, cairn, compile_program, record, run

CALLERS = ("main", "use_library", "library_entry")
WITH_INLINED = (*CALLERS, "hidden_work", "burn", "spin")


def build_library(work, *flags, output="libwork.so"):
    return compile_program(work, "symbols_library.c", "-shared", "-fPIC", *flags, output=output)


def record_library(work, library, *commands, **options):
    host = compile_program(work, "symbols_host.c", "-ldl")
    return record(work, [host, library, *commands], **options)


def split_off_debug_file(library, debug_file):
    debug_file.parent.mkdir(parents=True, exist_ok=True)
    run(["objcopy", "--only-keep-debug", "--compress-debug-sections", library, debug_file])
    run(["strip", library])


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_inlined_calls_with_each_linker(work, linker):
    library = build_library(work, "-g", f"-fuse-ld={linker}")
    record_library(work, library).stacks().assert_chain(*WITH_INLINED)


def test_a_stripped_function_is_named_by_its_start(work):
    library = build_library(work)
    symbols = [line.split() for line in run(["nm", library]).stdout.splitlines()]
    start = next(int(words[0], 16) for words in symbols if words[-1] == "hidden_work")
    run(["strip", library])
    stacks = record_library(work, library).stacks()
    assert stacks.share(*CALLERS, f"libwork.so+{start:#x}") > 0.9


def test_split_debug_file(work):
    library = build_library(work, "-g")
    debug_file = work / ".debug" / "libwork.debug"
    split_off_debug_file(library, debug_file)
    run(["objcopy", f"--add-gnu-debuglink={debug_file}", library])
    record_library(work, library).stacks().assert_chain(*WITH_INLINED)


def test_dwarf_that_is_shared_with_another_file(work):
    (work / "lib").mkdir()
    library = build_library(work, "-g", output="lib/libwork.so")
    twin = build_library(work, "-g", output="lib/libtwin.so")
    run(["dwz", "--relative", "--multifile", work / "lib" / "common", library, twin])
    record_library(work, library).stacks().assert_chain(*WITH_INLINED)


def test_mini_debug_info(work):
    library = build_library(work)
    split_off_debug_file(library, work / "mini")
    (work / "mini.xz").write_bytes(lzma.compress((work / "mini").read_bytes()))
    run(["objcopy", "--add-section", f".gnu_debugdata={work / 'mini.xz'}", library])
    record_library(work, library).stacks().assert_chain(*CALLERS, "hidden_work")


@pytest.fixture
def server_url(work):
    """Serves the scratch folder on loopback."""
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=work)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_debuginfod(work, server_url):
    build_id = "0123456789abcdef" * 2
    library = build_library(work, "-g", f"-Wl,--build-id=0x{build_id}")
    split_off_debug_file(library, work / "buildid" / build_id / "debuginfo")
    env = {
        "DEBUGINFOD_URLS": server_url,
        "DEBUGINFOD_CACHE_PATH": str(work / "cache"),
        "no_proxy": "*",
    }
    record_library(work, library, env=env).stacks().assert_chain(*WITH_INLINED)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("change", ["mv -f newer.so libwork.so", "cat newer.so > libwork.so"])
def test_each_version_of_a_library_keeps_its_names(work, engine, change):
    library = build_library(work)
    library.chmod(0o777)
    build_library(work, "-DHIDDEN=newer_work", output="newer.so")
    stacks = record_library(work, library, change, engine=engine).stacks()
    assert 0.3 < stacks.share(*CALLERS, "hidden_work") < 0.6
    assert 0.3 < stacks.share(*CALLERS, "newer_work") < 0.6


def test_a_malformed_library_costs_only_its_own_names(work):
    library = build_library(work, "-g")
    image = bytearray(library.read_bytes())
    section_headers_field = 0x28  # e_shoff, which the loader does not use
    struct.pack_into("<Q", image, section_headers_field, 1 << 40)
    library.write_bytes(image)

    recording = record_library(work, library)
    in_library = recording.stacks().where(lambda names: names[-1].startswith("libwork.so+0x"))
    assert in_library.total >= 20
    assert in_library.share("main", "use_library") > 0.99
    assert "libwork.so are missing" in cairn("report", recording.path).stdout
