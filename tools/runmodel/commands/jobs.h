/* The inputs of `run --each`: operands, the files of folders, or JSON Lines. */
#pragma once

#include "tools/runmodel/inputs/arguments.h"

typedef struct job {
    each_input input; /* owns its text */
    char *output;     /* a path, or NULL */
    buffer printed;
    tsvm_status *status;
    bool done;
    struct job *next;
} job;

typedef struct {
    const request *asked;
    ARRAY(job *) listed; /* empty for JSON Lines; NULL once taken */
    FILE *lines;         /* NULL for a list */
    size_t taken;        /* of the jobs, or of the lines */
} job_source;

/* Checks that no output of a listed job would lose a file. Close it whether this succeeds or not.
 */
tsvm_status *jobs_open(const session *opened, job_source *out);
/* May wait for a line. Gives NULL at the end. Free the job whether this succeeds or not. */
tsvm_status *jobs_take(job_source *source, job **out);
void job_free(job *j);
void jobs_close(job_source *source);
