# libcairn lives in other people's processes, so it takes only the sources that need nothing but
# the C library.
set(target_folder src/engine/signal/target)
file(GLOB wrapper_sources CONFIGURE_DEPENDS
    ${target_folder}/wrap_*.c ${target_folder}/wrap_*_${CMAKE_SYSTEM_PROCESSOR}.S)
file(GLOB core_sources CONFIGURE_DEPENDS
    src/lib/*.c ${target_folder}/*.c ${target_folder}/*_${CMAKE_SYSTEM_PROCESSOR}.S
    src/engine/signal/common/*.c src/profile/chunk.c src/buffer/*.c src/cfi/*.c src/walk/*.c
    src/base/boot_id.c src/base/build_id.c src/base/crc32.c src/base/io.c src/base/path.c
    src/base/seccomp.c)
list(REMOVE_ITEM core_sources ${wrapper_sources})

# A signal handler can afford neither lazy binding nor lazily allocated thread-local storage.
# Wrappers and markers rely on tail calls in any kind of build.
set(library_flags -O2 -fPIC -fno-plt -fvisibility=hidden -fno-semantic-interposition
    -ftls-model=initial-exec -fno-sanitize=all -ffunction-sections)
add_library(libcairn_core OBJECT ${core_sources})
target_compile_options(libcairn_core PRIVATE ${library_flags})

# Its handlers and thread destructors outlive dlclose(), so it is never unloaded.
set(version_script ${PROJECT_SOURCE_DIR}/src/lib/libcairn.map)
add_library(libcairn SHARED ${wrapper_sources} $<TARGET_OBJECTS:libcairn_core>)
set_target_properties(libcairn PROPERTIES
    OUTPUT_NAME cairn EXPORT_NAME cairn SOVERSION ${CAIRN_ABI_VERSION} LINK_DEPENDS ${version_script})
target_compile_options(libcairn PRIVATE ${library_flags})
target_link_options(libcairn PRIVATE -fno-sanitize=all
    LINKER:-z,now,-z,nodelete,-z,defs,--version-script=${version_script})

set(direct_source ${PROJECT_SOURCE_DIR}/${target_folder}/wrap_past_sanitizers.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${direct_source})
file(STRINGS ${direct_source} direct_calls REGEX "^DIRECT")
list(TRANSFORM direct_calls REPLACE "^DIRECT.([a-z_]+),.*" "LINKER:--wrap=\\1")
target_link_options(libcairn PRIVATE ${direct_calls})

# The static library is one object, in which all but the API is local: nothing can clash with a
# program's own names, and the constructors are always linked.
set(whole_object ${PROJECT_BINARY_DIR}/libcairn.o)
add_custom_command(
    OUTPUT ${whole_object}
    COMMAND ${CMAKE_LINKER} -r -o ${whole_object} $<TARGET_OBJECTS:libcairn_core>
    COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole_object}
    DEPENDS libcairn_core $<TARGET_OBJECTS:libcairn_core>
    COMMAND_EXPAND_LISTS)
add_library(libcairn_static STATIC ${whole_object})
set_target_properties(libcairn_static PROPERTIES
    OUTPUT_NAME cairn EXPORT_NAME cairn_static LINKER_LANGUAGE C)

foreach(library libcairn libcairn_static)
    target_include_directories(${library} INTERFACE
        $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
        $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cairn)
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cairn.pc.in cairn.pc @ONLY)
write_basic_package_version_file(cairn-config-version.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS libcairn libcairn_static EXPORT cairn)
install(EXPORT cairn NAMESPACE cairn:: FILE cairn-config.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/cairn-config-version.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/cairn.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES include/cairn.h TYPE INCLUDE)
