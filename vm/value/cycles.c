/* Trial deletion: a container whose count is all accounted for by others like it is garbage. The
 * notes are kept aside, since other threads may be reading the same containers. */
#include "vm/value/cycles.h"

#include <pthread.h>

enum { FEWEST_BETWEEN_COLLECTIONS = 8 };

typedef struct {
    tsvm_ref *ref;
    size_t known;    /* references from the suspects and from other nodes */
    size_t incoming; /* references from nodes that may be in a cycle; 0 proves that it is in none */
    bool live;
} node;

/* All the containers that the suspects lead to. */
typedef struct {
    TSVM_ARRAY(node) nodes;
    tsvm_map positions; /* plus one */
    TSVM_ARRAY(node *) waiting;
    size_t garbage, live_references;
} graph;

static bool can_be_in_cycle(tsvm_value value) {
    return (tsvm_is_container(value) || tsvm_future_of(value)) && !value.ref->sealed;
}

tsvm_status *tsvm_suspect(tsvm_suspects *suspects, tsvm_value value) {
    if (!can_be_in_cycle(value))
        return NULL;
    TSVM_TRY(TSVM_PUSH(&suspects->refs, value.ref));
    tsvm_retain(value);
    return NULL;
}

static node *node_of(const graph *g, tsvm_value value) {
    size_t position = can_be_in_cycle(value)
                          ? (uintptr_t)tsvm_map_get(&g->positions, value.ref, TSVM_BY_ADDRESS)
                          : 0;
    return position ? &g->nodes.items[position - 1] : NULL;
}

static tsvm_status *add_reference(graph *g, tsvm_value value, bool from_node) {
    if (!can_be_in_cycle(value))
        return NULL;
    node *target = node_of(g, value);
    if (!target) {
        TSVM_TRY(TSVM_PUSH(&g->nodes, (node){value.ref}));
        TSVM_TRY(tsvm_map_put(&g->positions, value.ref, TSVM_BY_ADDRESS, (void *)g->nodes.count));
        target = &g->nodes.items[g->nodes.count - 1];
    }
    target->known++;
    target->incoming += from_node;
    return NULL;
}

static tsvm_status *gather(graph *g, const tsvm_suspects *suspects) {
    for (size_t i = 0; i < suspects->refs.count; i++)
        TSVM_TRY(add_reference(g, tsvm_of_ref(suspects->refs.items[i]), false));
    for (size_t at = 0, count; at < g->nodes.count; at++) {
        const tsvm_value *children = tsvm_referents(tsvm_of_ref(g->nodes.items[at].ref), &count);
        for (size_t i = 0; i < count; i++)
            TSVM_TRY(add_reference(g, children[i], true));
    }
    return TSVM_RESERVE(&g->waiting, g->nodes.count);
}

static bool becomes_live(node *target) {
    bool was_live = target->live;
    target->live = true;
    return !was_live;
}

static bool proves_acyclic(node *target) {
    return --target->incoming == 0;
}

/* Follows each reference from the waiting nodes, and goes on from those that `visit` accepts, which
 * it may do once for each. Returns how many references it has seen. */
static size_t spread(graph *g, bool (*visit)(node *)) {
    size_t seen = 0;
    for (size_t count; g->waiting.count > 0; seen += count) {
        const node *source = g->waiting.items[--g->waiting.count];
        const tsvm_value *children = tsvm_referents(tsvm_of_ref(source->ref), &count);
        for (size_t i = 0; i < count; i++) {
            node *target = node_of(g, children[i]);
            if (target && visit(target))
                g->waiting.items[g->waiting.count++] = target;
        }
    }
    return seen;
}

static void judge(graph *g) {
    node *end = g->nodes.items + g->nodes.count;
    for (node *each = g->nodes.items; each < end; each++)
        if (atomic_load(&each->ref->count) > each->known && becomes_live(each))
            g->waiting.items[g->waiting.count++] = each;
    g->live_references = spread(g, becomes_live);
    for (node *each = g->nodes.items; each < end; each++) {
        g->garbage += !each->live;
        if (each->incoming == 0)
            g->waiting.items[g->waiting.count++] = each;
    }
    spread(g, proves_acyclic);
}

/* Uses no heap, since a call that has reached its memory limit needs collecting most. On success
 * the set has the capacity for every node. */
static bool analyse(graph *g, tsvm_suspects *suspects) {
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    tsvm_status *status = gather(g, suspects);
    if (!status)
        status = TSVM_RESERVE(&suspects->refs, g->nodes.count);
    tsvm_heap_enter(heap);
    if (!status && g->nodes.count > 0)
        judge(g);
    tsvm_status_free(status);
    return !status;
}

static void free_graph(graph *g) {
    tsvm_free(g->nodes.items);
    tsvm_free(g->waiting.items);
    tsvm_map_free(&g->positions);
}

static void empty(tsvm_ref *container) {
    size_t count;
    tsvm_value *children = tsvm_referents(tsvm_of_ref(container), &count);
    for (size_t i = 0; i < count; i++)
        tsvm_assign(&children[i], tsvm_none());
}

static void release_all(tsvm_suspects *suspects) {
    while (suspects->refs.count > 0)
        tsvm_ref_release(suspects->refs.items[--suspects->refs.count]);
}

static void forget(tsvm_suspects *suspects) {
    release_all(suspects);
    tsvm_free(suspects->refs.items);
    *suspects = (tsvm_suspects){0};
}

static void sweep(const graph *g, tsvm_suspects *suspects) {
    for (size_t i = 0; i < g->nodes.count; i++)
        if (g->nodes.items[i].incoming > 0)
            tsvm_ref_retain(g->nodes.items[i].ref);
    release_all(suspects);
    for (size_t i = 0; i < g->nodes.count; i++) {
        const node *each = &g->nodes.items[i];
        if (each->incoming > 0 && each->live) {
            suspects->refs.items[suspects->refs.count++] = each->ref;
        } else if (each->incoming > 0) {
            empty(each->ref);
            tsvm_ref_release(each->ref);
        }
    }
    if (suspects->refs.count == 0)
        forget(suspects);
    suspects->collect_at = suspects->refs.count + g->live_references + FEWEST_BETWEEN_COLLECTIONS;
}

void tsvm_collect_cycles(tsvm_suspects *suspects) {
    if (suspects->refs.count == 0)
        return;
    graph g = {0};
    if (analyse(&g, suspects))
        sweep(&g, suspects);
    free_graph(&g);
}

void tsvm_break_cycles(tsvm_suspects *suspects) {
    for (size_t i = 0; i < suspects->refs.count; i++)
        empty(suspects->refs.items[i]);
    forget(suspects);
}

void tsvm_release_graph(tsvm_value value) {
    /* Without it, two threads that let go of one cycle could each leave it to the other. */
    static pthread_mutex_t letting_go = PTHREAD_MUTEX_INITIALIZER;
    tsvm_suspects suspects = {0};
    tsvm_heap *heap = tsvm_heap_enter(NULL);
    tsvm_status_free(tsvm_suspect(&suspects, value));
    tsvm_heap_enter(heap);
    tsvm_release(value);
    tsvm_collect_cycles(&suspects);
    while (suspects.refs.count > 0) {
        graph g = {0};
        pthread_mutex_lock(&letting_go);
        bool has_garbage = analyse(&g, &suspects) && g.garbage > 0;
        if (!has_garbage)
            forget(&suspects);
        pthread_mutex_unlock(&letting_go);
        if (has_garbage)
            sweep(&g, &suspects);
        free_graph(&g);
    }
}
