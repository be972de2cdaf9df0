/* The files in a folder. */
#include "tools/runmodel/inputs/folder.h"

#include <errno.h>
#include <fts.h>

static int by_name(const FTSENT **a, const FTSENT **b) {
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

static bool is_clutter(const char *name) {
    return *name == '.' || strcasecmp(name, "Thumbs.db") == 0 ||
           strcasecmp(name, "desktop.ini") == 0 || strcmp(name, "__MACOSX") == 0;
}

static tsvm_status *walk(FTS *tree, path_visitor *visit, void *user, size_t *count) {
    for (FTSENT *entry; (errno = 0, entry = fts_read(tree));) {
        int kind = entry->fts_info;
        if (entry->fts_level > FTS_ROOTLEVEL && is_clutter(entry->fts_name)) {
            fts_set(tree, entry, FTS_SKIP);
        } else if (kind == FTS_DNR || kind == FTS_ERR) {
            return failure(TSVM_ERR_IO, "cannot list %s: %s", entry->fts_path,
                           strerror(entry->fts_errno));
        } else if (kind == FTS_F || kind == FTS_SLNONE || kind == FTS_NS) {
            TRY(visit(user, entry->fts_path));
            ++*count;
        }
    }
    return errno ? failure(TSVM_ERR_IO, "cannot list a folder: %s", strerror(errno)) : NULL;
}

tsvm_status *visit_folder(const char *folder, path_visitor *visit, void *user) {
    FTS *tree = fts_open((char *[]){(char *)folder, NULL}, FTS_LOGICAL | FTS_NOCHDIR, by_name);
    if (!tree)
        return out_of_memory();
    size_t count = 0;
    tsvm_status *status = walk(tree, visit, user, &count);
    fts_close(tree);
    return status || count > 0 ? status
                               : failure(TSVM_ERR_NOT_FOUND, "the folder %s holds no file", folder);
}
