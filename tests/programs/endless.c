// Works until its standard input ends.
#include <poll.h>

#include "program.h"

FRAME static void work(void)
{
    burn(0.01);
}

int main(void)
{
    while (poll(&(struct pollfd){ .fd = 0, .events = POLLIN }, 1, 0) <= 0)
        work();
    return 0;
}
