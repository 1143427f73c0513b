#!/usr/bin/env python3
"""Prints src/runtime/python/releases.c, from the headers of the given CPython interpreters.

usage: scripts/python_layouts.py PYTHON... > src/runtime/python/releases.c

For each interpreter it compiles and runs a program that prints the offsets.
"""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

OUTPUT = Path(__file__).resolve().parents[1] / "src/runtime/python/releases.c"

HEADER = """\
// Written by scripts/python_layouts.py from CPython's headers. Do not edit.
#include "runtime/python/releases.h"

#define FIELD(name) offsetof(struct python_layout, name)

const struct python_release python_releases[] = {
"""

FOOTER = """\
};

const size_t python_release_count = ARRAY_SIZE(python_releases);
"""

PRELUDE = """\
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#include <internal/pycore_frame.h>
#include <internal/pycore_object.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#endif

#define AT offsetof
#define STATE_BIT(field) ({ \\
    PyASCIIObject text; uint32_t state; memset(&text, 0, sizeof(text)); text.state.field = 1; \\
    memcpy(&state, &text.state, sizeof(state)); __builtin_ctz(state); })

// What the reader takes for granted.
#define LENGTH AT(PyASCIIObject, length)
_Static_assert(AT(PyASCIIObject, hash) == LENGTH + 8 && AT(PyASCIIObject, state) == LENGTH + 16 &&
               AT(PyVarObject, ob_size) == LENGTH && AT(PyBytesObject, ob_sval) == LENGTH + 16 &&
               AT(PyUnicodeObject, data) == sizeof(PyCompactUnicodeObject), "strings");
_Static_assert(AT(_PyRuntimeState, interpreters.main) ==
               AT(_PyRuntimeState, interpreters.head) + 8, "interpreters");
_Static_assert(AT(PyDictObject, ma_values) == AT(PyDictObject, ma_keys) + 8, "dicts");
#if PY_MINOR_VERSION >= 11
#define KEYS(field) AT(PyDictKeysObject, field)
_Static_assert(KEYS(dk_log2_index_bytes) == 9 && KEYS(dk_kind) == 10 && KEYS(dk_nentries) == 24 &&
               KEYS(dk_indices) == 32 && DICT_KEYS_GENERAL == 0, "keys");
#endif
"""

# The fields of the layout that a process describes itself, from 3.13 on.
DEBUG_OFFSETS = {
    "interpreters": "runtime_state.interpreters_head",
    "threads": "interpreter_state.threads_head",
    "thread_next": "thread_state.next",
    "thread_interpreter": "thread_state.interp",
    "thread_id": "thread_state.thread_id",
    "thread_frame": "thread_state.current_frame",
    "frame_size": "interpreter_frame.localsplus",
    "frame_previous": "interpreter_frame.previous",
    "frame_code": "interpreter_frame.executable",
    "frame_position": "interpreter_frame.instr_ptr",
    "frame_owner": "interpreter_frame.owner",
    "frame_copy": "interpreter_frame.tlbc_index",
    "code_size": "code_object.co_code_adaptive",
    "code_first_line": "code_object.firstlineno",
    "code_parts[PYTHON_PART_NAME]": "code_object.qualname",
    "code_parts[PYTHON_PART_FILE]": "code_object.filename",
    "code_parts[PYTHON_PART_LINES]": "code_object.linetable",
    "code_copies": "code_object.co_tlbc",
    "object_type": "pyobject.ob_type",
    "object_length": "unicode_object.length",
    "str_ascii_size": "unicode_object.asciiobject_size",
    "str_size": "unicode_object.size",
}

Fields = dict[str, str]  # from the name of one of our fields to a C expression


@dataclass(order=True)
class Build:
    minor: int
    is_free_threaded: bool
    include: str

    @classmethod
    def of(cls, python: str) -> "Build":
        question = (
            "import json, sys, sysconfig as c; print(json.dumps([sys.version_info.minor, "
            "bool(c.get_config_var('Py_GIL_DISABLED')), c.get_path('include')]))"
        )
        return cls(*json.loads(subprocess.check_output([python, "-c", question])))

    def evaluate(self, fields: Fields) -> Fields:
        prints = "".join(f'printf("%zd\\n", (ssize_t)({value}));\n' for value in fields.values())
        with tempfile.TemporaryDirectory() as folder:
            program = f"{folder}/offsets"
            compiler = ["cc", "-w", f"-I{self.include}", "-x", "c", "-", "-o", program]
            source = f"{PRELUDE}int main(void) {{\n{prints}}}\n"
            subprocess.run(compiler, input=source, text=True, check=True)
            return dict(zip(fields, subprocess.check_output([program], text=True).split()))


def thread_fields(minor: int) -> Fields:
    threads = "tstate_head" if minor < 11 else "threads.head"
    top = "frame" if minor < 11 else "cframe" if minor < 13 else "current_frame"
    fields = {
        "interpreters": "AT(_PyRuntimeState, interpreters.head)",
        "threads": f"AT(PyInterpreterState, {threads})",
        "thread_next": "AT(PyThreadState, next)",
        "thread_interpreter": "AT(PyThreadState, interp)",
        "thread_id": "AT(PyThreadState, thread_id)",
        "thread_frame": f"AT(PyThreadState, {top})",
    }
    if top == "cframe":
        fields["cframe_frame"] = "AT(_PyCFrame, current_frame)"
        fields["cframe_previous"] = "AT(_PyCFrame, previous)"
    return fields


def frame_fields(minor: int) -> Fields:
    if minor < 11:
        return {
            "frame_size": "AT(PyFrameObject, f_iblock)",
            "frame_previous": "AT(PyFrameObject, f_back)",
            "frame_code": "AT(PyFrameObject, f_code)",
            "frame_position": "AT(PyFrameObject, f_lasti)",
        }
    code, position = ("f_code", "prev_instr") if minor < 13 else ("f_executable", "instr_ptr")
    fields = {
        "frame_size": "AT(_PyInterpreterFrame, localsplus)",
        "frame_previous": "AT(_PyInterpreterFrame, previous)",
        "frame_code": f"AT(_PyInterpreterFrame, {code})",
        "frame_position": f"AT(_PyInterpreterFrame, {position})",
    }
    if minor >= 12:
        fields["frame_owner"] = "AT(_PyInterpreterFrame, owner)"
        fields["first_entry_owner"] = f"FRAME_OWNED_BY_{'CSTACK' if minor < 14 else 'INTERPRETER'}"
    return fields


def code_fields(minor: int) -> Fields:
    name = "co_name" if minor < 11 else "co_qualname"
    lines = "co_lnotab" if minor < 10 else "co_linetable"
    fields = {
        "code_size": "sizeof(PyCodeObject)" if minor < 11 else "AT(PyCodeObject, co_code_adaptive)",
        "code_first_line": "AT(PyCodeObject, co_firstlineno)",
        "code_parts[PYTHON_PART_NAME]": f"AT(PyCodeObject, {name})",
        "code_parts[PYTHON_PART_FILE]": "AT(PyCodeObject, co_filename)",
        "code_parts[PYTHON_PART_LINES]": f"AT(PyCodeObject, {lines})",
    }
    if minor >= 12:
        fields["code_version"] = "AT(PyCodeObject, co_version)"
    return fields


def layout_fields(build: Build) -> Fields:
    fields = thread_fields(build.minor) | frame_fields(build.minor) | code_fields(build.minor)
    if build.is_free_threaded and build.minor >= 14:
        fields["frame_copy"] = "AT(_PyInterpreterFrame, tlbc_index)"
        fields["code_copies"] = "AT(PyCodeObject, co_tlbc)"
    return fields | {
        "object_type": "AT(PyObject, ob_type)",
        "object_length": "LENGTH",
        "str_ascii_size": "sizeof(PyASCIIObject)",
        "str_compact_size": "sizeof(PyCompactUnicodeObject)",
        "str_size": "sizeof(PyUnicodeObject)",
        "str_kind_shift": "STATE_BIT(kind)",
        "str_compact_shift": "STATE_BIT(compact)",
        "str_ascii_shift": "STATE_BIT(ascii)",
        "is_free_threaded": str(int(build.is_free_threaded)),
    }


def type_fields(minor: int) -> Fields:
    frame_object = "AT(PyFrameObject, _f_frame_data) + AT(_PyInterpreterFrame, localsplus)"
    return {
        "type_name": "AT(PyTypeObject, tp_name)",
        "type_size": "AT(PyTypeObject, tp_basicsize)",
        "type_methods": "AT(PyTypeObject, tp_methods)",
        "frame_object_size": "sizeof(PyFrameObject)" if minor < 11 else frame_object,
    }


def attribute_fields(minor: int) -> Fields:
    fields = {
        "frame_locals": "AT(PyFrameObject, f_localsplus)",
        "type_dict": "AT(PyTypeObject, tp_dictoffset)",
        "dict_keys": "AT(PyDictObject, ma_keys)",
    }
    if minor >= 11:
        fields |= {
            "frame_locals": "AT(_PyInterpreterFrame, localsplus)",
            "type_keys": "AT(PyHeapTypeObject, ht_cached_keys)",
            "object_dict": "-3 * sizeof(void *)" if minor == 12 else "MANAGED_DICT_OFFSET",
            "values_header": "AT(PyDictValues, values)",
        }
    return fields if minor < 14 else {}


def designate(values: Fields) -> str:
    return ", ".join(f".{name} = {value}" for name, value in values.items())


def release(build: Build) -> str:
    fields = layout_fields(build)
    position = {9: "BYTES", 10: "UNITS"}.get(build.minor, "POINTER")
    layout = build.evaluate(fields) | {"position": f"PYTHON_POSITION_{position}"}
    values = {"minor": str(build.minor), "layout": f"{{ {designate(layout)} }}"}
    values |= build.evaluate(type_fields(build.minor) | attribute_fields(build.minor))
    if build.minor >= 13:
        described = {name: path for name, path in DEBUG_OFFSETS.items() if name in fields}
        words = build.evaluate({n: f"AT(_Py_DebugOffsets, {p}) / 8" for n, p in described.items()})
        pairs = ", ".join(f"{{ FIELD({name}), {word} }}" for name, word in words.items())
        values["debug_offsets"] = f"{{ {pairs} }}"
    return f"{{ {designate(values)} }},\n"


def main() -> None:
    if len(sys.argv) < 2 or sys.argv[1].startswith("-"):
        sys.exit(__doc__)
    releases = "".join(release(build) for build in sorted(map(Build.of, sys.argv[1:])))
    formatter = ["clang-format", f"--assume-filename={OUTPUT}"]
    subprocess.run(formatter, input=HEADER + releases + FOOTER, text=True, check=True)


if __name__ == "__main__":
    main()
