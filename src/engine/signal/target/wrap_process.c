// What only the shared library has, apart from the other wrappers.
#include <gnu/libc-version.h>
#include <link.h>
#include <unistd.h>

#include "engine/signal/target/listener.h"
#include "engine/signal/target/process.h"
#include "engine/signal/target/thread.h"
#include "engine/signal/target/wrap.h"

const struct sampler_api *const cairn_shared_sampler = &own_sampler;

/** They are in effect if this library comes before the C library in the search order. */
bool process_has_wrappers(void)
{
    struct dl_find_object own, libc;
    if (_dl_find_object((void *)process_has_wrappers, &own) ||
        _dl_find_object((void *)gnu_get_libc_version, &libc))
        return false;
    const struct link_map *map = libc.dlfo_link_map;
    while (map && map != own.dlfo_link_map)
        map = map->l_prev;
    return map;
}

DEFINE_REAL(_exit)

WRAPPER void _exit(int status)
{
    thread_settle();
    real__exit()(status);
    __builtin_unreachable();
}

/** AddressSanitizer ends a program in which any library is loaded before its own. */
WRAPPER const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
