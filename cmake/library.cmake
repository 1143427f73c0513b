# libcairn lives in other people's processes, so it takes only the sources that need nothing but
# the C library.
file(GLOB library_sources CONFIGURE_DEPENDS
    src/engine/signal/common/*.c src/engine/signal/target/*.c
    src/engine/signal/target/*_${CMAKE_SYSTEM_PROCESSOR}.S
    src/buffer/*.c src/cfi/*.c src/base/build_id.c src/base/crc32.c src/base/path.c)
add_library(libcairn SHARED ${library_sources})
set_target_properties(libcairn PROPERTIES
    OUTPUT_NAME cairn
    SOVERSION ${CAIRN_ABI_VERSION}
    C_VISIBILITY_PRESET hidden
    LINK_DEPENDS ${PROJECT_SOURCE_DIR}/src/lib/libcairn.map)

# A signal handler can afford neither lazy binding nor lazily allocated thread-local storage, and
# its code must never be unloaded. Wrappers rely on tail calls in any kind of build.
target_compile_options(libcairn PRIVATE -O2 -ftls-model=initial-exec -fno-sanitize=all)
target_link_options(libcairn PRIVATE -fno-sanitize=all
    LINKER:-z,now,-z,nodelete,-z,defs,--version-script=${PROJECT_SOURCE_DIR}/src/lib/libcairn.map)
