/* One walk backwards: the first use of a value that it meets is the last to run. */
#include "vm/bytecode/liveness.h"

typedef struct {
    tsvm_liveness *liveness;
    bool *live;
    uint32_t *depth; /* of the block that defines each value */
    /* Values in the order in which they were found live, so that a branch can be undone. */
    TSVM_ARRAY(const tsvm_ssa *) trail;
} walk;

const tsvm_death *tsvm_deaths_at(const tsvm_liveness *liveness, const void *point) {
    return tsvm_map_get(&liveness->deaths, point, TSVM_BY_ADDRESS);
}

static tsvm_status *add_death(walk *w, const void *point, const tsvm_ssa *value) {
    tsvm_death *death;
    TSVM_TRY(tsvm_arena_alloc(&w->liveness->arena, 1, sizeof *death, &death));
    *death = (tsvm_death){value, tsvm_deaths_at(w->liveness, point)};
    return tsvm_map_put(&w->liveness->deaths, point, TSVM_BY_ADDRESS, death);
}

/* A constant is pushed afresh at each use, and so has no life to follow. */
static bool is_newly_live(const walk *w, const tsvm_ssa *value) {
    return !w->live[value->id] && !tsvm_constant_of(value);
}

static tsvm_status *make_live(walk *w, const tsvm_ssa *value) {
    w->live[value->id] = true;
    return TSVM_PUSH(&w->trail, value);
}

static void find_depths(walk *w, const tsvm_block *block, uint32_t depth) {
    for (size_t i = 0; i < block->parameter_count; i++)
        w->depth[block->parameters[i].id] = depth;
    for (const tsvm_node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->output_count; i++)
            w->depth[node->outputs[i].id] = depth;
        for (int b = 0; b < tsvm_block_count(node); b++)
            find_depths(w, node->blocks[b], depth + 1);
    }
}

/* What a loop reads from outside must last for every round. */
static tsvm_status *keep_through(walk *w, const tsvm_node *loop, const tsvm_block *block,
                                 uint32_t depth) {
    for (const tsvm_node *node = block->first; node; node = node->next) {
        for (size_t i = 0; i < node->input_count; i++) {
            const tsvm_ssa *value = tsvm_input(node, i);
            if (w->depth[value->id] > depth || !is_newly_live(w, value))
                continue;
            TSVM_TRY(make_live(w, value));
            TSVM_TRY(add_death(w, loop, value));
        }
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(keep_through(w, loop, node->blocks[b], depth));
    }
    return NULL;
}

static tsvm_status *walk_block(walk *w, const tsvm_block *block, uint32_t depth);

/* Walks a branch, and keeps on the trail only what it brought to life from outside. */
static tsvm_status *walk_branch(walk *w, const tsvm_block *block, uint32_t depth) {
    size_t kept = w->trail.count;
    TSVM_TRY(walk_block(w, block, depth + 1));
    for (size_t i = kept; i < w->trail.count; i++)
        if (w->depth[w->trail.items[i]->id] <= depth)
            w->trail.items[kept++] = w->trail.items[i];
    w->trail.count = kept;
    return NULL;
}

static void set_live(walk *w, size_t from, size_t to, bool live) {
    for (size_t i = from; i < to; i++)
        w->live[w->trail.items[i]->id] = live;
}

/* Of the trail's [from, to), those that are not live die on entering `block`. */
static tsvm_status *bury_dead(walk *w, const tsvm_block *block, size_t from, size_t to) {
    for (size_t i = from; i < to; i++)
        if (!w->live[w->trail.items[i]->id])
            TSVM_TRY(add_death(w, block, w->trail.items[i]));
    return NULL;
}

static tsvm_status *walk_if(walk *w, const tsvm_node *node, uint32_t depth) {
    size_t start = w->trail.count;
    TSVM_TRY(walk_branch(w, node->blocks[0], depth));
    size_t middle = w->trail.count;
    set_live(w, start, middle, false);
    TSVM_TRY(walk_branch(w, node->blocks[1], depth));
    size_t end = w->trail.count;
    TSVM_TRY(bury_dead(w, node->blocks[1], start, middle));
    set_live(w, middle, end, false);
    set_live(w, start, middle, true);
    TSVM_TRY(bury_dead(w, node->blocks[0], middle, end));
    /* Each stays on the trail once, whichever branches read it. */
    w->trail.count = middle;
    for (size_t i = middle; i < end; i++) {
        const tsvm_ssa *value = w->trail.items[i];
        if (!w->live[value->id])
            TSVM_TRY(make_live(w, value));
    }
    return NULL;
}

static tsvm_status *walk_block(walk *w, const tsvm_block *block, uint32_t depth) {
    for (const tsvm_node *node = block->yield; node; node = node->previous) {
        if (node->kind == TSVM_NODE_IF)
            TSVM_TRY(walk_if(w, node, depth));
        if (node->kind == TSVM_NODE_LOOP) {
            TSVM_TRY(keep_through(w, node, node->blocks[0], depth));
            TSVM_TRY(walk_branch(w, node->blocks[0], depth));
        }
        for (size_t i = node->input_count; i-- > 0;) {
            tsvm_use *use = &node->inputs[i];
            use->last = is_newly_live(w, use->value);
            if (use->last)
                TSVM_TRY(make_live(w, use->value));
        }
    }
    return NULL;
}

tsvm_status *tsvm_find_liveness(const tsvm_graph *graph, tsvm_liveness *out) {
    *out = (tsvm_liveness){0};
    walk w = {.liveness = out};
    TSVM_TRY(tsvm_arena_alloc(&out->arena, graph->value_count, sizeof *w.live, &w.live));
    TSVM_TRY(tsvm_arena_alloc(&out->arena, graph->value_count, sizeof *w.depth, &w.depth));
    find_depths(&w, graph->body, 0);
    tsvm_status *status = walk_block(&w, graph->body, 0);
    tsvm_free(w.trail.items);
    return status;
}

void tsvm_liveness_free(tsvm_liveness *liveness) {
    tsvm_map_free(&liveness->deaths);
    tsvm_arena_free(&liveness->arena);
}
