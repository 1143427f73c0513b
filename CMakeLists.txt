cmake_minimum_required(VERSION 3.20)
project(cairn VERSION 0.1.0 LANGUAGES C ASM)

set(CAIRN_ABI_VERSION 0)

option(CAIRN_BPF "Build the bpf engine" ON)
option(CAIRN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # Assertions stay on.
set(CMAKE_C_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_compile_options(-Wall -Wextra -Werror)
add_compile_definitions(_GNU_SOURCE CAIRN_VERSION="${PROJECT_VERSION}")
include_directories(include src)
if(CAIRN_SANITIZE)
    add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
    add_link_options(-fsanitize=address,undefined)
    if(CMAKE_C_COMPILER_ID STREQUAL Clang) # The same objects serve the unit tests and the fuzzers.
        set(CAIRN_FUZZ ON)
        # Clang 14 takes a variable for unused if only its cleanup uses it.
        add_compile_options(-O1 -fsanitize=fuzzer-no-link -Wno-unused-variable -Wno-unused-function)
    endif()
endif()

# Makes the static library cairn_NAME from src/NAME/*.c. Further arguments are what it links.
function(cairn_layer name)
    file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.c)
    add_library(cairn_${name} STATIC ${sources})
    target_link_libraries(cairn_${name} PUBLIC ${ARGN})
endfunction()

pkg_check_modules(capstone REQUIRED capstone>=4) # Only its headers: it is loaded on demand.
pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libdw libelf)
pkg_check_modules(lzma REQUIRED IMPORTED_TARGET liblzma)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_library(iberty iberty REQUIRED)

cairn_layer(base ${CMAKE_DL_LIBS})
cairn_layer(walk cairn_base)
cairn_layer(buffer cairn_base)
cairn_layer(cfi cairn_walk)
cairn_layer(runtime cairn_walk Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(cairn_runtime SYSTEM PRIVATE ${capstone_INCLUDE_DIRS})
file(GLOB runtime_sources CONFIGURE_DEPENDS src/runtime/*/*.c)
target_sources(cairn_runtime PRIVATE ${runtime_sources})
cairn_layer(profile cairn_buffer cairn_walk PkgConfig::zlib PkgConfig::zstd m)
cairn_layer(symbols cairn_profile cairn_cfi PkgConfig::elfutils PkgConfig::lzma PkgConfig::zlib
            ${iberty} Threads::Threads ${CMAKE_DL_LIBS})
pkg_check_modules(deflate IMPORTED_TARGET libdeflate) # Optional: it only saves time.
if(deflate_FOUND)
    target_compile_definitions(cairn_symbols PRIVATE CAIRN_HAVE_LIBDEFLATE)
    target_link_libraries(cairn_symbols PRIVATE PkgConfig::deflate)
endif()
cairn_layer(export cairn_profile PkgConfig::zlib)
include(cmake/protobuf.cmake)
cairn_protobuf(cairn_export export/pprof.proto)
cairn_protobuf(cairn_export export/otlp.proto)
include(cmake/page.cmake)
include(cmake/engines.cmake)
cairn_layer(record cairn_engine cairn_runtime cairn_symbols)
cairn_layer(import cairn_record)
pkg_check_modules(curl REQUIRED libcurl>=7.68) # Only its headers: it is loaded on demand.
cairn_layer(push cairn_export Threads::Threads)
target_include_directories(cairn_push SYSTEM PRIVATE ${curl_INCLUDE_DIRS})
include(cmake/library.cmake)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(cairn ${cli_sources})
target_link_libraries(cairn PRIVATE cairn_export cairn_import cairn_push cairn_record)
pkg_check_modules(microhttpd REQUIRED libmicrohttpd>=0.9.74) # It is loaded on demand.
target_include_directories(cairn SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
pkg_check_modules(cli REQUIRED IMPORTED_TARGET libcjson ncursesw)
target_link_libraries(cairn PRIVATE PkgConfig::cli)
install(TARGETS cairn)

include(cmake/packaging.cmake)
add_subdirectory(examples)

enable_testing()
add_subdirectory(tests EXCLUDE_FROM_ALL)
