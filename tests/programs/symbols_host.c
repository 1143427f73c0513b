// Loads, calls and unloads a library. Then runs each shell command, and does the same again.
// usage: symbols_host LIBRARY [COMMAND...]
#include <dlfcn.h>

#include "program.h"

FRAME static void use_library(const char *path)
{
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    void (*entry)(void) = dlsym(library, "library_entry");
    REQUIRE(entry);
    entry();
    REQUIRE(!dlclose(library));
}

int main(int argc, char **argv)
{
    use_library(argv[1]);
    for (int i = 2; i < argc; i++) {
        REQUIRE(!system(argv[i]));
        use_library(argv[1]);
    }
    return 0;
}
