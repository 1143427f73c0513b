"""libcairn is safe in signal handlers, and its ring among threads."""

import re

import pytest

from call_graph import CallGraph
from support import BUILD, PROGRAMS, ROOT, compile_program, run

HANDLERS = {"on_signal", "on_crash", "on_save_signal", "on_pause_signal"}
NOT_FOR_HANDLERS = {
    "cairn_start",
    "cairn_crash_handler_install",
    "cairn_trace_create",
    "cairn_trace_copy",
    "cairn_trace_destroy",
    "cairn_trace_deserialize",
}

# POSIX has these as async-signal-safe.
SAFE_IN_POSIX = """clock_gettime getpid lstat memchr memcmp memcpy memmove memset poll pthread_self
    raise rename sigaction stat strchr strcmp strcspn strlen strncmp strnlen strspn uname unlink
    write"""
# In glibc these are system calls, or touch only constant data and the calling thread's own.
SAFE_IN_GLIBC = """memmem
    __clone __errno_location __stack_chk_fail _dl_find_object basename getauxval
    gettid mmap munmap pthread_setcancelstate pthread_setspecific sched_yield sigabbrev_np
    strerrordesc_np syscall"""
SAFE = set(SAFE_IN_POSIX.split() + SAFE_IN_GLIBC.split())

# These look reachable, mostly because their addresses are taken, but run only when the library is
# loaded, at exit, in cairn_start(), in a new thread, or before a seccomp filter is installed.
NEVER_IN_A_HANDLER = set(
    """api_prepare process_start on_load on_exit_or_unload frame_dummy __do_global_dtors_aux
    introduce_module note_program remember_if_permanent census_take watch list_threads
    await_thread seccomp_is_fatal run_thread thrd_create""".split()
)


def unsafe_calls(work, *more):
    """Links the library's object on its own, so that only the C library's functions are imports."""
    whole = ["-Wl,--whole-archive", BUILD / "libcairn.a", "-Wl,--no-whole-archive"]
    flags = ["-shared", "-fPIC", "-fno-plt", "-O2", "-Wl,-Bsymbolic"]
    run(["gcc", *flags, *whole, *more, "-o", work / "whole.so"])
    api = re.findall(r"^CAIRN_API .*?(cairn_\w+)\(", (ROOT / "include/cairn.h").read_text(), re.M)
    roots = HANDLERS | set(api) - NOT_FOR_HANDLERS
    reached = CallGraph(work / "whole.so").imports_reached(roots, NEVER_IN_A_HANDLER)
    assert {"_dl_find_object", "rename"} <= set(reached)
    # Some distributions' compilers call __memcpy_chk for memcpy.
    return {
        name: chain
        for name, chain in reached.items()
        if re.sub(r"^__(\w+)_chk$", r"\1", name) not in SAFE
    }


def test_the_signal_path_calls_only_safe_functions(work):
    assert unsafe_calls(work) == {}


def test_that_check_finds_an_allocation_behind_a_pointer(work):
    found = unsafe_calls(work, PROGRAMS / "library_unsafe.c", "-Wl,--wrap=strnlen")
    assert set(found) == {"malloc"}


def test_the_ring_is_clean_under_thread_sanitizer(work):
    flags = ["-g", "-fsanitize=thread", f"-I{ROOT / 'src'}", f"-I{ROOT / 'tests/unit'}"]
    sources = [ROOT / "tests/unit/buffer/ring_test.c", ROOT / "src/buffer/ring.c"]
    test = compile_program(work, *sources, *flags, "-lcmocka")
    # Older sanitizers cannot live with all the address randomization of newer kernels.
    can_fix_addresses = run(["setarch", "-R", "true"], status=None).returncode == 0
    result = run(["setarch", "-R", test] if can_fix_addresses else [test], status=None)
    if "unexpected memory mapping" in result.stderr:
        pytest.skip("ThreadSanitizer cannot run with this kernel's address randomization")
    assert result.returncode == 0 and "ThreadSanitizer" not in result.stderr, result.stderr
