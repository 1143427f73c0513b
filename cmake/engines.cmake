# The recorder's side of the engines, and the eBPF program that it embeds.
file(GLOB signal_sources CONFIGURE_DEPENDS src/engine/signal/*.c src/engine/signal/common/*.c)
cairn_layer(engine cairn_buffer cairn_walk)
file(GLOB_RECURSE ptrace_sources CONFIGURE_DEPENDS src/engine/ptrace/*.c)
target_sources(cairn_engine PRIVATE ${signal_sources} ${ptrace_sources})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(cairn_engine PRIVATE
    CAIRN_BIN_TO_LIB="${bin_to_lib}" CAIRN_ABI_VERSION="${CAIRN_ABI_VERSION}")

if(NOT CAIRN_BPF)
    target_sources(cairn_engine PRIVATE src/engine/bpf/absent.c)
    return()
endif()

pkg_check_modules(libbpf REQUIRED IMPORTED_TARGET libbpf>=0.8)
find_program(CAIRN_CLANG clang REQUIRED)
list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE libbpf_flags)

# The kernel's headers choose their struct pt_regs by the host's macro.
foreach(name sampler parts)
    set(bpf_source ${PROJECT_SOURCE_DIR}/src/engine/bpf/kernel/${name}.bpf.c)
    set(bpf_object ${PROJECT_BINARY_DIR}/${name}.bpf.o)
    add_custom_command(
        OUTPUT ${bpf_object}
        COMMAND ${CAIRN_CLANG} -target bpf -mcpu=v3 -D__${CMAKE_SYSTEM_PROCESSOR}__ -std=gnu11 -O2 -g
                -ffreestanding -Wall -Wextra -Werror -I${PROJECT_SOURCE_DIR}/src ${libbpf_flags}
                -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
                -MD -MF ${bpf_object}.d -c ${bpf_source} -o ${bpf_object}
        DEPENDS ${bpf_source}
        DEPFILE ${bpf_object}.d)
    list(APPEND bpf_objects ${bpf_object})
endforeach()

file(GLOB bpf_sources CONFIGURE_DEPENDS src/engine/bpf/*.c src/engine/bpf/*.S)
list(FILTER bpf_sources EXCLUDE REGEX "/absent\\.c$")
target_sources(cairn_engine PRIVATE ${bpf_sources})
set_source_files_properties(src/engine/bpf/object.S PROPERTIES
    OBJECT_DEPENDS "${bpf_objects}" COMPILE_DEFINITIONS
    "SAMPLER=\"${PROJECT_BINARY_DIR}/sampler.bpf.o\";PARTS=\"${PROJECT_BINARY_DIR}/parts.bpf.o\"")
target_link_libraries(cairn_engine PUBLIC PkgConfig::libbpf)
