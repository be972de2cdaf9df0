/* Fuses trees of elementwise operators, whose inner values have no other user, into chains. */
#include "loader/passes/fuse/fusion.h"

typedef struct {
    tsvm_node *root;
    tsvm_fusion_group run;
    size_t claimed; /* steps, with those that wait for their operands */
    tsvm_chain_program program;
    tsvm_ssa *inputs[TSVM_CHAIN_INPUTS + 2];
    int input_count, constant_count;
} chain;

/* The formulas that a chain can compute. */
static const bool chainable[TSVM_FORMULA_COUNT] = {
    [TSVM_MAP_ADD] = true,        [TSVM_MAP_SUB] = true,     [TSVM_MAP_MUL] = true,
    [TSVM_MAP_DIV] = true,        [TSVM_MAP_NEG] = true,     [TSVM_MAP_ABS] = true,
    [TSVM_MAP_SQUARE] = true,     [TSVM_MAP_SQRT] = true,    [TSVM_MAP_RSQRT] = true,
    [TSVM_MAP_EXP] = true,        [TSVM_MAP_LOG] = true,     [TSVM_MAP_LOG1P] = true,
    [TSVM_MAP_TANH] = true,       [TSVM_MAP_SIGMOID] = true, [TSVM_MAP_RELU] = true,
    [TSVM_MAP_SILU] = true,       [TSVM_MAP_MAXIMUM] = true, [TSVM_MAP_MINIMUM] = true,
    [TSVM_MAP_LEAKY_RELU] = true,
};

typedef struct {
    tsvm_formula formula;
    int count;
    tsvm_ssa *operands[2];
} step;

static bool read_power(const tsvm_node *node, step *out) {
    double exponent;
    if (!tsvm_constant_real(tsvm_input(node, 1), &exponent))
        return false;
    tsvm_formula formula = exponent == 2 ? TSVM_MAP_SQUARE : TSVM_MAP_CUBE;
    *out = (step){formula, 1, {tsvm_input(node, 0)}};
    return exponent == 2 || exponent == 3;
}

/* The arguments are the formula's operands, in order, and then perhaps an alpha of 1. */
static bool read_formula(const tsvm_node *node, step *out) {
    if (tsvm_role_of(node) == TSVM_IS_POW)
        return read_power(node, out);
    tsvm_formula formula = node->op->variant;
    if (!(node->op->flags & TSVM_OP_FORMULA) || !chainable[formula])
        return false;
    uint32_t count = tsvm_formulas[formula].inputs + tsvm_formulas[formula].parameters;
    bool has_alpha = formula == TSVM_MAP_ADD || formula == TSVM_MAP_SUB;
    bool is_reversed = tsvm_role_of(node) == TSVM_IS_REVERSED_SUB;
    if (node->input_count != count + has_alpha ||
        (has_alpha && !tsvm_is_constant_int(tsvm_input(node, 2), 1)))
        return false;
    *out = (step){formula, (int)count};
    for (uint32_t a = 0; a < count; a++)
        out->operands[a] = tsvm_input(node, a ^ is_reversed);
    return true;
}

static bool read_step(const tsvm_node *node, step *out) {
    if (tsvm_row_of(node)->gives != TSVM_GIVES_BROADCAST || node->op->written ||
        node->output_count != 1 || !tsvm_is_tensor(node->outputs) || !read_formula(node, out))
        return false;
    double number;
    for (int a = 0; a < out->count; a++)
        if (!tsvm_is_tensor(out->operands[a]) && !tsvm_constant_real(out->operands[a], &number))
            return false;
    return true;
}

static bool add_step(tsvm_optimiser *opt, chain *c, tsvm_node *node, const step *s);

/* Where a step finds an operand; 0 where the chain has no slot for it. */
static uint8_t add_operand(tsvm_optimiser *opt, chain *c, tsvm_ssa *value) {
    double number;
    step s;
    if (tsvm_constant_real(value, &number)) {
        c->program.constant[c->constant_count] = (float)number;
        c->program.wide_constant[c->constant_count] = number;
        return TSVM_FROM_CONSTANT + c->constant_count++;
    }
    if (c->claimed < TSVM_MAX_STEPS && tsvm_only_user(value) && read_step(value->node, &s) &&
        tsvm_can_delay(value->node, c->root)) {
        chain longer = *c;
        if (add_step(opt, &longer, value->node, &s)) {
            *c = longer;
            return TSVM_FROM_STEP + c->program.step_count - 1;
        }
    }
    int at = 0;
    while (at < c->input_count && c->inputs[at] != value)
        at++;
    if (at == TSVM_CHAIN_INPUTS)
        return 0;
    if (at == c->input_count)
        c->inputs[c->input_count++] = value;
    return TSVM_FROM_INPUT + at;
}

/* A step has at most one constant, so there is a slot for it wherever there is for the step. */
static bool add_step(tsvm_optimiser *opt, chain *c, tsvm_node *node, const step *s) {
    uint8_t sources[2] = {0};
    c->claimed++;
    for (int a = 0; a < s->count; a++) {
        sources[a] = add_operand(opt, c, s->operands[a]);
        if (!sources[a])
            return false;
    }
    int at = c->program.step_count++;
    c->program.step[at].formula = s->formula;
    memcpy(c->program.step[at].source, sources, sizeof sources);
    c->run.nodes[c->run.count++] = node;
    return true;
}

static tsvm_status *fuse_chain(tsvm_optimiser *opt, tsvm_node *root) {
    chain c = {root};
    step s;
    if (!read_step(root, &s) || !add_step(opt, &c, root, &s) || c.run.count < 2)
        return NULL;
    tsvm_plan *plan;
    for (int i = c.input_count; i < TSVM_CHAIN_INPUTS; i++)
        TSVM_TRY(tsvm_emit_constant(opt, root, tsvm_none(), &c.inputs[i]));
    TSVM_TRY(tsvm_emit_plan(opt, root, &plan, &c.inputs[TSVM_CHAIN_INPUTS]));
    TSVM_TRY(tsvm_emit_constant(opt, root, tsvm_of_bool(false), &c.inputs[TSVM_CHAIN_INPUTS + 1]));
    plan->chain = c.program;
    return tsvm_fuse_run(opt, &c.run, plan, "tsvm::chain", c.inputs, TSVM_COUNT_OF(c.inputs),
                         root->site);
}

/* Backwards, so that a tree's root comes before its branches. */
static tsvm_status *fuse_in_block(tsvm_optimiser *opt, const tsvm_block *block) {
    for (tsvm_node *after = block->yield; after->previous; after = after->previous) {
        tsvm_node *node = after->previous;
        for (int b = 0; b < tsvm_block_count(node); b++)
            TSVM_TRY(fuse_in_block(opt, node->blocks[b]));
        TSVM_TRY(fuse_chain(opt, node));
    }
    return NULL;
}

tsvm_status *tsvm_fuse_chains(tsvm_optimiser *opt) {
    return fuse_in_block(opt, opt->unit->graph->body);
}
