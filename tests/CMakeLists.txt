# Each tests/unit/LAYER/NAME_test.c is one cmocka program, linked with that layer and with the
# other C files in its folder.
pkg_check_modules(cmocka IMPORTED_TARGET cmocka)
if(NOT cmocka_FOUND)
    return()
endif()

add_custom_target(tests)
file(GLOB unit_tests CONFIGURE_DEPENDS unit/*/*_test.c)
if(NOT CAIRN_BPF)
    list(FILTER unit_tests EXCLUDE REGEX "/bpf_[^/]*$")
endif()
foreach(source ${unit_tests})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME layer)
    cmake_path(GET source STEM stem)
    if(NOT TARGET ${layer}_support)
        file(GLOB support CONFIGURE_DEPENDS ${folder}/*.c)
        list(FILTER support EXCLUDE REGEX "_test\\.c$")
        add_library(${layer}_support ${support} unit/unit.c)
        target_include_directories(${layer}_support PUBLIC unit)
        target_link_libraries(${layer}_support PUBLIC cairn_${layer} PkgConfig::cmocka)
    endif()
    add_executable(${layer}_${stem} ${source})
    target_link_libraries(${layer}_${stem} ${layer}_support)
    add_dependencies(tests ${layer}_${stem})
    add_test(NAME ${layer}_${stem} COMMAND ${layer}_${stem})
endforeach()

# The exporters are tested on the profiles of the layer below.
target_link_libraries(export_support PUBLIC profile_support)

# The walker is tested on real programs, which it builds in the symbolizer's workshop.
target_link_libraries(record_support PUBLIC symbols_support)
target_compile_definitions(record_support PUBLIC
    TEST_PROGRAMS="${CMAKE_CURRENT_SOURCE_DIR}/programs")

target_compile_definitions(profile_support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

add_subdirectory(fuzz)
