/* The alias analysis: unites, over the whole program, the values that may share memory or hold one
 * another, and notes what happens to each set.
 *
 * An attribute has one cell for all objects of its class, so objects themselves need none.
 * Constants have none either: nothing writes them, and they would only join unrelated sets. */
#include "loader/passes/passes.h"

enum { NO_CELL = UINT32_MAX };

/* Larger types are assumed to hold anything, which keeps each question cheap. */
enum { HEAVIEST_TYPE_READ = 64 };

bool tsvm_type_is_mutable(const tsvm_type *type) {
    if (type->kind == TSVM_TYPE_TENSOR || type->kind == TSVM_TYPE_ANY ||
        type->kind == TSVM_TYPE_LIST || type->kind == TSVM_TYPE_DICT ||
        type->weight > HEAVIEST_TYPE_READ)
        return true;
    for (uint32_t i = 0; i < type->count; i++)
        if (tsvm_type_is_mutable(type->items[i]))
            return true;
    return false;
}

bool tsvm_type_is_data(const tsvm_type *type) {
    if (type->kind == TSVM_TYPE_CLASS)
        return type->class_of->kind == TSVM_CLASS_ENUM;
    if (type->kind == TSVM_TYPE_ANY || type->kind == TSVM_TYPE_NEVER ||
        type->kind == TSVM_TYPE_FUTURE || type->kind == TSVM_TYPE_AWAIT ||
        type->weight > HEAVIEST_TYPE_READ)
        return false;
    for (uint32_t i = 0; i < type->count; i++)
        if (!tsvm_type_is_data(type->items[i]))
            return false;
    return true;
}

static uint32_t find_root(tsvm_cell *cells, uint32_t cell) {
    while (cells[cell].parent != cell) {
        cells[cell].parent = cells[cells[cell].parent].parent;
        cell = cells[cell].parent;
    }
    return cell;
}

void tsvm_unite_cells(tsvm_cell *cells, uint32_t a, uint32_t b) {
    a = find_root(cells, a);
    b = find_root(cells, b);
    uint32_t root = a < b ? a : b, other = a < b ? b : a;
    cells[root].effects |= cells[other].effects;
    cells[other].parent = root;
}

unsigned tsvm_effects_on_cell(tsvm_optimiser *opt, uint32_t cell) {
    if (cell >= opt->cells.count)
        return TSVM_ANY_EFFECT;
    return opt->cells.items[find_root(opt->cells.items, cell)].effects;
}

unsigned tsvm_effects_on(tsvm_optimiser *opt, const tsvm_ssa *value) {
    if (tsvm_constant_of(value) || !tsvm_type_is_mutable(value->type))
        return 0;
    if (value->id >= opt->unit->cell_count)
        return opt->reshapes ? TSVM_ANY_EFFECT : TSVM_ANY_EFFECT & ~TSVM_RESHAPED;
    unsigned effects = tsvm_effects_on_cell(opt, opt->unit->first_cell + value->id);
    /* The host may pass one tensor twice, or pass back a part of the state. */
    return effects & TSVM_FOREIGN ? effects | opt->foreign_effects : effects;
}

static uint32_t cell_in(const tsvm_unit *unit, const tsvm_ssa *value) {
    bool is_inert = value->node && (value->node->kind == TSVM_NODE_CONSTANT ||
                                    value->node->kind == TSVM_NODE_PLACEHOLDER);
    return is_inert || !tsvm_type_is_mutable(value->type) ? NO_CELL : unit->first_cell + value->id;
}

uint32_t tsvm_alias_set_of(tsvm_optimiser *opt, const tsvm_ssa *value) {
    uint32_t cell = value->id < opt->unit->cell_count ? cell_in(opt->unit, value) : NO_CELL;
    return cell == NO_CELL ? NO_CELL : find_root(opt->cells.items, cell);
}

static uint32_t result_cell(const tsvm_unit *unit) {
    return unit->first_cell + unit->cell_count;
}

static void join(tsvm_optimiser *opt, uint32_t cell, const tsvm_ssa *value) {
    uint32_t other = cell_in(opt->unit, value);
    if (cell != NO_CELL && other != NO_CELL)
        tsvm_unite_cells(opt->cells.items, cell, other);
}

/* Gathers values into one set, whose cell starts as NO_CELL. */
static void gather(tsvm_optimiser *opt, uint32_t *set, const tsvm_ssa *value) {
    if (*set == NO_CELL)
        *set = cell_in(opt->unit, value);
    else
        join(opt, *set, value);
}

static void mark(tsvm_optimiser *opt, uint32_t cell, unsigned effects) {
    if (cell != NO_CELL)
        opt->cells.items[find_root(opt->cells.items, cell)].effects |= effects;
}

static void gather_all(tsvm_optimiser *opt, uint32_t set, const tsvm_node *node) {
    for (uint32_t i = 0; i < node->input_count; i++)
        gather(opt, &set, tsvm_input(node, i));
    for (uint32_t i = 0; i < node->output_count; i++)
        gather(opt, &set, &node->outputs[i]);
}

static unsigned effects_of_write(const tsvm_node *node, const tsvm_type *formal) {
    if (formal->has_variables)
        return TSVM_EDITED;
    unsigned effects = TSVM_WRITTEN | (node->op->flags & TSVM_OP_RESHAPES ? TSVM_RESHAPED : 0);
    return formal->kind == TSVM_TYPE_TENSOR ? effects : effects | TSVM_EDITED;
}

static void analyse_operator(tsvm_optimiser *opt, const tsvm_node *node) {
    const tsvm_schema *schema = &node->op->schema;
    uint32_t flags = tsvm_active_flags(node), set = NO_CELL;
    tsvm_op_role role = tsvm_role_of(node);
    bool tests_identity = (role == TSVM_IS_SAME || role == TSVM_IS_NOT_SAME) &&
                          tsvm_input(node, 1)->type->kind != TSVM_TYPE_NONE;
    bool is_fresh = tsvm_gives_fresh_results(node);
    for (uint32_t i = 0; i < node->input_count; i++) {
        const tsvm_ssa *input = tsvm_input(node, i);
        uint32_t cell = cell_in(opt->unit, input);
        if (cell == NO_CELL)
            continue;
        const tsvm_argument *formal = i < schema->argument_count ? &schema->arguments[i] : NULL;
        if (formal && formal->written)
            mark(opt, cell, effects_of_write(node, formal->type));
        if (flags & TSVM_OP_HIDDEN_WRITES && formal && formal->marks & TSVM_ARG_UPDATED)
            mark(opt, cell, TSVM_WRITTEN);
        /* A constant is shared among calls, and so can have no history. */
        if (formal && formal->marks & TSVM_ARG_WANTED && opt->unit->function->records)
            mark(opt, cell, TSVM_WRITTEN | TSVM_OBSERVED);
        if (tests_identity || node->op->custom)
            mark(opt, cell, TSVM_OBSERVED);
        bool is_generic =
            !formal || formal->type->has_variables || formal->type->kind == TSVM_TYPE_ANY;
        if (!is_fresh && (is_generic || formal->alias || (flags & TSVM_OP_MAY_ALIAS_ANY) ||
                          (i == 0 && (flags & TSVM_OP_MAY_ALIAS_SELF))))
            gather(opt, &set, input);
    }
    for (uint32_t i = 0; i < node->output_count && !is_fresh; i++)
        gather(opt, &set, &node->outputs[i]);
    if (node->op->custom)
        mark(opt, set, TSVM_FOREIGN);
}

static void analyse_call(tsvm_optimiser *opt, const tsvm_node *node) {
    const tsvm_unit *callee = tsvm_map_get(&opt->unit_of, node->callee, TSVM_BY_ADDRESS);
    for (uint32_t i = 0; i < node->input_count && i < node->callee->parameter_count; i++)
        join(opt, cell_in(callee, &callee->graph->body->parameters[i]), tsvm_input(node, i));
    if (node->output_count > 0)
        join(opt, result_cell(callee), node->outputs);
}

static void analyse_yield(tsvm_optimiser *opt, const tsvm_node *yield) {
    const tsvm_node *owner = yield->block->owner;
    if (!owner) {
        join(opt, result_cell(opt->unit), tsvm_input(yield, 0));
        return;
    }
    bool is_loop = owner->kind == TSVM_NODE_LOOP;
    for (uint32_t i = 0; i < owner->output_count; i++) {
        uint32_t cell = cell_in(opt->unit, &owner->outputs[i]);
        join(opt, cell, tsvm_input(yield, i + is_loop));
        if (is_loop) {
            join(opt, cell, tsvm_input(owner, i + 2));
            join(opt, cell, &yield->block->parameters[i + 1]);
        }
    }
}

static tsvm_status *analyse_node(tsvm_optimiser *opt, tsvm_node *node, void *dynamic_cell) {
    const tsvm_class_facts *facts;
    switch (node->kind) {
    case TSVM_NODE_OPERATOR:
        analyse_operator(opt, node);
        break;
    case TSVM_NODE_CALL:
    case TSVM_NODE_FORK:
    case TSVM_NODE_AWAITABLE:
    case TSVM_NODE_GUARD:
        analyse_call(opt, node);
        break;
    case TSVM_NODE_CALL_METHOD:
        gather_all(opt, *(uint32_t *)dynamic_cell, node);
        break;
    case TSVM_NODE_GLOBAL:
        join(opt, node->index, node->outputs);
        break;
    case TSVM_NODE_GET_ATTR:
    case TSVM_NODE_SET_ATTR:
        facts = tsvm_facts_of_class(opt, tsvm_input(node, 0)->type->class_of);
        if (facts)
            gather_all(opt, facts->first_cell + node->index, node);
        break;
    case TSVM_NODE_YIELD:
        analyse_yield(opt, node);
        break;
    case TSVM_NODE_IF:
    case TSVM_NODE_LOOP:
        break;
    default:
        gather_all(opt, NO_CELL, node);
    }
    return NULL;
}

/* Every call through an interface may reach every dynamic method. */
static void join_dynamic_method(tsvm_optimiser *opt, const tsvm_function *method, uint32_t cell) {
    opt->unit = tsvm_map_get(&opt->unit_of, method, TSVM_BY_ADDRESS);
    for (uint32_t i = 0; i < method->parameter_count; i++)
        join(opt, cell, &method->graph->body->parameters[i]);
    tsvm_unite_cells(opt->cells.items, cell, result_cell(opt->unit));
}

static void mark_host_method(tsvm_optimiser *opt, const tsvm_function *method) {
    const tsvm_unit *unit = tsvm_map_get(&opt->unit_of, method, TSVM_BY_ADDRESS);
    for (uint32_t i = 0; i < method->parameter_count; i++)
        mark(opt, cell_in(unit, &method->graph->body->parameters[i]), TSVM_FOREIGN);
    mark(opt, result_cell(unit), TSVM_OBSERVED);
}

/* The last cell is the one for dynamic methods. */
static tsvm_status *lay_out_cells(tsvm_optimiser *opt) {
    size_t count = opt->state_cells.count;
    for (size_t i = 0; i < opt->units.count; i++) {
        tsvm_unit *unit = opt->units.items[i];
        unit->first_cell = count;
        unit->cell_count = unit->graph->value_count;
        count += unit->cell_count + 1;
    }
    TSVM_TRY(TSVM_RESERVE(&opt->cells, count + 1));
    opt->cells.count = count + 1;
    for (size_t i = 0; i <= count; i++)
        opt->cells.items[i] =
            i < opt->state_cells.count ? opt->state_cells.items[i] : (tsvm_cell){i};
    return NULL;
}

tsvm_status *tsvm_analyse_aliases(tsvm_optimiser *opt) {
    const tsvm_program *program = opt->program;
    TSVM_TRY(lay_out_cells(opt));
    uint32_t dynamic_cell = opt->cells.count - 1;
    for (size_t i = 0; i < opt->units.count; i++) {
        opt->unit = opt->units.items[i];
        TSVM_TRY(tsvm_visit_nodes(opt, opt->unit->graph->body, analyse_node, &dynamic_cell));
    }
    for (size_t i = 0; i < program->classes.count; i++) {
        const tsvm_class *class_of = program->classes.items[i];
        for (size_t m = 0; m < class_of->dynamic_methods.count; m++)
            join_dynamic_method(opt, class_of->dynamic_methods.items[m], dynamic_cell);
    }
    for (size_t i = 0; i < program->methods.count; i++)
        mark_host_method(opt, program->methods.items[i]);
    opt->foreign_effects = 0;
    for (size_t i = 0; i < opt->cells.count; i++)
        if (opt->cells.items[i].effects & TSVM_FOREIGN)
            opt->foreign_effects |= opt->cells.items[i].effects & TSVM_CHANGED;
    return NULL;
}
