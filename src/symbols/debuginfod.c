// The client library is loaded on first use: with curl and TLS behind it, linking it would cost
// every start of cairn several milliseconds.
#include "symbols/debuginfod.h"

#include <elfutils/debuginfod.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/library.h"
#include "base/vec.h"

#define MAX_STALL_NS (5 * NS_PER_S)
#define MAX_DOWNLOAD_NS (60 * NS_PER_S)
#define PAUSE_NS (600 * NS_PER_S)

static struct {
    bool was_tried;
    LIBRARY_POINTER(debuginfod_, begin);
    LIBRARY_POINTER(debuginfod_, set_progressfn);
    LIBRARY_POINTER(debuginfod_, find_debuginfo);
    LIBRARY_POINTER(debuginfod_, find_executable);
    debuginfod_client *client; // kept, because it holds the connections
} library;

static struct {
    uint64_t start_ns;
    uint64_t progress_ns; // when bytes last arrived
    long received;
} download;

static uint64_t paused_until_ns;

/** The library calls this about once a second, and cancels the download on a true result. */
static int is_overdue(debuginfod_client *client, long received, long total)
{
    (void)client;
    (void)total;
    uint64_t now_ns = clock_now_ns();
    // Until a server answers, `received` counts these calls instead of bytes.
    if (labs(received - download.received) > 1)
        download.progress_ns = now_ns;
    download.received = received;
    if (now_ns - download.progress_ns > MAX_STALL_NS ||
        now_ns - download.start_ns > MAX_DOWNLOAD_NS)
        paused_until_ns = now_ns + PAUSE_NS;
    return debuginfod_is_paused();
}

/**
 * Version 0.192 calls is_overdue() only once a server has answered, and would wait 270 seconds for
 * that. Other threads may be reading the environment, so this leaves the old array as it is.
 */
static void shorten_timeouts(void)
{
    static char timeout[] = "DEBUGINFOD_TIMEOUT=6", retries[] = "DEBUGINFOD_RETRY_LIMIT=0";
    static VEC(char *) variables;
    for (char **variable = environ; *variable; variable++)
        vec_push(&variables, *variable);
    char *const last[] = { timeout, retries, NULL }; // The user's own come first, and so count.
    vec_append(&variables, last, ARRAY_SIZE(last));
    __atomic_store_n(&environ, variables.items, __ATOMIC_RELEASE);
}

static void load_library(void)
{
    shorten_timeouts();
    library.was_tried = true;
    const struct library_function functions[] = {
        LIBRARY_FUNCTION(library, debuginfod_, begin),
        LIBRARY_FUNCTION(library, debuginfod_, set_progressfn),
        LIBRARY_FUNCTION(library, debuginfod_, find_debuginfo),
        LIBRARY_FUNCTION(library, debuginfod_, find_executable),
    };
    if (library_load("libdebuginfod.so.1", functions, ARRAY_SIZE(functions)) &&
        (library.client = library.begin()))
        library.set_progressfn(library.client, is_overdue);
}

struct elf_file *debuginfod_fetch(enum debuginfod_artifact artifact, const struct build_id *id)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    if (!urls || !*urls || !id->size || debuginfod_is_paused())
        return NULL;
    if (!library.was_tried)
        load_library();
    if (!library.client)
        return NULL;

    download.start_ns = download.progress_ns = clock_now_ns();
    download.received = 0;
    __auto_type find =
        artifact == DEBUGINFOD_EXECUTABLE ? library.find_executable : library.find_debuginfo;
    int fd = find(library.client, id->bytes, id->size, NULL);
    if (fd < 0) {
        if (clock_now_ns() - download.start_ns > MAX_STALL_NS)
            paused_until_ns = clock_now_ns() + PAUSE_NS;
        return NULL;
    }

    SCOPED(elf_file) struct elf_file *file = NULL;
    error_destroy(elf_file_from_fd(fd, &file));
    return file && build_id_equal(&file->build_id, id) ? TAKE(file) : NULL;
}

bool debuginfod_is_paused(void)
{
    return clock_now_ns() < paused_until_ns;
}
