// An exception takes the labels of the scopes that it leaves with it.
#include <cairn.h>

#include "program.h"

FRAME static void fail()
{
    CAIRN_LABEL("abandoned");
    cairn_label_push("never popped", nullptr);
    throw 1;
}

FRAME static void after_catch()
{
    burn(0.12);
}

int main()
{
    CAIRN_LABEL("kept");
    try {
        fail();
    } catch (int) {
        after_catch();
    }
    REQUIRE(cairn_label_depth() == 1);
}
