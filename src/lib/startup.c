// What happens when the library is loaded, at a fork and at exit; and the CAIRN_* variables.
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "engine/signal/target/channel.h"
#include "engine/signal/target/process.h"
#include "lib/emit.h"
#include "lib/flight.h"
#include "lib/line.h"

// A program that profiles itself from start to exit needs more room than a flight recorder.
static const uint64_t whole_run_buffer = 256 * MIB;

static void after_fork(void)
{
    KEEP_ERRNO_IN_SCOPE();
    flight_after_fork();
    self_after_fork();
}

void api_prepare(void)
{
    static atomic_bool has_run;
    if (has_run || atomic_exchange(&has_run, true))
        return;
    process_start();
    self_prepare();
    pthread_atfork(NULL, NULL, after_fork);
    if (channel_is_heard())
        emit_sinks |= EMIT_TO_RECORDER;
}

/** The library never prints unasked, so a bad value is noted in the recording. */
static void complain(struct line *note, const char *name)
{
    line_add(note, note->size ? " " : "");
    line_add(note, name);
    line_add(note, " has a value that is not valid, and was ignored.");
}

/** A whole number, with K, M or G for powers of 1024. 0 if it is absent or bad. */
static uint64_t number_in(const char *name, uint64_t least, uint64_t most, struct line *note)
{
    static const char units[] = "KkMmGg";
    const char *text = secure_getenv(name);
    if (!text || !*text)
        return 0;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    if (unit && number <= UINT32_MAX) {
        number <<= 10 * ((unit - units) / 2 + 1);
        end++;
    }
    if (*text >= '0' && *text <= '9' && !*end && number >= least && number <= most)
        return number;
    complain(note, name);
    return 0;
}

/** "USR2", "SIGUSR2" or "12". 0 if it is absent or cannot be caught. */
static int signal_in(const char *name, struct line *note)
{
    const char *text = secure_getenv(name);
    if (!text || !*text)
        return 0;
    text += strncasecmp(text, "SIG", 3) ? 0 : 3;
    char *end;
    long given = strtol(text, &end, 10);
    for (int number = 1; number < NSIG; number++) {
        const char *known = sigabbrev_np(number);
        if ((*end ? known && !strcasecmp(text, known) : given == number) &&
            flight_can_use_signal(number))
            return number;
    }
    complain(note, name);
    return 0;
}

static void on_pause_signal(int number)
{
    (void)number;
    flight_toggle();
}

static void start_as_told(const char *output, struct line *note)
{
    uint64_t rate = number_in("CAIRN_RATE", 1, FLIGHT_HIGHEST_RATE, note);
    uint64_t buffer_bytes =
        number_in("CAIRN_BUFFER_SIZE", FLIGHT_LEAST_BUFFER, FLIGHT_LARGEST_BUFFER, note);
    struct cairn_start_opts opts = {
        .size = sizeof(opts),
        .period_ns = rate ? NS_PER_S / rate : 0,
        .buffer_bytes = buffer_bytes ?: whole_run_buffer,
        .max_depth = number_in("CAIRN_MAX_DEPTH", 1, WALK_MAX_DEPTH, note),
        .save_signal = signal_in("CAIRN_SAVE_SIGNAL", note),
        .threads = secure_getenv("CAIRN_THREADS"),
        .output = output,
    };
    if (opts.threads && strlen(opts.threads) >= FLIGHT_FILTER_SIZE) {
        complain(note, "CAIRN_THREADS");
        opts.threads = NULL;
    }
    uint64_t seconds = number_in("CAIRN_DURATION", 1, UINT32_MAX, note);
    bool is_paused = number_in("CAIRN_PAUSED", 0, 1, note);
    int pause_signal = signal_in("CAIRN_PAUSE_SIGNAL", note);

    struct cairn_error *error = cairn_start(&opts);
    if (error) {
        cairn_error_destroy(error);
        return;
    }
    line_copy(flight.note, sizeof(flight.note), note->text);
    flight.deadline_ns = seconds ? flight.start_ns + seconds * NS_PER_S : 0;
    if (is_paused)
        cairn_pause();
    if (pause_signal)
        sigaction(pause_signal,
                  &(struct sigaction){ .sa_handler = on_pause_signal, .sa_flags = SA_RESTART },
                  NULL);
}

__attribute__((constructor)) static void on_load(void)
{
    KEEP_ERRNO_IN_SCOPE();
    api_prepare();
    char text[FLIGHT_NOTE_SIZE];
    struct line note = line_over(text, sizeof(text));
    bool handles_crashes = number_in("CAIRN_CRASH_HANDLER", 0, 1, &note);
    const char *output = secure_getenv("CAIRN_OUTPUT");
    if (output && *output)
        start_as_told(output, &note);
    if (handles_crashes)
        cairn_error_destroy(cairn_crash_handler_install(STDERR_FILENO));
}

__attribute__((destructor)) static void on_exit_or_unload(void)
{
    if (!flight.output[0] || channel.is_abandoned)
        return;
    cairn_pause(); // After a stop, the signal to save on could end the process halfway.
    flight_save_output();
}
