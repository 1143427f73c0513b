// Initializes Python several times, and each time takes the pthread key that it has given up.
// usage: python_again LIBPYTHON
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL) : NULL;
    if (!library)
        return 1;
    void (*initialize)(void) = dlsym(library, "Py_Initialize");
    int (*run)(const char *) = dlsym(library, "PyRun_SimpleString");
    int (*finalize)(void) = dlsym(library, "Py_FinalizeEx");

    for (int round = 0; round < 3; round++) {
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
    }
    return 0;
}
