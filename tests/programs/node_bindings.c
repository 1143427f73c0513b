// An addon for Node: make(name) gives a binding of that name, which calls its argument.
#include <stddef.h>

// Of node_api.h. Each handle is a pointer.
typedef void *callback(void *env, void *info);
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
                     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
                       void **result);
int napi_get_value_string_utf8(void *env, void *value, char *text, size_t size, size_t *length);
int napi_create_function(void *env, const char *name, size_t length, callback *function, void *data,
                         void **result);

static void *call(void *env, void *info)
{
    void *function, *self, *result = NULL;
    napi_get_cb_info(env, info, &(size_t){ 1 }, &function, &self, NULL);
    napi_call_function(env, self, function, 0, NULL, &result);
    return result;
}

static void *make(void *env, void *info)
{
    void *argument, *result = NULL;
    char name[64];
    size_t length = 0;
    napi_get_cb_info(env, info, &(size_t){ 1 }, &argument, NULL, NULL);
    napi_get_value_string_utf8(env, argument, name, sizeof(name), &length);
    napi_create_function(env, name, length, call, NULL, &result);
    return result;
}

void *napi_register_module_v1(void *env, void *exports)
{
    napi_create_function(env, "make", sizeof("make") - 1, make, NULL, &exports);
    return exports;
}
