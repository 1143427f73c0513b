// Calls hand-written functions whose CFI is missing or wrong, on a stack that is littered with old
// return addresses. It is run one instruction at a time.
#include <alloca.h>

#include "program.h"

typedef void callback(void);

// Each calls its argument. Those with wrong CFI have pushed a zero or a function's address where
// they claim that their return address is.
callback *framed(callback *), *frameless(callback *), *hides_zero(callback *),
    *hides_function(callback *);

#define FUNCTION(name, body) ".p2align 4\n.type " #name ", @function\n" #name ":\n" body "ret\n"
#define WITH_CFI(function) ".p2align 4\n.cfi_startproc\n" function ".cfi_endproc\n"

// clang-format off
__asm__(".pushsection .text\n"
        FUNCTION(framed,
                 "push %rbp\n xor %eax, %eax\n mov %rsp, %rbp\n sub $256, %rsp\n"
                 "call *%rdi\n"
                 "leave\n xor %eax, %eax\n")
        FUNCTION(frameless,
                 "push %rbp\n mov $12345, %ebp\n sub $256, %rsp\n"
                 "call *%rdi\n"
                 "add $256, %rsp\n pop %rbp\n")
        WITH_CFI(FUNCTION(hides_zero,
                 "push $0\n call *%rdi\n pop %rax\n"))
        WITH_CFI(FUNCTION(hides_function,
                 "push %rdi\n push %rdi\n pop %rax\n call *%rdi\n pop %rax\n"))
        ".popsection\n");
// clang-format on

FRAME static void litter(int depth)
{
    if (depth)
        litter(depth - 1);
    NO_TAIL_CALL();
}

__attribute__((aligned(256))) FRAME static void called_back(void)
{
    litter(1);
    NO_TAIL_CALL();
}

FRAME static void call_each(void)
{
    litter(20);
    framed(called_back);
    litter(20);
    frameless(called_back);
    hides_zero(called_back);
    hides_function(called_back);
    NO_TAIL_CALL();
}

/** Leaves a valid frame pointer in the register, which would skip the frames in between. */
FRAME static void call_each_below_frame(size_t size)
{
    __asm__ volatile("" : : "r"(alloca(size)) : "memory");
    call_each();
    NO_TAIL_CALL();
}

int main(void)
{
    call_each();
    call_each_below_frame(16);
    return 0;
}
