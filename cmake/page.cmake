# The HTML page, which the exporter embeds.
set(page_folder ${PROJECT_SOURCE_DIR}/src/export/page)
set(page_start ${PROJECT_BINARY_DIR}/page_start.html)
file(GLOB page_sources CONFIGURE_DEPENDS ${page_folder}/*)
add_custom_command(
    OUTPUT ${page_start}
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${page_folder} -DOUTPUT=${page_start}
            -P ${CMAKE_CURRENT_LIST_DIR}/embed_page.cmake
    DEPENDS ${page_sources} ${CMAKE_CURRENT_LIST_DIR}/embed_page.cmake)
target_sources(cairn_export PRIVATE src/export/html_page.S)
set_source_files_properties(src/export/html_page.S PROPERTIES
    OBJECT_DEPENDS ${page_start} COMPILE_DEFINITIONS PAGE_START="${page_start}")
