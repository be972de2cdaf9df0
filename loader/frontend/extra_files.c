/* Copies extra files into the program. */
#include "loader/frontend/extra_files.h"

#include "loader/frontend/name.h"

tsvm_status *tsvm_read_extra_files(const tsvm_zip *zip, const char *folder, tsvm_program *program) {
    for (size_t record = 0; record < tsvm_zip_count(zip); record++) {
        tsvm_name path = tsvm_name_of(tsvm_zip_name(zip, record));
        if (!tsvm_name_starts(path, folder))
            continue;
        tsvm_name name = tsvm_name_after(path, strlen(folder));
        TSVM_TRY(TSVM_PUSH(&program->extra_files, (tsvm_extra_file){0}));
        tsvm_extra_file *file = &program->extra_files.items[program->extra_files.count - 1];
        TSVM_TRY(tsvm_string_new(name.bytes, name.length, &file->name));
        tsvm_storage *contents;
        TSVM_TRY(tsvm_zip_read(zip, path.bytes, &contents));
        tsvm_status *status = tsvm_string_new(contents->data, contents->bytes, &file->bytes);
        tsvm_ref_release(&contents->ref);
        TSVM_TRY(status);
    }
    return NULL;
}
