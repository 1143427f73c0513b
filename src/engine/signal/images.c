// Keeps track of execs, and words the notes about programs that could not be followed.
#include "engine/signal/images.h"

#include "base/clock.h"
#include "base/text.h"

enum {
    MAX_NOTES = 20,
    LOADING_NS = 100 * NS_PER_MS, // A program that is younger may still be about to report in.
    MAX_UNREPORTED_STARTUP_NS = 10 * NS_PER_MS,
};

#define TRY_BPF " The bpf engine, which needs root, can profile it."
#define TRY_PTRACE " Try --engine ptrace, or as root the bpf engine."

static const char *const explanations[OBSTACLE_COUNT] = {
    [OBSTACLE_NONE] = "was not followed: it did not load libcairn, or could not reach the recorder "
                      "as another user or from another IPC namespace." TRY_BPF,
    [OBSTACLE_STATIC] = "was not followed: it is statically linked." TRY_PTRACE,
    [OBSTACLE_FOREIGN] = "was not followed: it is not a 64-bit program that uses glibc." TRY_PTRACE,
    [OBSTACLE_PRIVILEGED] = "was not followed: it is set-user-id or set-group-id.",
    [OBSTACLE_NO_LIBRARY] = "was not followed: it could not read libcairn.so." TRY_BPF,
    [OBSTACLE_SECCOMP] = "was not followed under a seccomp filter that forbids sampling." TRY_BPF,
    [OBSTACLE_NO_TIMER] = "has threads that were not sampled: they could not get memory or a "
                          "timer. See `ulimit -v` and `ulimit -i`.",
    [OBSTACLE_TOO_MANY_THREADS] =
        "has more threads than the signal engine samples at once." TRY_BPF,
    [OBSTACLE_COARSE_TIMER] =
        "was sampled only at the scheduler's tick, because perf events are "
        "not available. Work that repeats in step with the tick is misjudged.",
    [OBSTACLE_BLOCKED_SIGNAL] =
        "has lost samples while it blocked every signal, even those that the "
        "C library reserves." TRY_BPF,
};

void images_deinit(struct images *images)
{
    VEC_FOR_EACH (image, &images->images)
        free(image->path);
    VEC_FOR_EACH (note, &images->notes)
        free(*note);
    vec_deinit(&images->images);
    vec_deinit(&images->notes);
    index_deinit(&images->by_pid);
}

void images_note(struct images *images, const char *name, enum obstacle obstacle,
                 const struct event_sink *sink)
{
    SCOPED_FREE char *text = alloc_format("%s %s", name, explanations[obstacle % OBSTACLE_COUNT]);
    VEC_FOR_EACH (note, &images->notes)
        if (!strcmp(*note, text))
            return;
    bool is_listed = images->notes.count < MAX_NOTES;
    event_deliver_note(sink, is_listed ? text : "There were more such programs than are listed.");
    if (is_listed)
        vec_push(&images->notes, TAKE(text));
}

static struct image *find_image(const struct images *images, uint32_t pid)
{
    struct index_probe probe = index_probe(&images->by_pid, hash_combine(0, pid));
    for (uint32_t row; (row = index_next(&probe)) != INDEX_NONE;)
        if (images->images.items[row].pid == pid)
            return &images->images.items[row];
    return NULL;
}

bool images_is_expected(const struct images *images, uint32_t pid)
{
    const struct image *image = find_image(images, pid);
    return image && image->path;
}

static struct image *image_of(struct images *images, uint32_t pid)
{
    struct image *image = find_image(images, pid);
    if (image)
        return image;
    index_add(&images->by_pid, hash_combine(0, pid), images->images.count);
    vec_push(&images->images, (struct image){ .pid = pid });
    return &images->images.items[images->images.count - 1];
}

static void give_up(struct images *images, struct image *image, const struct event_sink *sink)
{
    if (image->path)
        images_note(images, image->path, image->obstacle, sink);
    free(TAKE(image->path));
}

void images_expect(struct images *images, uint32_t pid, uint64_t time_ns, uint64_t cpu_ns,
                   enum obstacle obstacle, const char *path, const struct event_sink *sink)
{
    struct image *image = image_of(images, pid);
    if (image->start_ns > time_ns && obstacle == OBSTACLE_NONE)
        return; // The parent learns a spawned child's id late.
    give_up(images, image, sink);
    image->path = alloc_string(path);
    image->obstacle = obstacle;
    image->exec_ns = time_ns;
    image->exec_cpu_ns = cpu_ns;
}

void images_cancel(struct images *images, uint32_t pid)
{
    struct image *image = image_of(images, pid);
    free(TAKE(image->path));
}

uint64_t images_arrive(struct images *images, uint32_t pid, uint64_t time_ns, uint64_t cpu_ns,
                       const char *name, const struct event_sink *sink)
{
    struct image *image = image_of(images, pid);
    image->start_ns = time_ns;
    // A static program reports in if it links libcairn. Otherwise this is one that it has run.
    if (image->path &&
        (image->obstacle == OBSTACLE_NONE || text_starts_with(basename(image->path), name))) {
        free(TAKE(image->path));
        return cpu_ns - MIN(cpu_ns, image->exec_cpu_ns);
    }
    give_up(images, image, sink);
    // We have not heard of this exec, so the time may be an earlier program's.
    return cpu_ns < MAX_UNREPORTED_STARTUP_NS ? cpu_ns : 0;
}

void images_finish(struct images *images, const struct event_sink *sink)
{
    uint64_t now = clock_now_ns();
    VEC_FOR_EACH (image, &images->images)
        if (image->obstacle != OBSTACLE_NONE || image->exec_ns + LOADING_NS < now)
            give_up(images, image, sink);
}
