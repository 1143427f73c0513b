# Protocol buffers, whose C code is generated at build time.
pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET libprotobuf-c>=1.3)
find_program(CAIRN_PROTOC NAMES protoc-c protoc REQUIRED)

add_custom_target(protobuf_headers) # The linter needs them.

# Adds the code for src/FOLDER/NAME.proto to a target, which then includes "FOLDER/NAME.pb-c.h".
function(cairn_protobuf target proto)
    set(generated ${PROJECT_BINARY_DIR}/generated)
    string(REGEX REPLACE "\\.proto$" ".pb-c" stem ${generated}/${proto})
    file(MAKE_DIRECTORY ${generated})
    add_custom_command(
        OUTPUT ${stem}.c ${stem}.h
        COMMAND ${CAIRN_PROTOC} --proto_path=${PROJECT_SOURCE_DIR}/src --c_out=${generated}
                ${PROJECT_SOURCE_DIR}/src/${proto}
        DEPENDS ${PROJECT_SOURCE_DIR}/src/${proto})
    string(MAKE_C_IDENTIFIER ${proto} name)
    add_custom_target(${name} DEPENDS ${stem}.h)
    add_dependencies(protobuf_headers ${name})
    add_dependencies(${target} ${name})
    target_sources(${target} PRIVATE ${stem}.c ${stem}.h)
    target_include_directories(${target} SYSTEM PUBLIC ${generated})
    target_link_libraries(${target} PUBLIC PkgConfig::protobuf_c)
endfunction()
