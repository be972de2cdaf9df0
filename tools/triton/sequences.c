/* A tsvm_instance for each sequence. */
#include "tools/triton/sequences.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

typedef struct sequence {
    uint64_t number;
    char *name;
    tsvm_instance *state;
    uint64_t last_use_ns;
    TAILQ_ENTRY(sequence) link;
} sequence;

void sequences_init(sequence_table *table, json_object *config) {
    json_object *settings = config_member(config, "sequence_batching");
    json_object *oldest = config_member(settings, "oldest");
    *table = (sequence_table){
        .slots = (size_t)(oldest ? config_number(oldest, "max_candidate_sequences")
                                 : config_number(config, "max_batch_size")),
    };
    if (__builtin_mul_overflow(config_number(settings, "max_sequence_idle_microseconds"), 1000,
                               &table->idle_ns))
        table->idle_ns = UINT64_MAX;
    TAILQ_INIT(&table->by_last_use);
}

static int compare(const void *left, const void *right) {
    const sequence *a = left, *b = right;
    if (a->number != b->number)
        return a->number < b->number ? -1 : 1;
    return strcmp(a->name, b->name);
}

static sequence *find(const sequence_table *table, const request *r) {
    sequence key = {r->sequence_number, (char *)r->sequence_name};
    sequence **node = tfind(&key, &table->by_id, compare);
    return node ? *node : NULL;
}

static void free_sequence(void *pointer) {
    sequence *s = pointer;
    tsvm_instance_free(s->state);
    free(s->name);
    free(s);
}

void sequences_free(sequence_table *table) {
    tdestroy(table->by_id, free_sequence);
}

static void end(sequence_table *table, sequence *s) {
    tdelete(s, &table->by_id, compare);
    TAILQ_REMOVE(&table->by_last_use, s, link);
    table->count--;
    free_sequence(s);
}

/* The server does not say when it ends an idle or cancelled sequence, and one that looks idle from
 * here may have a request in the queue. So a state goes only once another sequence has its slot. */
static void end_abandoned(sequence_table *table, uint64_t now_ns) {
    for (sequence *s; (s = TAILQ_FIRST(&table->by_last_use)) && table->count >= table->slots &&
                      now_ns - s->last_use_ns > table->idle_ns;)
        end(table, s);
}

static tsvm_status *start(sequence_table *table, tsvm_module *module, const request *r,
                          sequence **out) {
    sequence *s = calloc(1, sizeof(*s));
    if (!s)
        return out_of_memory();
    s->number = r->sequence_number;
    s->name = strdup(r->sequence_name);
    tsvm_status *status = s->name ? tsvm_instance_new(module, &s->state) : out_of_memory();
    if (!status && !tsearch(s, &table->by_id, compare))
        status = out_of_memory();
    if (status) {
        free_sequence(s);
        return status;
    }
    table->count++;
    *out = s;
    return NULL;
}

tsvm_status *sequences_enter(sequence_table *table, tsvm_module *module, const request *r,
                             uint64_t now_ns, tsvm_instance **out) {
    sequence *s = find(table, r);
    if (r->flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_START || !request_has_sequence(r)) {
        if (s)
            end(table, s);
        end_abandoned(table, now_ns);
        TRY(start(table, module, r, &s));
    } else if (s) {
        TAILQ_REMOVE(&table->by_last_use, s, link);
    } else {
        return failure(TSVM_ERR_ARGUMENT, "the sequence has no state here; start it again");
    }
    TAILQ_INSERT_TAIL(&table->by_last_use, s, link);
    s->last_use_ns = now_ns;
    *out = s->state;
    return NULL;
}

void sequences_leave(sequence_table *table, const request *r) {
    if (!(r->flags & TRITONSERVER_REQUEST_FLAG_SEQUENCE_END) && request_has_sequence(r))
        return;
    sequence *s = find(table, r);
    if (s)
        end(table, s);
}
