// A server loop that keeps its last seconds in memory, and saves them when a request is slow.
//
//     build/examples/slow_requests && build/cairn report --tree --tag /search slow-1.cairn
#include <cairn.h>
#include <stdio.h>
#include <stdlib.h>

enum { REQUEST_COUNT = 400, SLOW_NS = 30 * 1000 * 1000 };

struct request {
    int id;
    const char *route;
    long rows;
};

/** Stands for accept() and read(). One request asks for far more than the others. */
static struct request receive(int id)
{
    if (id == 300)
        return (struct request){ id, "/search", 100000000 };
    return (struct request){ id, id % 3 ? "/item" : "/home", 300000 };
}

__attribute__((noinline)) static void scan_rows(long rows)
{
    uint64_t hash = 1;
    for (long row = 0; row < rows; row++)
        hash = hash * 6364136223846793005U + (hash >> 33) + (uint64_t)row;
    volatile uint64_t result = hash;
    (void)result;
}

static void handle(const struct request *request)
{
    static struct cairn_counter rows_read = { .name = "rows read" };
    CAIRN_LABEL_WITH("GET", request->route, "Network", 0);
    scan_rows(request->rows);
    cairn_counter_add(&rows_read, request->rows);
}

static void mark(const struct request *request, uint64_t start_ns)
{
    static const struct cairn_field fields[] = {
        { "id", "Request", CAIRN_FIELD_INTEGER },
        { "route", "Route", CAIRN_FIELD_TEXT },
    };
    static const struct cairn_schema schema = { "Request", fields, 2 };
    const union cairn_value values[] = { { .integer = request->id }, { .text = request->route } };
    cairn_marker_add(&(struct cairn_marker){ .size = sizeof(struct cairn_marker),
                                             .name = "request",
                                             .phase = CAIRN_INTERVAL,
                                             .time_ns = start_ns,
                                             .schema = &schema,
                                             .values = values });
}

/** The server goes on, whatever becomes of its profiler. */
static void warn_if(struct cairn_error *error)
{
    if (error)
        fprintf(stderr, "slow_requests: %s\n", cairn_error_message(error));
    cairn_error_destroy(error);
}

int main(void)
{
    // A mebibyte holds a few seconds of one busy thread.
    struct cairn_start_opts opts = { .size = sizeof(opts), .buffer_bytes = 1 << 20 };
    warn_if(cairn_start(&opts));

    for (int id = 1; id <= REQUEST_COUNT; id++) {
        struct request request = receive(id);
        uint64_t start_ns = cairn_now();
        cairn_tag_set(request.route);
        handle(&request);
        cairn_tag_set(NULL);
        mark(&request, start_ns);

        uint64_t elapsed_ns = cairn_now() - start_ns;
        if (elapsed_ns > SLOW_NS) {
            printf("Request %d took %.0f ms; saving.\n", id, (double)elapsed_ns / 1e6);
            warn_if(cairn_save("slow-%n.cairn"));
        }
    }
    return EXIT_SUCCESS;
}
