/* Files for tests: the fixtures, a folder of the test's own, and whole files in memory. */
#pragma once

#include "tests/support/check.h"
#include "vm/base/text.h"

#define FILE_FIXTURE(name) TSVM_SOURCE_DIR "/tests/fixtures/files/" name

/* As a suite's `.init` and `.fini`: each test then runs in a new, empty folder. */
void scratch_enter(void);
void scratch_leave(void);
size_t scratch_file_count(void);

tsvm_text file_bytes(const char *path);
void put_file(const char *path, const void *bytes, size_t size);
bool file_holds(const char *path, const char *text);
bool same_files(const char *a, const char *b);

/* Copies a zip file with one record replaced or added; NULL `bytes` leave it out. */
void rezip(const char *source, const char *target, const char *name, const void *bytes,
           size_t size);
