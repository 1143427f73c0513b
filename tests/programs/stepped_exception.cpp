// Throws an exception past a destructor. It is run one instruction at a time.
#include "program.h"

static int destroyed;

struct Guard {
    FRAME ~Guard()
    {
        destroyed++;
    }
};

FRAME static void fail(int code)
{
    throw code;
}

FRAME static void fail_with_guard(int code)
{
    Guard guard;
    fail(code);
}

int main()
{
    try {
        fail_with_guard(7);
    } catch (int code) {
        REQUIRE(code == 7 && destroyed == 1);
        return 0;
    }
    return 1;
}
