# What is installed beside the program and the library, and the Debian package of it all.
find_program(CAIRN_PYTHON python3 REQUIRED HINTS /usr/bin)
set(manuals ${PROJECT_BINARY_DIR}/manuals)
file(GLOB generators CONFIGURE_DEPENDS packaging/manuals/*.py packaging/manuals/*.in)
add_custom_command(
    OUTPUT ${manuals}/cairn.1 ${manuals}/cairn ${manuals}/_cairn ${manuals}/cairn.fish
    COMMAND ${CAIRN_PYTHON} -B ${PROJECT_SOURCE_DIR}/packaging/manuals/generate.py
            $<TARGET_FILE:cairn> ${PROJECT_VERSION} ${manuals}
    DEPENDS cairn ${generators})
add_custom_target(manuals ALL DEPENDS ${manuals}/cairn.1)

install(FILES ${manuals}/cairn.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${manuals}/cairn DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES ${manuals}/cairn.fish DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# Debian's zsh looks in the first of these under /usr, and in the second under /usr/local.
foreach(folder vendor-completions site-functions)
    install(FILES ${manuals}/_cairn DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${folder})
endforeach()
install(FILES packaging/cairn-agent.service DESTINATION lib/systemd/system) # not enabled
install(DIRECTORY docs examples TYPE DOC PATTERN CMakeLists.txt EXCLUDE)
install(FILES README.md LICENSE TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Cairn authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sampling profiler for native and interpreted programs")
set(CPACK_PACKAGE_DESCRIPTION
    "Cairn profiles an unmodified program, and shows one stack through the kernel,
native code and Ruby, Python, JavaScript, Dart or Go. This package also holds
libcairn and its header.")
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
    OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_SOURCE_DIR}/packaging/triggers)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# That does not find the libraries which are loaded on demand.
string(REGEX MATCH "^[0-9]+" capstone_major ${capstone_VERSION})
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcapstone${capstone_major}, libcurl4, libmicrohttpd12")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libdebuginfod1, xdg-utils")
include(CPack)
