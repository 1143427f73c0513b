// Finding a module's files again, and refusing those that are no longer the same.
#include "symbols/module_files.h"

#include "symbols/dart_files.h"
#include "symbols/debug_file.h"
#include "symbols/debuginfod.h"
#include "symbols/decompress.h"

enum { MAX_MINI_DEBUG_SIZE = 256 * MIB };

static bool is_same_file(const struct elf_file *file, const struct profile_module *module)
{
    if (module->build_id.size || file->build_id.size)
        return build_id_equal(&file->build_id, &module->build_id);
    return cursor_left(&file->bytes) == module->file_size && file->mtime_ns == module->mtime_ns;
}

/** What was read of a file before it was written to is stale, so this starts afresh. */
static struct elf_file *reopen_if_same(const struct elf_file *changed,
                                       const struct profile_module *module)
{
    SCOPED(elf_file) struct elf_file *file = elf_file_reopen(changed);
    return file && is_same_file(file, module) ? TAKE(file) : NULL;
}

static struct cairn_error *open_by_path(struct module_files *files, struct root *root,
                                        const struct profile_module *module)
{
    SCOPED(elf_file) struct elf_file *file = NULL;
    struct cairn_error *err =
        files->is_vdso ? elf_file_open_vdso(&file) : elf_file_open_in(root, files->path, &file);
    if (err)
        return err;
    // The module may be the snapshot that the file carries.
    if (!is_same_file(file, module) && dart_embedded_offset(file)) {
        SCOPED(elf_file) struct elf_file *outer = TAKE(file);
        if ((err = dart_embedded_open(outer, &file)))
            return err;
    }
    if (!is_same_file(file, module))
        return error_create("it has changed since it ran");
    files->code = TAKE(file);
    return NULL;
}

static struct cairn_error *open_code(struct module_files *files,
                                     const struct profile_module *module, struct elf_file *borrowed)
{
    if (borrowed && !elf_file_has_changed(borrowed)) {
        files->code = borrowed;
        return NULL;
    }
    files->owns_code = true;
    if (borrowed && (files->code = reopen_if_same(borrowed, module)))
        return NULL;

    SCOPED(error)
    struct cairn_error *err = open_by_path(files, borrowed ? borrowed->root : NULL, module);
    if (err)
        files->code = debuginfod_fetch(DEBUGINFOD_EXECUTABLE, &module->build_id);
    return files->code ? NULL : TAKE(err);
}

static struct cairn_error *open_mini_debug(struct module_files *files)
{
    struct cursor packed = elf_file_section(files->code, ".gnu_debugdata", NULL);
    if (packed.failed)
        return NULL;
    size_t size;
    void *image = decompress_xz(packed, MAX_MINI_DEBUG_SIZE, &size);
    if (!image)
        return error_create("its MiniDebugInfo is damaged");
    struct cairn_error *err = elf_file_from_memory(image, size, &files->mini_debug);
    return err ? error_wrap(err, "cannot read its MiniDebugInfo") : NULL;
}

static struct cairn_error *open_all(struct module_files *files, const struct profile_module *module,
                                    struct elf_file *borrowed)
{
    SCOPED(error) struct cairn_error *err = open_code(files, module, borrowed);
    if (err) {
        files->debug = debug_file_find_by_id(&module->build_id, true);
        return files->debug ? NULL : TAKE(err);
    }
    if (!elf_file_has_dwarf(files->code))
        files->debug = debug_file_find(files->code, files->path, true);
    if (files->debug)
        return NULL;
    if (!elf_nextscn(files->code->elf, NULL))
        return error_create("it has no readable section headers");
    return open_mini_debug(files);
}

void module_files_init(struct module_files *files, struct profile *profile, uint32_t module,
                       struct elf_file *borrowed)
{
    const struct profile_module *row = &profile->modules.items[module];
    const char *path = profile_string(profile, row->path);
    *files = (struct module_files){ .path = path, .is_vdso = !strcmp(path, "[vdso]") };

    SCOPED(error) struct cairn_error *err = open_all(files, row, borrowed);
    if (err)
        profile_add_note(profile, "Names in %s are missing: %s.", path, error_message(err));
    if (debuginfod_is_paused())
        profile_add_note(profile, "Some debug files were not downloaded: a server in "
                                  "DEBUGINFOD_URLS took too long.");
}

void module_files_deinit(struct module_files *files)
{
    if (files->owns_code)
        elf_file_release(&files->code);
    elf_file_release(&files->debug);
    elf_file_release(&files->mini_debug);
}
