/* Bytes as a file. */
#include "tools/support/memory_file.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

tsvm_status *open_memory_file(buffer content, int *out) {
    int file = memfd_create("tsvm", MFD_CLOEXEC);
    ssize_t written = file < 0 ? -1 : 0;
    for (size_t at = 0; written >= 0 && at < content.size; at += (size_t)written)
        written = pwrite(file, (char *)content.bytes + at, content.size - at, (off_t)at);
    *out = written < 0 ? -1 : file;
    if (written >= 0)
        return NULL;
    tsvm_status *status =
        failure(TSVM_ERR_IO, "cannot hold the file in memory: %s", strerror(errno));
    if (file >= 0)
        close(file);
    return status;
}
