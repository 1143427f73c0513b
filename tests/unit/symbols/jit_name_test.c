// The names in the perf maps of Dart 3.12, HotSpot 17, CPython 3.13 and Ruby 3.4.
#include "profile/profile.h"
#include "symbols/jit_name.h"
#include "unit.h"

struct example {
    const char *raw, *name;
    bool is_native;
};

static void check(const struct example *examples, size_t count, enum jit_traits traits)
{
    SCOPED_DEINIT(jit_table) struct jit_table table = { 0 };
    SCOPED_DEINIT(jit_namer) struct jit_namer namer = { 0 };
    for (size_t i = 0; i < count; i++) {
        uint32_t raw = jit_table_add_text(&table, examples[i].raw, strlen(examples[i].raw)), flags;
        jit_table_add(&table, (struct jit_code){ .size = 1, .name = raw });
        SCOPED_FREE char *name =
            jit_namer_name(&namer, &table, &table.codes.items[i], traits, &flags);
        assert_string_equal(name, examples[i].name);
        assert_int_equal(flags, examples[i].is_native ? 0 : FUNCTION_SCRIPT);
    }
}

static const struct example dart[] = {
    { "*Server_handle", "Server.handle", false },
    { "::_main", "main", false },
    { "::_main_main", "main", false },
    { "::_main_<anonymous closure>", "main.<anonymous closure>", false },
    { "*::_main_#ffiClosure0", "main.#ffiClosure0", false },
    { "::_top_level", "top_level", false },
    { "::__priv@21156034", "_priv", false },
    { "::_get_top_get", "top_get", false },
    { "::_set_size", "size=", false },
    { "::_init_table", "table", false },
    { "::_Ext|twice", "Ext.twice", false },
    { "::_Ext|get#half", "Ext.half", false },
    { "::_Id|constructor#", "new Id", false },
    { "Point_Point.", "new Point", false },
    { "Point_Point._<anonymous closure>", "new Point.<anonymous closure>", false },
    { "My_Class_My_Class.named_ctor", "new My_Class.named_ctor", false },
    { "My_Class_stat_m", "My_Class.stat_m", false },
    { "My_Class_[]", "My_Class.[]", false },
    { "My_Class_dyn_+", "My_Class.+", false },
    { "Limits_get_MAX", "Limits.MAX", false },
    { "_My_Class&Object&Mix@21156034_mixed_in", "Mix.mixed_in", false },
    { "A__hid@21156034_local_fn", "A._hid.local_fn", false },
    { "A_run", "A.run", false },
    { "A_run_visit", "A.run.visit", false },
    { "A_run_<anonymous closure>_<anonymous closure>",
      "A.run.<anonymous closure>.<anonymous closure>", false },
    { "_P@21156034__P@21156034._@21156034", "new _P._", false },
    { "_P@21156034_get__g@21156034", "_P._g", false },
    { "*dart.async__Future@5048458_then", "_Future.then", false },
    { "dart.core_int_parse", "int.parse", false },
    { "dart.core__IntegerImplementation@0150898_|", "_IntegerImplementation.|", false },
    { "dart._compact_hash__Map@3099033_[]=", "_Map.[]=", false },
    { "dart._internal_::_allocateTwoByteString", "allocateTwoByteString", false },
    { "kernel.ast_from_binary_BinaryBuilder_readByte", "BinaryBuilder.readByte", false },
    { "_fe_analyzer_shared.parser.parser_Parser_parseType", "Parser.parseType", false },
    { "vmservice_io_Server_shutdown", "Server.shutdown", false },
    { "InvokeDartCode", "stub InvokeDartCode", true },
    { "_iso_stub_AllocateArrayStub", "stub AllocateArrayStub", true },
    { "[Stub] Allocate _Node", "stub Allocate _Node", true },
    { "Library:'dart:core' Class: _Map@3099033", "stub Allocate _Map", true },
    { "TypeTestingStub_dart_io_RawSocket", "stub TypeTestingStub_dart_io_RawSocket", true },
};

static void names_dart_as_its_source_does(void **state)
{
    (void)state;
    check(dart, ARRAY_SIZE(dart), JIT_DART);
}

static void never_lengthens_a_cut_dart_name_much(void **state)
{
    (void)state;
    for (size_t i = 0; i < ARRAY_SIZE(dart); i++) {
        for (size_t size = 1, whole = strlen(dart[i].raw); size < 2 * whole; size++) {
            SCOPED_DEINIT(jit_table) struct jit_table table = { 0 };
            SCOPED_DEINIT(jit_namer) struct jit_namer namer = { 0 };
            const char *start = dart[i].raw + (size > whole ? size - whole : 0);
            uint32_t raw = jit_table_add_text(&table, start, size), flags;
            jit_table_add(&table, (struct jit_code){ .size = 1, .name = raw });
            SCOPED_FREE char *name =
                jit_namer_name(&namer, &table, table.codes.items, JIT_DART, &flags);
            assert_in_range(strlen(name), 0, whole + strlen("stub "));
        }
    }
}

static void drops_the_types_of_java_methods(void **state)
{
    (void)state;
    static const struct example java[] = {
        { "java.lang.String[] a.B$C.split(int, a.D)", "a.B$C.split", false },
        { "void Mixed.<init>()", "Mixed.<init>", false },
        { "StubRoutines (1)", "StubRoutines (1)", true },
        { "I2C/C2I adapters", "I2C/C2I adapters", true },
    };
    check(java, ARRAY_SIZE(java), JIT_HOTSPOT);
    check(&(struct example){ java[1].raw, java[1].raw, false }, 1, 0);
}

static void leaves_script_frames_to_their_reader(void **state)
{
    (void)state;
    static const struct example both[] = {
        { "py::spin:/app.py", JIT_CODE_NAME, true },
        { "[JIT] fib@app.rb:1", JIT_CODE_NAME, true },
        { "wasm[0]::function[3]", "wasm[0]::function[3]", false },
    };
    check(both, ARRAY_SIZE(both), JIT_PYTHON_IS_READ | JIT_RUBY_IS_READ);
    check(&(struct example){ both[0].raw, both[0].raw, false }, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_dart_as_its_source_does),
        cmocka_unit_test(never_lengthens_a_cut_dart_name_much),
        cmocka_unit_test(drops_the_types_of_java_methods),
        cmocka_unit_test(leaves_script_frames_to_their_reader),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
