// An embedded Lua whose functions and bindings show in profiles, and under the script filter.
//
//     build/cairn record -- build/examples/lua_host examples/orders.lua
//     build/cairn report --script --tree
//
// A hook keeps the thread's labels in step with Lua's calls. Coroutines are left out: their time
// counts for the function that resumes them.
#include <cairn.h>
#include <lauxlib.h>
#include <lualib.h>
#include <stdio.h>
#include <stdlib.h>

static struct {
    lua_State *state;
    const void *anchor; // in the native function that has entered Lua
    int count;
    size_t labels_before[CAIRN_MAX_LABELS]; // each of the active calls
} calls;

/** An error unwinds calls without a word to the hook, so ask Lua how many are left. */
static int count_calls(lua_State *state, int at_most)
{
    lua_Debug call;
    while (at_most > 0 && !lua_getstack(state, at_most - 1, &call))
        at_most--;
    return at_most;
}

static void push_function(lua_State *state, lua_Debug *call)
{
    lua_getinfo(state, "nS", call);
    if (*call->what == 'C')
        return;
    const char *name = call->name ?: *call->what == 'm' ? "(main chunk)" : "(anonymous)";
    const char *file = *call->source == '@' ? call->source + 1 : NULL;
    cairn_script_push(name, file, call->linedefined, calls.anchor);
}

static void on_event(lua_State *state, lua_Debug *call)
{
    if (state != calls.state)
        return;
    if (call->event == LUA_HOOKLINE) {
        if (calls.count <= CAIRN_MAX_LABELS)
            cairn_label_set_line(call->currentline);
        return;
    }

    // Whatever was at this call's level, or deeper, is over.
    int level = count_calls(state, calls.count + 1) - 1;
    if (level < CAIRN_MAX_LABELS && level < calls.count)
        cairn_label_pop_to(calls.labels_before[level]);
    calls.count = level + (call->event != LUA_HOOKRET);
    if (level < CAIRN_MAX_LABELS && call->event != LUA_HOOKRET) {
        calls.labels_before[level] = cairn_label_depth();
        push_function(state, call);
    }
}

/** A binding. Its label stays in the script view, and takes the time of the native code below. */
static int checksum(lua_State *state)
{
    CAIRN_LABEL_WITH("host.checksum", NULL, "Binding", CAIRN_LABEL_SCRIPT_RELEVANT);
    size_t size;
    const char *text = luaL_checklstring(state, 1, &size);
    uint32_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum = sum * 31 + (unsigned char)text[i];
    lua_pushinteger(state, sum);
    return 1;
}

static bool run_script(lua_State *state, const char *path)
{
    CAIRN_LABEL_WITH("run script", NULL, "Lua", CAIRN_LABEL_SCRIPT_RELEVANT);
    char anchor = 0;
    calls.state = state;
    calls.anchor = &anchor;
    lua_sethook(state, on_event, LUA_MASKCALL | LUA_MASKRET | LUA_MASKLINE, 0);
    bool has_failed = luaL_dofile(state, path);
    lua_sethook(state, NULL, 0, 0);
    calls.anchor = NULL;
    calls.count = 0;
    return !has_failed;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: lua_host SCRIPT\n", stderr);
        return 2;
    }
    lua_State *state = luaL_newstate();
    if (!state)
        return EXIT_FAILURE;
    luaL_openlibs(state);
    static const luaL_Reg bindings[] = { { "checksum", checksum }, { NULL, NULL } };
    luaL_newlib(state, bindings);
    lua_setglobal(state, "host");

    bool is_done = run_script(state, argv[1]);
    if (!is_done)
        fprintf(stderr, "lua_host: %s\n", lua_tostring(state, -1));
    lua_close(state);
    return is_done ? EXIT_SUCCESS : EXIT_FAILURE;
}
