add_executable(word_count word_count.c)
target_compile_options(word_count PRIVATE -fomit-frame-pointer)
