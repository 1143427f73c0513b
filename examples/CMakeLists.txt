add_executable(word_count word_count.c)
target_compile_options(word_count PRIVATE -fomit-frame-pointer)

add_executable(slow_requests slow_requests.c)
target_link_libraries(slow_requests PRIVATE libcairn)

pkg_search_module(lua QUIET IMPORTED_TARGET lua5.4 lua-5.4)
if(lua_FOUND)
    add_executable(lua_host lua_host.c)
    target_link_libraries(lua_host PRIVATE libcairn PkgConfig::lua)
endif()
