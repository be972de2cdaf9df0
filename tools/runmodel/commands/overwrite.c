/* Keeps a command from writing over a file that it reads. */
#include "tools/runmodel/commands/overwrite.h"

#include <sys/stat.h>
#include <unistd.h>

#include "tools/runmodel/array.h"
#include "tools/runmodel/inputs/input.h"

typedef struct {
    dev_t device;
    ino_t inode;
    const char *path;
} identity;

/* The outputs that exist already, sorted. */
typedef ARRAY(identity) identities;

static int by_identity(const void *a, const void *b) {
    const identity *x = a, *y = b;
    return x->device != y->device ? (x->device > y->device) - (x->device < y->device)
                                  : (x->inode > y->inode) - (x->inode < y->inode);
}

static tsvm_status *check_input(void *outputs, const char *path) {
    const identities *all = outputs;
    struct stat facts;
    bool standard = path && strcmp(path, "-") == 0;
    if (!path || (standard ? fstat(STDIN_FILENO, &facts) : stat(path, &facts)) != 0)
        return NULL;
    const identity *same = bsearch(&(identity){facts.st_dev, facts.st_ino}, all->items, all->count,
                                   sizeof *all->items, by_identity);
    return same
               ? failure(
                     ERR_USAGE,
                     "saving as %s would overwrite %s, which this command reads; choose another name",
                     same->path, standard ? "standard input" : path)
               : NULL;
}

static tsvm_status *check_existing(const request *asked, size_t inputs, identities *all) {
    qsort(all->items, all->count, sizeof *all->items, by_identity);
    for (size_t i = 1; i < all->count; i++)
        if (by_identity(&all->items[i - 1], &all->items[i]) == 0)
            return failure(ERR_USAGE, "%s and %s are one file, so one result would be lost",
                           all->items[i - 1].path, all->items[i].path);
    TRY(check_input(all, asked->flags[FLAG_LABELS]));
    TRY(check_input(all, asked->flags[FLAG_CALLS]));
    for (size_t i = 0; i < inputs; i++)
        TRY(visit_paths(asked->operands[i], check_input, all));
    return NULL;
}

tsvm_status *check_outputs(const request *asked, size_t inputs, const char *const *outputs,
                           size_t count) {
    identities all = {0};
    tsvm_status *status = NULL;
    struct stat facts;
    for (size_t i = 0; i < count && !status; i++)
        if (outputs[i] && stat(outputs[i], &facts) == 0 && S_ISREG(facts.st_mode))
            status = APPEND(&all, (identity){facts.st_dev, facts.st_ino, outputs[i]});
    if (!status && all.count > 0)
        status = check_existing(asked, inputs, &all);
    free(all.items);
    return status;
}
