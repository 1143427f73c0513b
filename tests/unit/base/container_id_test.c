// The names that container runtimes give to cgroups.
#include <string.h>

#include "base/container_id.h"
#include "unit.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define OUTER "ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"

static void the_innermost_id_is_found(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "0::/system.slice/docker-" ID ".scope\n",
        "12:cpu,cpuacct:/docker/" ID "\n0::/\n",
        "0::/kubepods.slice/kubepods-pod12ab_34cd.slice/cri-containerd-" ID ".scope\n",
        "0::/system.slice/containerd.service/kubepods-pod1.slice:cri-containerd:" ID,
        "0::/machine.slice/libpod-" ID ".scope/container\n",
        "0::/docker/" OUTER "/kubepods/besteffort/pod1/" ID "\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct container_id id = container_id_parse(texts[i]);
        assert_string_equal(id.text, ID);
    }
}

static void other_cgroups_have_none(void **state)
{
    (void)state;
    static const char *const texts[] = {
        "", ID, "0::/\n", "0::/" ID "0\n", "0::/machine.slice/libpod-conmon-" ID ".scope\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        struct container_id id = container_id_parse(texts[i]);
        assert_string_equal(id.text, "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_innermost_id_is_found),
        cmocka_unit_test(other_cgroups_have_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
