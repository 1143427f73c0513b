// Loads libcairn with dlopen(), records a thread that was there before, and unloads it again.
#include <dlfcn.h>

#include "library.h"

DEFINE_LEAF(in_thread)

static void *library;
static pthread_barrier_t go;

#define LOADED(name) ((__typeof__(name) *)dlsym(library, #name))

static void *run_thread(void *unused)
{
    pthread_barrier_wait(&go);
    LOADED(cairn_label_push)("label", NULL);
    in_thread(0.25);
    LOADED(cairn_label_pop)();
    return unused;
}

MODE(load)
{
    pthread_barrier_init(&go, NULL, 2);
    pthread_t thread = start_thread(run_thread, NULL);
    library = dlopen(arguments[0], RTLD_NOW);
    REQUIRE(library && !LOADED(cairn_start)(NULL));
    pthread_barrier_wait(&go);
    join_thread(thread);
    REQUIRE(!LOADED(cairn_save)("alone.cairn") && !dlclose(library));
    burn(0.05);
}
