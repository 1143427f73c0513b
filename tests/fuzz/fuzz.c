// The parts of inputs, the seeds, and libFuzzer's entry points.
#include "fuzz.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include "base/io.h"
#include "base/text.h"
#include "symbols/workshop.h"

static const char part_mark[4] = "\xf5PT\xf5";

static VEC(void *) borrowed;
static const char *seed_folder;
static unsigned seed_count;

void *fuzz_alloc(size_t size)
{
    void *memory = size ? alloc_zeroed(size, 1) : NULL;
    vec_push(&borrowed, memory);
    return memory;
}

static void free_borrowed_after(size_t kept)
{
    while (borrowed.count > kept)
        free(borrowed.items[--borrowed.count]);
}

struct cursor fuzz_part(struct cursor *input)
{
    size_t left = cursor_left(input);
    const uint8_t *mark = left ? memmem(input->at, left, part_mark, sizeof(part_mark)) : NULL;
    size_t size = mark ? (size_t)(mark - input->at) : left;
    void *copy = fuzz_alloc(size);
    if (copy)
        memcpy(copy, input->at, size);
    cursor_take(input, mark ? size + sizeof(part_mark) : size);
    return cursor_over(copy, size);
}

struct cursor fuzz_read_file(const char *path)
{
    SCOPED_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status = { 0 };
    if (fd < 0 || fstat(fd, &status))
        fail_msg("cannot read %s", path);
    void *bytes = fuzz_alloc(status.st_size);
    assert_int_equal(io_read_all(fd, bytes, status.st_size), status.st_size);
    return cursor_over(bytes, status.st_size);
}

bool fuzz_run(struct cursor input)
{
    size_t kept = borrowed.count;
    bool is_accepted = fuzz_one(input);
    free_borrowed_after(kept);
    return is_accepted;
}

void fuzz_add_seed(const struct cursor *parts, size_t count)
{
    SCOPED_FREE char *seed = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&seed, &size);
    for (size_t i = 0; i < count; i++) {
        if (i)
            fwrite(part_mark, sizeof(part_mark), 1, out);
        if (cursor_left(&parts[i]))
            fwrite(parts[i].at, cursor_left(&parts[i]), 1, out);
    }
    fclose(out);

    seed_count++;
    if (seed_folder) {
        SCOPED_FREE char *path = alloc_format("%s/seed-%u", seed_folder, seed_count);
        SCOPED_FD int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
        assert_true(io_write_all(fd, seed, size));
    }
    if (!fuzz_run(cursor_over(seed, size)))
        fail_msg("seed %u does not get through the parser, so fuzzing would not either",
                 seed_count);
}

static void seeds_get_through(void **state)
{
    (void)state;
    fuzz_make_seeds();
    free_borrowed_after(0);
    assert_true(seed_count > 0);
}

void fuzz_check_seeds(const char *folder)
{
    seed_folder = folder;
    const struct CMUnitTest tests[] = { cmocka_unit_test(seeds_get_through) };
    if (cmocka_run_group_tests(tests, workshop_enter, workshop_leave))
        exit(1);
}

/** libFuzzer's own limit goes by the clock, so a busy machine would cut the work short. */
static void stop_after_cpu_time(time_t seconds)
{
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 }; // exits well
    timer_t timer;
    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) ||
        timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_sec = seconds }, NULL)) {
        perror("cannot limit the CPU time");
        exit(1);
    }
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    setenv("DEBUGINFOD_URLS", "", 1);
    if (*argc == 3 && !strcmp((*argv)[1], "--seeds")) {
        fuzz_check_seeds((*argv)[2]);
        exit(0);
    }
    static const char limit_flag[] = "--cpu-seconds="; // libFuzzer ignores what has two dashes.
    if (*argc > 1 && text_starts_with((*argv)[1], limit_flag))
        stop_after_cpu_time(strtol((*argv)[1] + strlen(limit_flag), NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_run(cursor_over(data, size));
    return 0;
}
