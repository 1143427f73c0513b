// A JIT compiler that does what its arguments say, one after the other. It prints its process id.
//
// Its code lies in slots of 0x100 bytes from 0x10000000, and calls one of three C functions, which
// tell a test what each sample's generated frame should be called.
//
//   run SLOT PHASE       runs the code in the slot, which calls phase_PHASE()
//   map TEXT             appends to the perf map
//   await SLOT           runs the code in the slot, in no phase, until that text has been read
//   shell COMMAND        runs a command, in which $MAP is the perf map's path
//   dump prompt|late     begins a jitdump, whose records are written at once or only at exit
//   load SLOT NAME       these three add records to it
//   move SLOT SLOT
//   line SLOT LINE
//   junk                 damages it
//   fork                 goes on in a child, with a perf map of its own, and waits for that
//   return               ends that child; its parent goes on from here
//   cd FOLDER            makes that folder and enters it
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

enum { BASE = 0x10000000, SLOT_SIZE = 0x100, PAGE = 4096 };
enum { LOAD, MOVE, DEBUG_INFO };

// push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };

static char map_path[64];
static int map_reads = -1; // has an event for each since the last text was added
static FILE *dump;

#define DEFINE_PHASE(number)                                                                       \
    FRAME static void phase_##number(void)                                                         \
    {                                                                                              \
        burn(0.1);                                                                                 \
    }
DEFINE_PHASE(1)
DEFINE_PHASE(2)
DEFINE_PHASE(3)

static uint64_t slot_addr(const char *slot)
{
    return BASE + strtoul(slot, NULL, 10) * SLOT_SIZE;
}

static void (*const phases[])(void) = { phase_1, phase_2, phase_3 };

FRAME static void run(const char *slot, void (*callee)(void))
{
    void *addr = memcpy((void *)slot_addr(slot), code, sizeof(code));
    ((void (*)(void (*)(void)))addr)(callee);
    NO_TAIL_CALL();
}

static void append_to_map(const char *text)
{
    FILE *map = fopen(map_path, "a");
    close(map_reads);
    map_reads = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    REQUIRE(map && inotify_add_watch(map_reads, map_path, IN_ACCESS) >= 0);
    REQUIRE(fputs(text, map) >= 0 && !fclose(map));
}

/** A recorder looks at the map only when it has samples in generated code. */
static void await_reader(void)
{
    while (read(map_reads, &(struct inotify_event){ 0 }, sizeof(struct inotify_event)) < 0)
        burn(0.001);
}

static void choose_map(void)
{
    snprintf(map_path, sizeof(map_path), "/tmp/perf-%d.map", getpid());
    REQUIRE(!setenv("MAP", map_path, 1));
}

static void put(const void *bytes, size_t size)
{
    REQUIRE(!size || fwrite(bytes, size, 1, dump) == 1);
}

static void begin_dump(const char *manner)
{
    char path[64];
    snprintf(path, sizeof(path), "jit-%d.dump", getpid());
    REQUIRE((dump = fopen(path, "w+")));
    REQUIRE(mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) != MAP_FAILED);
    if (!strcmp(manner, "prompt"))
        setvbuf(dump, NULL, _IONBF, 0);
    uint32_t header[10] = { 0x4A695444, 1, sizeof(header), 62, 0, getpid() };
    put(header, sizeof(header));
}

static void put_record(uint32_t type, const uint64_t *words, size_t size, const char *text)
{
    size_t text_size = text ? strlen(text) + 1 : 0, code_size = type == LOAD ? sizeof(code) : 0;
    uint64_t header[2] = { (sizeof(header) + size + text_size + code_size) << 32 | type,
                           (uint64_t)(clock_seconds(CLOCK_MONOTONIC) * 1e9) };
    put(header, sizeof(header));
    put(words, size);
    put(text, text_size);
    put(code, code_size);
}

/** Returns the number of words that the child has taken, and 0 in the child. */
static int go_on_in_child(char **words)
{
    int status;
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (!child) {
        choose_map();
        return 0;
    }
    REQUIRE(waitpid(child, &status, 0) == child && !status);
    for (int i = 0; words[i]; i++)
        if (!strcmp(words[i], "return"))
            return i + 1;
    exit(0);
}

/** Returns the number of words that it has taken. */
static int obey(char **words)
{
    const char *verb = words[0];
    if (!strcmp(verb, "junk")) {
        put((uint64_t[2]){ 0 }, sizeof(uint64_t[2]));
        return 1;
    }
    if (!strcmp(verb, "fork"))
        return 1 + go_on_in_child(words + 1);
    if (!strcmp(verb, "return"))
        exit(0);
    if (!strcmp(verb, "map"))
        append_to_map(words[1]);
    else if (!strcmp(verb, "await"))
        run(words[1], await_reader);
    else if (!strcmp(verb, "shell"))
        REQUIRE(!system(words[1]));
    else if (!strcmp(verb, "dump"))
        begin_dump(words[1]);
    else if (!strcmp(verb, "cd"))
        REQUIRE(!mkdir(words[1], S_IRWXU) && !chdir(words[1]));
    else
        verb = NULL;
    if (verb)
        return 2;

    uint64_t addr = slot_addr(words[1]);
    if (!strcmp(words[0], "run")) {
        run(words[1], phases[strtoul(words[2], NULL, 10) - 1]);
    } else if (!strcmp(words[0], "load")) {
        uint64_t fields[] = { getpid(), addr, addr, sizeof(code), 0 };
        put_record(LOAD, fields, sizeof(fields), words[2]);
    } else if (!strcmp(words[0], "move")) {
        uint64_t to = slot_addr(words[2]), fields[] = { getpid(), to, addr, to, sizeof(code), 0 };
        put_record(MOVE, fields, sizeof(fields), NULL);
    } else {
        uint64_t fields[] = { addr, 1, addr, strtoul(words[2], NULL, 10) };
        put_record(DEBUG_INFO, fields, sizeof(fields), "source.toy");
    }
    return 3;
}

int main(int argc, char **argv)
{
    choose_map();
    REQUIRE(printf("%d\n", getpid()) > 0 && !fflush(stdout));
    REQUIRE(mmap((void *)BASE, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == (void *)BASE);
    for (int i = 1; i < argc;)
        i += obey(argv + i);
    return 0;
}
