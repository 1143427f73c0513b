// x86-64 code whose CFI is missing or useless: assembly, generated code and a ruined stack.
#include <sys/mman.h>

#include "modes.h"

DEFINE_LEAF(leaf)

FRAME static void callback(void)
{
    leaf(0.3);
    NO_TAIL_CALL();
}

typedef void caller_fn(void (*function)(void), long depth);
caller_fn with_frame_pointer, without_frame_pointer, on_empty_stack;

#define DEFINE_IN_ASSEMBLY(name, body)                                                             \
    __asm__(".pushsection .text; .type " #name ", @function; " #name ": " body ";"                 \
            ".size " #name ", . - " #name "; .popsection")

/** Calls itself until the depth is used up, and then the callback. */
#define DEFINE_RECURSION(name, prologue, epilogue)                                                 \
    DEFINE_IN_ASSEMBLY(name, prologue "; dec %rsi; jz 1f; call " #name "; jmp 2f;"                 \
                                      "1: call *%rdi; 2: " epilogue "; ret")

DEFINE_RECURSION(with_frame_pointer, "push %rbp; mov %rsp, %rbp; sub $96, %rsp", "leave");
DEFINE_RECURSION(without_frame_pointer, "push %rbp; mov $-7, %rbp; push %rbp; push %rbp",
                 "add $16, %rsp; pop %rbp");
DEFINE_IN_ASSEMBLY(on_empty_stack,
                   "push %rbp; push %rbx; mov %rsp, %rbx; xor %ebp, %ebp; mov %rsi, %rsp;"
                   "call *%rdi; mov %rbx, %rsp; pop %rbx; pop %rbp; ret");

MODE(framed)
{
    with_frame_pointer(callback, atol(arguments[0]));
    NO_TAIL_CALL();
}

MODE(frameless)
{
    without_frame_pointer(callback, atol(arguments[0]));
    NO_TAIL_CALL();
}

/** Nothing on the new stack leads back to the old one. */
MODE(switched)
{
    enum { SIZE = 1 << 17 };
    char *stack = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(stack != MAP_FAILED);
    on_empty_stack(callback, (long)(stack + SIZE / 2));
    NO_TAIL_CALL();
}

static caller_fn *generate(const unsigned char *code, size_t size)
{
    void *page = mmap(NULL, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(page != MAP_FAILED);
    memcpy(page, code, size);
    REQUIRE(!mprotect(page, size, PROT_READ | PROT_EXEC));
    return (caller_fn *)page;
}

static void nothing(void)
{
}

/** Generated code counts down, and then calls back. */
MODE(generated)
{
    static const unsigned char code[] = {
        0x55,             // push %rbp
        0x48, 0x89, 0xe5, // mov %rsp, %rbp
        0x48, 0xff, 0xce, // 1: dec %rsi
        0x75, 0xfb,       // jnz 1b
        0xff, 0xd7,       // call *%rdi
        0x5d,             // pop %rbp
        0xc3,             // ret
    };
    caller_fn *function = generate(code, sizeof(code));
    FOR_CPU_SECONDS (0.15)
        function(nothing, 1000000);
    function(callback, 1);
    NO_TAIL_CALL();
}

/** An interpreter pushes its own return addresses, so no call precedes them. */
MODE(interpreted)
{
    static const unsigned char code[] = {
        0x55, 0x48, 0x89, 0xe5,             // enter: push %rbp; mov %rsp, %rbp
        0x48, 0xff, 0xce, 0x74, 0x0a,       // dec %rsi; jz innermost
        0x48, 0x8d, 0x05, 5,    0,    0, 0, // lea leave(%rip), %rax
        0x50, 0xeb, 0xed,                   // push %rax; jmp enter
        0xff, 0xd7,                         // innermost: call *%rdi
        0x5d, 0xc3,                         // leave: pop %rbp; ret
    };
    generate(code, sizeof(code))(callback, 6);
    NO_TAIL_CALL();
}
