/* Files for tests. */
#include "tests/support/scratch.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "serialize/zip.h"
#include "serialize/zip_writer.h"

void scratch_enter(void) {
    char folder[] = TSVM_BUILD_DIR "/scratch-XXXXXX";
    cr_assert(mkdtemp(folder) && chdir(folder) == 0);
}

static size_t visit_files(bool removing) {
    DIR *folder = opendir(".");
    cr_assert(folder);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
        if (removing)
            unlink(entry->d_name);
    }
    closedir(folder);
    return count;
}

void scratch_leave(void) {
    char folder[PATH_MAX];
    if (getcwd(folder, sizeof folder) && strstr(folder, "/scratch-")) {
        visit_files(true);
        rmdir(folder);
    }
}

size_t scratch_file_count(void) {
    return visit_files(false);
}

tsvm_text file_bytes(const char *path) {
    tsvm_file *file;
    tsvm_text bytes = {0};
    OK(tsvm_file_open(path, &file));
    tsvm_text_add(&bytes, file->bytes, file->size);
    tsvm_ref_release(file->ref);
    return bytes;
}

void put_file(const char *path, const void *bytes, size_t size) {
    FILE *stream = fopen(path, "wb");
    cr_assert(stream && fwrite(bytes, 1, size, stream) == size && fclose(stream) == 0);
}

bool file_holds(const char *path, const char *text) {
    tsvm_text bytes = file_bytes(path);
    bool found = memmem(tsvm_text_string(&bytes), bytes.length, text, strlen(text));
    tsvm_text_free(&bytes);
    return found;
}

bool same_files(const char *a, const char *b) {
    tsvm_text first = file_bytes(a), second = file_bytes(b);
    bool same = first.length == second.length &&
                memcmp(tsvm_text_string(&first), tsvm_text_string(&second), first.length) == 0;
    tsvm_text_free(&first);
    tsvm_text_free(&second);
    return same;
}

static void add_record(tsvm_zip_writer *writer, const char *name, const void *bytes, size_t size) {
    char full_name[PATH_MAX];
    snprintf(full_name, sizeof full_name, "root/%s", name);
    OK(tsvm_zip_add(writer, full_name, bytes, size));
}

void rezip(const char *source, const char *target, const char *name, const void *bytes,
           size_t size) {
    tsvm_file *file;
    tsvm_zip *zip;
    tsvm_output output;
    tsvm_zip_writer writer = {&output};
    OK(tsvm_file_open(source, &file));
    OK(tsvm_zip_open(file, true, &zip));
    OK(tsvm_output_begin(&output, target));
    for (size_t i = 0; i < tsvm_zip_count(zip); i++) {
        tsvm_storage *record;
        OK(tsvm_zip_read(zip, tsvm_zip_name(zip, i), &record));
        if (strcmp(tsvm_zip_name(zip, i), name) != 0)
            add_record(&writer, tsvm_zip_name(zip, i), record->data, record->bytes);
        tsvm_ref_release(&record->ref);
    }
    if (bytes)
        add_record(&writer, name, bytes, size);
    OK(tsvm_output_finish(&output, tsvm_zip_finish(&writer, NULL)));
    tsvm_zip_release(zip);
    tsvm_ref_release(file->ref);
}
