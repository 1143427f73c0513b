// Initializes Python several times, and each time takes the pthread key that it has given up.
// With `reload` it also unloads the library, and takes its address.
// usage: python_again LIBPYTHON [reload]
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

static int unload(void *library)
{
    Dl_info place;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    return !dladdr(dlsym(library, "Py_Initialize"), &place) || dlclose(library) ||
           mmap(place.dli_fbase, 1 << 20, PROT_NONE, flags, -1, 0) == MAP_FAILED;
}

int main(int argc, char **argv)
{
    for (int round = 0; round < 3; round++) {
        void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
        if (!library)
            return 1;
        void (*initialize)(void) = dlsym(library, "Py_Initialize");
        int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
        int (*finalize)(void) = dlsym(library, "Py_FinalizeEx");

        char source[256];
        snprintf(source, sizeof(source),
                 "import time\n"
                 "def round_%d(end):\n"
                 "    while time.process_time() < end: sum(range(1000))\n"
                 "round_%d(time.process_time() + 0.5)\n",
                 round, round);
        initialize();
        pthread_key_t key;
        if (run(source) || finalize() || pthread_key_create(&key, NULL))
            return 1;
        if (argc > 2 && unload(library))
            return 2;
    }
    return 0;
}
