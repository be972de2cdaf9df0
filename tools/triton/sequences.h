/* A tsvm_instance for each sequence that a model instance serves. The server sends all of a
 * sequence to one model instance, so there is no lock. */
#pragma once

#include "tools/triton/config.h"
#include "tools/triton/request.h"

#include <sys/queue.h>

typedef struct {
    void *by_id;                        /* a tree of tsearch */
    TAILQ_HEAD(, sequence) by_last_use; /* the longest idle comes first */
    size_t count;
    size_t slots;     /* how many the server runs at once */
    uint64_t idle_ns; /* after which the server ends one */
} sequence_table;

void sequences_init(sequence_table *table, json_object *config);
void sequences_free(sequence_table *table);

/* The state of the request's sequence, borrowed. It is new where the request starts one, or belongs
 * to none. sequences_leave must follow. */
tsvm_status *sequences_enter(sequence_table *table, tsvm_module *module, const request *r,
                             uint64_t now_ns, tsvm_instance **out);
/* Frees the state if the request was the last to need it. */
void sequences_leave(sequence_table *table, const request *r);
