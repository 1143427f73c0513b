// From symbols to the names that users know.
#include "unit.h"

#include "base/text.h"
#include "symbols/symbol_name.h"

typedef const char *const name_pair[2];

static void assert_names(const name_pair *pairs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        SCOPED_FREE char *name = symbol_name_create(pairs[i][0]);
        assert_string_equal(name, pairs[i][1] ? pairs[i][1] : pairs[i][0]);
    }
}

static void clones_and_versions_count_as_the_function(void **state)
{
    (void)state;
    static const name_pair pairs[] = {
        { "work.cold", "work" },
        { "work.cold.1", "work" },
        { "work.part.0.isra.0.cold", "work" },
        { "work.constprop.12", "work" },
        { "work.lto_priv.0", "work" },
        { "work.llvm.1234567890", "work" },
        { "memcpy@@GLIBC_2.14", "memcpy" },
        { "__GI__dl_catch_error", "_dl_catch_error" },
        { "_ZN2ns4workEi.isra.0.cold", "ns::work" },
        { "main.worker.func1", NULL },
        { "main.coldStart", NULL },
        { "main.part.Len", NULL },
        { ".cold", NULL },
        { "", NULL },
    };
    assert_names(pairs, ARRAY_SIZE(pairs));
}

static void cpp_names_lose_parameters_return_types_and_tags(void **state)
{
    (void)state;
    static const name_pair pairs[] = {
        { "_ZNK2ns4Type6methodEid", "ns::Type::method" },
        { "_ZN8geometry5blendImEET_S1_S1_", "geometry::blend<unsigned long>" },
        { "_ZN2ns4nameB5cxx11Ev", "ns::name" },
        { "_ZN12_GLOBAL__N_11A1fEv", "(anonymous namespace)::A::f" },
        { "_ZN1AclEi", "A::operator()" },
        { "_ZN1AD2Ev", "A::~A" },
        { "_ZZNK1A3runEPFviEENKUliE_clEi", "A::run::{lambda(int)#1}::operator()" },
        { "_ZZZ1fvENKUlvE_clEvENKUlvE_clEv",
          "f::{lambda()#1}::operator()::{lambda()#1}::operator()" },
        { "_ZN3BoxIFviEE3getEv", "Box<void (int)>::get" },
        { "_Z4callIJidEEvDpT_", "call<int, double>" },
        { "_Znwm", "operator new" },
        { "_Zgarbage", NULL },
    };
    assert_names(pairs, ARRAY_SIZE(pairs));
}

static void rust_names_lose_their_hashes(void **state)
{
    (void)state;
    static const name_pair pairs[] = {
        { "_ZN4shop4Cart5total17h0123456789abcdefE", "shop::Cart::total" },
        { "_ZN4shop4Cart5total17h0123456789abcdefE.llvm.42", "shop::Cart::total" },
        { "_ZN42_$LT$shop..Cart$u20$as$u20$shop..Price$GT$3sum17h0123456789abcdefE",
          "<shop::Cart as shop::Price>::sum" },
        { "_RNvNtCs1234_4shop5stock5count", "shop::stock::count" },
        { "_RNvMCs1234_4shopNtB2_4Cart5total", "shop::Cart::total" },
        { "_RNvXCs1234_4shopNtB2_4CartNtB2_5Price3sum", "<shop::Cart as shop::Price>::sum" },
    };
    assert_names(pairs, ARRAY_SIZE(pairs));
}

/** Prints template arguments in which each pair holds the one before it twice. */
static void print_doubling_types(FILE *stream)
{
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    fputs("1PIiiE", stream);
    for (const char *digit = digits + 2; *digit; digit++)
        fprintf(stream, "S1_IS%c_S%c_E", *digit, *digit);
}

static void symbols_that_explode_stay_mangled(void **state)
{
    (void)state;
    static const name_pair frames[] = { { "_Z1fI1TI", "EEvv" }, { "_Z1fIDp1TI", "EEvv" } };
    for (size_t i = 0; i < ARRAY_SIZE(frames); i++) {
        char symbol[1024];
        FILE *stream = fmemopen(symbol, sizeof(symbol), "w");
        fputs(frames[i][0], stream);
        print_doubling_types(stream);
        fputs(frames[i][1], stream);
        fclose(stream);
        assert_names(&(name_pair){ symbol, NULL }, 1);
    }

    static char deep[100000] = "_Z1fI";
    memset(deep + strlen(deep), 'P', sizeof(deep) - strlen(deep) - 1);
    assert_names(&(name_pair){ deep, NULL }, 1);
    deep[4000] = '\0';
    assert_names(&(name_pair){ deep, NULL }, 1);
}

static void long_symbols_are_demangled(void **state)
{
    (void)state;
    SCOPED_FREE char *symbol = alloc_format("_ZN2ns2000n%01999dEv", 7);
    SCOPED_FREE char *name = symbol_name_create(symbol);
    assert_true(text_starts_with(name, "ns::n000") && text_ends_with(name, "007"));
}

static void the_best_known_alias_wins(void **state)
{
    (void)state;
    static const struct alias better_and_worse[][2] = {
        { { .name = "write", .is_weak = true }, { .name = "__write" } },
        { { .name = "_IO_file_write", .is_exported = true }, { .name = "new_write" } },
        { { .name = "lseek64" }, { .name = "llseek", .is_obsolete = true } },
        { { .name = "memcmp" }, { .name = "bcmp", .is_weak = true } },
        { { .name = "open" }, { .name = "open64" } },
        { { .name = "strtol" }, { .name = "strtoq" } },
    };
    for (size_t i = 0; i < ARRAY_SIZE(better_and_worse); i++) {
        assert_true(alias_is_better(&better_and_worse[i][0], &better_and_worse[i][1]));
        assert_false(alias_is_better(&better_and_worse[i][1], &better_and_worse[i][0]));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(clones_and_versions_count_as_the_function),
        cmocka_unit_test(cpp_names_lose_parameters_return_types_and_tags),
        cmocka_unit_test(rust_names_lose_their_hashes),
        cmocka_unit_test(symbols_that_explode_stay_mangled),
        cmocka_unit_test(long_symbols_are_demangled),
        cmocka_unit_test(the_best_known_alias_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
