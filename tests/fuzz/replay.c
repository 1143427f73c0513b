// Stands in for libFuzzer in the ordinary build: runs a target on the files that are named.
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "fuzz.h"

int main(int argc, char **argv)
{
    // Some findings are inputs that took all memory or never ended.
    setrlimit(RLIMIT_DATA, &(struct rlimit){ 1024 * MIB, 1024 * MIB });
    setrlimit(RLIMIT_CPU, &(struct rlimit){ 20, 20 });
    setenv("DEBUGINFOD_URLS", "", 1);
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "%s\n", argv[i]);
        fuzz_run(fuzz_read_file(argv[i]));
    }
    return 0;
}
