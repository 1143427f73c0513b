// Writes the flight recorder's ring as a .cairn file of stored chunks. Async-signal-safe.
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/boot_id.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/scope.h"
#include "engine/signal/target/channel.h"
#include "lib/emit.h"
#include "lib/flight.h"
#include "lib/line.h"
#include "lib/quiet_write.h"
#include "lib/scratch.h"
#include "profile/chunk.h"

enum { CHUNK_TARGET_SIZE = 256 * KIB, NOTE_SIZE = 256, MODE_CPU = 0 };
_Static_assert(CHUNK_TARGET_SIZE + RING_MAX_RECORD_SIZE <= SCRATCH_BYTES, "a chunk fits");

struct file {
    int fd;
    int error_number;
    uint32_t recording, sequence;
    uint32_t string_count; // all are in the first chunk, where ids count from 0
    struct encoder chunk;
};

static void write_bytes(struct file *file, const void *bytes, size_t size)
{
    if (!file->error_number && !io_write_all(file->fd, bytes, size))
        file->error_number = errno;
}

static void flush_chunk(struct file *file)
{
    uint32_t size = encoder_size(&file->chunk);
    struct chunk_header header = {
        .recording = file->recording,
        .sequence = file->sequence++,
        .codec = CHUNK_STORED,
        .records_size = size,
        .payload_size = size,
    };
    chunk_seal(&header, file->chunk.start);
    write_bytes(file, &header, sizeof(header));
    write_bytes(file, file->chunk.start, size);
    file->chunk.at = file->chunk.start;
}

static uint32_t put_string(struct file *file, const char *text)
{
    if (!*text)
        return 0;
    uint8_t *payload = encode_record_begin(&file->chunk, RECORD_STRING);
    encode_sleb(&file->chunk, 1); // its id, after the last
    encode_bytes(&file->chunk, text, strlen(text));
    encode_record_end(&file->chunk, payload);
    return ++file->string_count;
}

static void put_numbers(struct file *file, enum record_type type, const uint64_t *numbers,
                        size_t count)
{
    uint8_t *payload = encode_record_begin(&file->chunk, type);
    for (size_t i = 0; i < count; i++)
        encode_uleb(&file->chunk, numbers[i]);
    encode_record_end(&file->chunk, payload);
}

static void put_note(struct file *file, const char *text)
{
    if (*text)
        put_numbers(file, RECORD_NOTE, &(uint64_t){ put_string(file, text) }, 1);
}

static void put_count_note(struct file *file, uint64_t count, const char *rest)
{
    char text[NOTE_SIZE];
    struct line line = line_over(text, sizeof(text));
    line_add_number(&line, count, 10, 1);
    line_add(&line, rest);
    put_note(file, count ? text : "");
}

static void put_description(struct file *file, const struct ring *ring, uint64_t now_ns)
{
    struct utsname system = { 0 };
    uname(&system);
    char text[NOTE_SIZE];
    struct line release = line_over(text, sizeof(text));
    line_add(&release, "Linux ");
    line_add(&release, system.release);

    uint64_t meta[9] = { put_string(file, "signal") };
    meta[1] = put_string(file, program_invocation_name);
    meta[2] = put_string(file, ARCH_NAME);
    meta[3] = put_string(file, text);
    meta[4] = put_string(file, boot_id_read((char[BOOT_ID_SIZE]){ 0 }));
    meta[5] = MODE_CPU;
    meta[6] = flight.period_ns;
    meta[7] = flight.start_unix_ns;
    meta[8] = MIN(flight.stop_ns ?: now_ns, flight.deadline_ns ?: UINT64_MAX) - flight.start_ns;
    put_numbers(file, RECORD_META, meta, ARRAY_SIZE(meta));

    put_note(file, flight.note);
    put_count_note(file, ring->recycled,
                   " older records have made way in the flight recorder's buffer.");
    put_count_note(file, ring->dropped,
                   " records were dropped, because their writers would have had to wait.");
    if (channel_has_reported(OBSTACLE_COARSE_TIMER))
        put_note(file, "The program was sampled only at the scheduler's tick, because perf events "
                       "are not available.");
    if (channel_has_reported(OBSTACLE_SECCOMP))
        put_note(file, "Sampling stopped where the program installed a seccomp filter that forbids "
                       "libcairn's system calls.");
    if (channel_has_reported(OBSTACLE_BLOCKED_SIGNAL))
        put_note(file, "Samples are missing where a thread blocked all signals.");
    if (channel_has_reported(OBSTACLE_NO_TIMER) || channel_has_reported(OBSTACLE_TOO_MANY_THREADS))
        put_note(file, "Some threads were not sampled: there were too many, or they could not get "
                       "memory or a timer.");

    uint8_t *payload = encode_record_begin(&file->chunk, RECORD_LIVE_PROCESS);
    encode_uleb(&file->chunk, flight.start_ns);
    encode_uleb(&file->chunk, getpid());
    encode_text(&file->chunk, program_invocation_short_name, NOTE_SIZE);
    encode_record_end(&file->chunk, payload);
}

static void flush_if_full(struct file *file)
{
    if (encoder_size(&file->chunk) >= CHUNK_TARGET_SIZE)
        flush_chunk(file);
}

/** Returns 0, or the number of the error. */
static int write_file(int fd, const struct ring *ring, struct scratch *scratch)
{
    uint64_t now = clock_now_ns();
    struct file file = { .fd = fd,
                         .recording = (uint32_t)now,
                         .chunk = encoder_over(scratch->bytes, SCRATCH_BYTES) };
    struct file_header header = file_header_current();
    write_bytes(&file, &header, sizeof(header));
    put_description(&file, ring, now);

    size_t position = 0;
    for (const struct self *self; (self = self_next(&position)); flush_if_full(&file)) {
        uint8_t *payload = encode_record_begin(&file.chunk, RECORD_LIVE_THREAD);
        emit_encode_thread(&file.chunk, self, now, false);
        encode_record_end(&file.chunk, payload);
    }

    struct ring_reader reader = ring_read_from_newest(ring);
    for (size_t size; !file.error_number && (size = ring_read(&reader, file.chunk.at));
         flush_if_full(&file))
        file.chunk.at += size;

    put_numbers(&file, RECORD_END, NULL, 0);
    flush_chunk(&file);
    return file.error_number;
}

static void expand_path(struct line *path, const char *pattern, uint64_t serial)
{
    for (const char *at = pattern; *at; at++) {
        if (at[0] == '%' && (at[1] == 'p' || at[1] == 'n'))
            line_add_number(path, *++at == 'p' ? (uint64_t)getpid() : serial, 10, 1);
        else
            line_add_byte(path, at[0] == '%' && at[1] == '%' ? *++at : *at);
    }
}

struct cairn_error *cairn_save(const char *path)
{
    static _Atomic uint64_t save_count;
    KEEP_ERRNO_IN_SCOPE();
    const struct ring *ring = flight.ring;
    if (!ring || !flight.epoch)
        return api_error("cannot save: the flight recorder was not started in this process", NULL,
                         0);
    if (!path && !flight.output[0])
        return api_error("cannot save: there is neither a path nor an output option", NULL, 0);
    QUIET_WRITES_IN_SCOPE();
    SCOPED(scratch) struct scratch *scratch = scratch_claim();
    if (!scratch)
        return api_error("cannot save", path, ENOMEM);

    uint64_t serial = ++save_count;
    struct line name = line_over(scratch->text[0], SCRATCH_PATH_SIZE);
    expand_path(&name, path ?: flight.output, serial);
    struct line temporary = line_over(scratch->text[1], SCRATCH_PATH_SIZE);
    line_add(&temporary, name.text);
    expand_path(&temporary, ".%p-%n.part", serial);
    if (temporary.is_cut || !name.size)
        return api_error("cannot write", name.text, name.size ? ENAMETOOLONG : ENOENT);

    // A device, a pipe and what a link leads to are written in place.
    struct stat status;
    bool is_in_place = !lstat(name.text, &status) && !S_ISREG(status.st_mode);
    long fd = MACHINE_SYSCALL(
        SYS_openat, AT_FDCWD, is_in_place ? name.text : temporary.text,
        O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY | (is_in_place ? O_TRUNC : O_EXCL), 0600);
    if (fd < 0)
        return api_error("cannot write", name.text, (int)-fd);
    int problem = write_file((int)fd, ring, scratch);
    int close_problem = (int)-MACHINE_SYSCALL(SYS_close, fd);
    problem = problem ?: close_problem;
    if (!is_in_place && (problem || rename(temporary.text, name.text))) {
        problem = problem ?: errno;
        unlink(temporary.text);
    }
    return problem ? api_error("cannot write", name.text, problem) : NULL;
}
