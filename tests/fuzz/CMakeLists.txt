# Each NAME_fuzz.c is one program, fuzz_NAME. With clang's sanitizers it is a fuzzer. Otherwise it
# only replays findings/NAME/.
add_custom_target(fuzzers)
add_dependencies(tests fuzzers)

file(GLOB support CONFIGURE_DEPENDS *.c)
list(FILTER support EXCLUDE REGEX "(_fuzz|/replay)\\.c$")
add_library(fuzz_support ${support})
target_link_libraries(fuzz_support PUBLIC
    cfi_support profile_support symbols_support walk_support cairn_export cairn_import)
add_library(fuzz_replay EXCLUDE_FROM_ALL replay.c)

file(GLOB targets CONFIGURE_DEPENDS *_fuzz.c)
foreach(source ${targets})
    string(REGEX REPLACE ".*/(.*)_fuzz\\.c$" "\\1" name ${source})
    file(GLOB findings CONFIGURE_DEPENDS findings/${name}/*)
    if(NOT CAIRN_FUZZ AND NOT findings)
        add_library(fuzz_${name} OBJECT ${source}) # The linter needs its flags.
        target_link_libraries(fuzz_${name} fuzz_support)
        continue()
    endif()
    add_executable(fuzz_${name} ${source})
    add_dependencies(fuzzers fuzz_${name})
    if(CAIRN_FUZZ)
        target_link_libraries(fuzz_${name} fuzz_support -fsanitize=fuzzer)
        add_test(NAME fuzz_${name}
                 COMMAND ${PROJECT_SOURCE_DIR}/scripts/fuzz ${PROJECT_BINARY_DIR} short ${name})
    else()
        target_link_libraries(fuzz_${name} fuzz_replay fuzz_support)
        add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${findings})
    endif()
endforeach()
