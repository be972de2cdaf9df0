/* From IR to bytecode. Each value gets a local, and is moved out at its last use. Only a number
 * that a loop carries shares its local, with the one that replaces it. */
#include "vm/bytecode/code.h"
#include "vm/bytecode/liveness.h"

typedef struct {
    tsvm_bytecode *code;
    tsvm_liveness liveness;
    uint32_t *locals; /* by value: its local plus one, or 0 */
    tsvm_site site;
    size_t landing; /* the latest instruction that a jump goes to */
    /* The first failure. Whatever is emitted after it is thrown away. */
    tsvm_status *failure;
} compiler;

static bool succeeded(compiler *c, tsvm_status *status) {
    if (c->failure)
        tsvm_status_free(status);
    else
        c->failure = status;
    return !status;
}

static uint32_t emit(compiler *c, tsvm_opcode opcode, uint32_t a, uint32_t b, uint32_t third) {
    uint32_t at = (uint32_t)c->code->instructions.count;
    if (!c->failure && succeeded(c, TSVM_PUSH(&c->code->sites, c->site)))
        succeeded(c, TSVM_PUSH(&c->code->instructions, (tsvm_instruction){opcode, a, b, third}));
    return at;
}

static uint32_t landing(compiler *c) {
    c->landing = c->code->instructions.count;
    return (uint32_t)c->landing;
}

static void land_here(compiler *c, uint32_t jump) {
    if (!c->failure)
        c->code->instructions.items[jump].a = landing(c);
}

static uint32_t add_link(compiler *c, tsvm_link link) {
    succeeded(c, TSVM_PUSH(&c->code->links, link));
    return (uint32_t)c->code->links.count - 1;
}

static uint32_t type_link(compiler *c, const tsvm_type *type) {
    return add_link(c, (tsvm_link){TSVM_OPERAND_TYPE, .type = type});
}

static uint32_t text_link(compiler *c, const char *text) {
    return add_link(c, (tsvm_link){TSVM_OPERAND_TEXT, .text = text});
}

static uint32_t function_link(compiler *c, tsvm_function *function) {
    return add_link(c, (tsvm_link){TSVM_OPERAND_FUNCTION, .function = function});
}

static bool is_plain(const tsvm_type *type) {
    return type->kind == TSVM_TYPE_DEVICE || type->kind == TSVM_TYPE_NEVER ||
           (type->kind >= TSVM_TYPE_NONE && type->kind <= TSVM_TYPE_FLOAT);
}

/* A constant has a local only if it is plain, and an instruction reads it in place. */
static uint32_t local_of(compiler *c, const tsvm_ssa *value) {
    const tsvm_value *constant = tsvm_constant_of(value);
    if (!c->locals[value->id] &&
        succeeded(c, TSVM_PUSH(&c->code->locals, constant ? *constant : tsvm_none())))
        c->locals[value->id] = (uint32_t)c->code->locals.count;
    return c->locals[value->id] - 1;
}

static uint32_t add_constant(compiler *c, tsvm_value constant) {
    if (succeeded(c, TSVM_PUSH(&c->code->constants, constant)))
        tsvm_retain(constant);
    return (uint32_t)c->code->constants.count - 1;
}

static void push_constant(compiler *c, tsvm_value constant) {
    emit(c, TSVM_BC_CONSTANT, add_constant(c, constant), 0, 0);
}

/* The instruction before the next one, if only it leads there; else NULL. */
static const tsvm_instruction *latest_instruction(const compiler *c) {
    size_t count = c->code->instructions.count;
    return count > c->landing ? &c->code->instructions.items[count - 1] : NULL;
}

static void take_back_instruction(compiler *c) {
    c->code->sites.count = --c->code->instructions.count;
}

static void push(compiler *c, const tsvm_use *use) {
    const tsvm_value *constant = tsvm_constant_of(use->value);
    if (constant) {
        push_constant(c, *constant);
        return;
    }
    uint32_t local = local_of(c, use->value);
    const tsvm_instruction *latest = latest_instruction(c);
    /* A value that was just made, and is used for the last time, can stay on the stack. */
    if (use->last && latest && latest->opcode == TSVM_BC_STORE && latest->a == local)
        take_back_instruction(c);
    else
        emit(c, use->last ? TSVM_BC_TAKE : TSVM_BC_LOAD, local, 0, 0);
}

static void push_inputs(compiler *c, const tsvm_node *node, size_t from) {
    for (size_t i = from; i < node->input_count; i++)
        push(c, &node->inputs[i]);
}

static void store(compiler *c, const tsvm_ssa *values, size_t count, bool even_if_unused) {
    while (count-- > 0) {
        if (values[count].uses || even_if_unused)
            emit(c, TSVM_BC_STORE, local_of(c, &values[count]), 0, 0);
        else
            emit(c, TSVM_BC_POP, 0, 0, 0);
    }
}

static void drop(compiler *c, const tsvm_ssa *value) {
    if (!is_plain(value->type))
        emit(c, TSVM_BC_DROP, local_of(c, value), 0, 0);
}

static void drop_unused(compiler *c, const tsvm_ssa *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (!values[i].uses)
            drop(c, &values[i]);
}

static void drop_dead(compiler *c, const void *point) {
    for (const tsvm_death *death = tsvm_deaths_at(&c->liveness, point); death; death = death->next)
        drop(c, death->value);
}

static bool compile_list_access(compiler *c, const tsvm_node *node, const char *name) {
    bool get = strcmp(name, "aten::__getitem__.t") == 0;
    if (!get && (strcmp(name, "aten::_set_item.t") != 0 || node->outputs[0].uses))
        return false;
    const tsvm_ssa *list = tsvm_input(node, 0);
    if (!is_plain(list->type->items[0]) || tsvm_constant_of(list))
        return false;
    uint32_t items = local_of(c, list), index = local_of(c, tsvm_input(node, 1));
    if (get)
        emit(c, TSVM_BC_GET_ITEM, local_of(c, &node->outputs[0]), items, index);
    else
        emit(c, TSVM_BC_SET_ITEM, items, index, local_of(c, tsvm_input(node, 2)));
    if (node->inputs[0].last)
        drop(c, list);
    return true;
}

/* start + round * step, from the arguments (round, start, step). */
static bool derives_index(const tsvm_node *node) {
    return node->kind == TSVM_NODE_OPERATOR && !node->op->custom &&
           strcmp(node->op->schema.full_name, "aten::__derive_index") == 0;
}

/* The operators on numbers that loops are made of have opcodes. False for any other. */
static bool compile_in_place(compiler *c, const tsvm_node *node) {
    static const struct {
        const char *name;
        tsvm_opcode opcode;
        bool swapped;
    } direct[] = {
        {"aten::add.int", TSVM_BC_ADD_INT},
        {"aten::sub.int", TSVM_BC_SUB_INT},
        {"aten::mul.int", TSVM_BC_MUL_INT},
        {"aten::eq.int", TSVM_BC_EQ_INT},
        {"aten::ne.int", TSVM_BC_NE_INT},
        {"aten::lt.int", TSVM_BC_LT_INT},
        {"aten::le.int", TSVM_BC_LE_INT},
        {"aten::gt.int", TSVM_BC_LT_INT, true},
        {"aten::ge.int", TSVM_BC_LE_INT, true},
        {"aten::add.float", TSVM_BC_ADD_FLOAT},
        {"aten::sub.float", TSVM_BC_SUB_FLOAT},
        {"aten::mul.float", TSVM_BC_MUL_FLOAT},
        {"aten::div.float", TSVM_BC_DIV_FLOAT},
        {"aten::lt.float", TSVM_BC_LT_FLOAT},
        {"aten::gt.float", TSVM_BC_LT_FLOAT, true},
        {"aten::__and__.bool", TSVM_BC_AND},
        {"aten::__not__", TSVM_BC_NOT},
    };
    const char *name = node->op->schema.full_name;
    if (node->output_count != 1 || node->input_count == 0 || node->op->custom)
        return false;
    const tsvm_value *list = tsvm_constant_of(tsvm_input(node, 0));
    if (list && strcmp(name, "aten::__contains__.int_list") == 0) {
        emit(c, TSVM_BC_IS_LISTED, local_of(c, &node->outputs[0]), local_of(c, tsvm_input(node, 1)),
             add_constant(c, *list));
        return true;
    }
    if (!is_plain(tsvm_input(node, 0)->type))
        return compile_list_access(c, node, name);
    if (derives_index(node)) {
        if (c->locals[node->outputs[0].id])
            return true; /* it is its loop's index */
        uint32_t result = local_of(c, &node->outputs[0]), round = local_of(c, tsvm_input(node, 0));
        emit(c, TSVM_BC_MUL_INT, result, round, local_of(c, tsvm_input(node, 2)));
        emit(c, TSVM_BC_ADD_INT, result, result, local_of(c, tsvm_input(node, 1)));
        return true;
    }
    for (size_t i = 0; i < TSVM_COUNT_OF(direct); i++) {
        if (strcmp(name, direct[i].name) != 0)
            continue;
        uint32_t first = local_of(c, tsvm_input(node, 0));
        uint32_t last = local_of(c, tsvm_input(node, node->input_count - 1));
        emit(c, direct[i].opcode, local_of(c, &node->outputs[0]), direct[i].swapped ? last : first,
             direct[i].swapped ? first : last);
        return true;
    }
    return false;
}

static void compile_block(compiler *c, const tsvm_block *block);

/* Hands a block's results, from `first` on, to `targets`, all at once. Numbers need no stack where
 * they are in place already, or where there is only one to move. */
static void hand_over(compiler *c, const tsvm_node *from, size_t first, const tsvm_ssa *targets,
                      bool even_if_unused) {
    size_t count = from->input_count - first, moving = 0, last = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t local = c->locals[tsvm_input(from, first + i)->id];
        if (!local || local != c->locals[targets[i].id])
            moving++, last = i;
    }
    if (moving == 1 && is_plain(targets[last].type) &&
        is_plain(tsvm_input(from, first + last)->type)) {
        emit(c, TSVM_BC_MOVE, local_of(c, &targets[last]),
             local_of(c, tsvm_input(from, first + last)), 0);
    } else if (moving > 0) {
        push_inputs(c, from, first);
        store(c, targets, count, even_if_unused);
    }
}

static void compile_branch(compiler *c, const tsvm_block *block) {
    drop_dead(c, block);
    compile_block(c, block);
    hand_over(c, block->yield, 0, block->owner->outputs, false);
}

/* A test that was just made for this jump alone becomes a part of it. */
static uint32_t emit_jump_unless(compiler *c, const tsvm_ssa *condition) {
    static const tsvm_opcode opposites[TSVM_OPCODE_COUNT] = {
        [TSVM_BC_NOT] = TSVM_BC_JUMP_IF,    [TSVM_BC_EQ_INT] = TSVM_BC_JUMP_NE,
        [TSVM_BC_NE_INT] = TSVM_BC_JUMP_EQ, [TSVM_BC_LT_INT] = TSVM_BC_JUMP_GE,
        [TSVM_BC_LE_INT] = TSVM_BC_JUMP_GT,
    };
    uint32_t local = local_of(c, condition);
    const tsvm_instruction *latest = latest_instruction(c);
    if (!latest || !opposites[latest->opcode] || latest->a != local || condition->uses->next)
        return emit(c, TSVM_BC_JUMP_UNLESS, 0, local, 0);
    tsvm_instruction test = *latest;
    take_back_instruction(c);
    return emit(c, opposites[test.opcode], 0, test.b, test.c);
}

static void compile_if(compiler *c, const tsvm_node *node) {
    uint32_t to_else = emit_jump_unless(c, tsvm_input(node, 0));
    compile_branch(c, node->blocks[0]);
    uint32_t to_end = emit(c, TSVM_BC_JUMP, 0, 0, 0);
    land_here(c, to_else);
    compile_branch(c, node->blocks[1]);
    if (c->code->instructions.count == to_end + 1) { /* there is nothing to jump over */
        take_back_instruction(c);
        to_end = to_else;
    }
    land_here(c, to_end);
}

static bool is_always_true(const tsvm_ssa *condition) {
    return tsvm_constant_of(condition) && tsvm_constant_of(condition)->i;
}

static bool is_made_outside(const tsvm_ssa *value, const tsvm_block *body) {
    return tsvm_constant_of(value) || (value->node ? value->node->block : value->block) != body;
}

/* A loop over a range counts in the range's own steps, unless it also reads its round. */
static uint32_t start_counter(compiler *c, const tsvm_block *body) {
    const tsvm_ssa *index = &body->parameters[0];
    const tsvm_node *user = index->uses && !index->uses->next ? index->uses->user : NULL;
    bool is_range = user && user->block == body && derives_index(user) &&
                    is_made_outside(tsvm_input(user, 1), body) &&
                    is_made_outside(tsvm_input(user, 2), body);
    uint32_t counter = (uint32_t)c->code->locals.count;
    const tsvm_value locals[TSVM_COUNTER_LOCALS] = {[TSVM_COUNTER_STEP] = tsvm_of_int(1)};
    for (int i = 0; i < TSVM_COUNTER_LOCALS; i++)
        succeeded(c, TSVM_PUSH(&c->code->locals, is_range ? tsvm_none() : locals[i]));
    c->locals[is_range ? user->outputs[0].id : index->id] = counter + 1;
    if (is_range) {
        emit(c, TSVM_BC_MOVE, counter, local_of(c, tsvm_input(user, 1)), 0);
        emit(c, TSVM_BC_MOVE, counter + TSVM_COUNTER_STEP, local_of(c, tsvm_input(user, 2)), 0);
    } else {
        push_constant(c, tsvm_of_int(0));
        emit(c, TSVM_BC_STORE, counter, 0, 0);
    }
    return counter;
}

/* Whether a carried number may be overwritten as soon as the value that replaces it is made. */
static bool dies_for(const tsvm_ssa *carried, const tsvm_ssa *next, const tsvm_block *body) {
    enum { FARTHEST = 8, WIDEST = 32 }; /* nodes from the end of the body, and their inputs */
    const tsvm_node *node = next->node;
    if (!is_plain(carried->type) || !is_plain(next->type) || is_made_outside(next, body) || !node ||
        node->kind == TSVM_NODE_LOOP || derives_index(node))
        return false;
    for (int steps = 0; (node = node->next); steps++) {
        if (steps == FARTHEST || node->kind == TSVM_NODE_IF || node->kind == TSVM_NODE_LOOP ||
            node->input_count > WIDEST)
            return false;
        for (uint32_t i = 0; i < node->input_count; i++)
            if (tsvm_input(node, i) == carried)
                return false;
        if (node == body->yield)
            break;
    }
    return true;
}

/* The carried values live in the locals of the body's parameters, which become the outputs. */
static void compile_loop(compiler *c, const tsvm_node *node) {
    const tsvm_block *body = node->blocks[0];
    const tsvm_ssa *carried = &body->parameters[1];
    uint32_t exits[3], exit_count = 0;
    /* A carried value may be the bound or the condition too, so it must reach its local. */
    landing(c);
    hand_over(c, node, 2, carried, true);
    uint32_t counter = start_counter(c, body);
    if (!is_always_true(tsvm_input(node, 1)))
        exits[exit_count++] = emit(c, TSVM_BC_JUMP_UNLESS, 0, local_of(c, tsvm_input(node, 1)), 0);
    exits[exit_count++] = emit(c, TSVM_BC_LOOP_START, 0, counter, local_of(c, tsvm_input(node, 0)));
    for (size_t i = 0; i < node->output_count; i++) {
        const tsvm_ssa *next = tsvm_input(body->yield, 1 + i);
        if (!c->locals[next->id] && dies_for(&carried[i], next, body))
            c->locals[next->id] = local_of(c, &carried[i]) + 1;
    }

    uint32_t start = landing(c);
    drop_unused(c, carried, node->output_count);
    compile_block(c, body);
    c->site = node->site;
    bool may_stop = !is_always_true(tsvm_input(body->yield, 0));
    if (may_stop)
        push(c, &body->yield->inputs[0]);
    hand_over(c, body->yield, 1, carried, true);
    if (may_stop)
        exits[exit_count++] = emit(c, TSVM_BC_JUMP_FALSE, 0, 0, 0);
    emit(c, TSVM_BC_LOOP_NEXT, start, counter, 0);

    while (exit_count > 0)
        land_here(c, exits[--exit_count]);
    for (size_t i = 0; i < node->output_count; i++)
        c->locals[node->outputs[i].id] = local_of(c, &carried[i]) + 1;
    drop_unused(c, node->outputs, node->output_count);
    drop_dead(c, node);
}

/* For a node that works on the stack. */
static void emit_action(compiler *c, const tsvm_node *node) {
    static const tsvm_opcode opcodes[] = {
        [TSVM_NODE_GLOBAL] = TSVM_BC_GLOBAL,
        [TSVM_NODE_OPERATOR] = TSVM_BC_CALL_OP,
        [TSVM_NODE_CALL] = TSVM_BC_CALL,
        [TSVM_NODE_CALL_METHOD] = TSVM_BC_CALL_METHOD,
        [TSVM_NODE_FORK] = TSVM_BC_FORK,
        [TSVM_NODE_AWAITABLE] = TSVM_BC_AWAITABLE,
        [TSVM_NODE_WAIT] = TSVM_BC_WAIT,
        [TSVM_NODE_GUARD] = TSVM_BC_GUARD,
        [TSVM_NODE_UNGUARD] = TSVM_BC_UNGUARD,
        [TSVM_NODE_NEW_OBJECT] = TSVM_BC_NEW_OBJECT,
        [TSVM_NODE_GET_ATTR] = TSVM_BC_GET_ATTR,
        [TSVM_NODE_SET_ATTR] = TSVM_BC_SET_ATTR,
        [TSVM_NODE_TUPLE] = TSVM_BC_TUPLE,
        [TSVM_NODE_LIST] = TSVM_BC_LIST,
        [TSVM_NODE_DICT] = TSVM_BC_DICT,
        [TSVM_NODE_UNPACK] = TSVM_BC_UNPACK,
        [TSVM_NODE_TUPLE_ITEM] = TSVM_BC_TUPLE_ITEM,
        [TSVM_NODE_CAST] = TSVM_BC_CAST,
        [TSVM_NODE_IS_INSTANCE] = TSVM_BC_IS_INSTANCE,
    };
    tsvm_opcode opcode = opcodes[node->kind];
    uint32_t operands[3] = {0, opcode == TSVM_BC_UNPACK ? node->output_count : node->input_count};
    for (int i = 0; i < 3; i += 2) {
        switch (tsvm_opcodes[opcode].operands[i]) {
        case TSVM_OPERAND_NUMBER:
            operands[i] = node->index;
            break;
        case TSVM_OPERAND_OPERATOR:
            operands[i] = add_link(c, (tsvm_link){TSVM_OPERAND_OPERATOR, .op = node->op});
            break;
        case TSVM_OPERAND_FUNCTION:
            operands[i] = function_link(c, node->callee);
            break;
        case TSVM_OPERAND_TEXT:
            operands[i] = text_link(c, node->name);
            break;
        case TSVM_OPERAND_TYPE:
            operands[i] =
                type_link(c, opcode == TSVM_BC_IS_INSTANCE ? node->tested : node->outputs[0].type);
            break;
        default:
            break;
        }
    }
    emit(c, opcode, operands[0], operands[1], operands[2]);
}

static void compile_placeholder(compiler *c, const tsvm_ssa *output) {
    tsvm_value placeholder;
    if (output->type->kind == TSVM_TYPE_NEVER) {
        emit(c, TSVM_BC_UNREACHABLE, 0, 0, 0);
    } else if (succeeded(c, tsvm_placeholder(output->type, &placeholder))) {
        push_constant(c, placeholder);
        tsvm_release(placeholder);
        store(c, output, 1, false);
    }
}

/* Whether an operator makes a list or a dict that goes on to something other than being read at
 * once, and so might reach a cast: see tsvm_mark_type. */
static bool may_be_recast(const tsvm_node *node) {
    if (node->output_count != 1 || node->op->schema.result_count != 1 ||
        (node->outputs[0].type->kind != TSVM_TYPE_LIST &&
         node->outputs[0].type->kind != TSVM_TYPE_DICT))
        return false;
    for (const tsvm_use *use = node->outputs[0].uses; use; use = use->next)
        if (use->user->kind != TSVM_NODE_UNPACK &&
            (use->user->kind != TSVM_NODE_OPERATOR || use->user->op->flags & TSVM_OP_MAY_ALIAS_ANY))
            return true;
    return false;
}

/* For a store that may close a cycle, how many of its last inputs to suspect; else 0. An operator's
 * `t` is stored itself. Otherwise its parts are, as in extend, and the holder must be suspected. */
static uint32_t count_suspects(const tsvm_node *node) {
    if (node->kind == TSVM_NODE_SET_ATTR)
        return tsvm_type_may_cycle(tsvm_input(node, 1)->type);
    if (node->kind != TSVM_NODE_OPERATOR || !(node->op->written & 1))
        return 0;
    uint32_t count = 0;
    for (uint32_t i = 1; i < node->op->schema.argument_count; i++) {
        if (!tsvm_type_may_cycle(tsvm_input(node, i)->type))
            continue;
        if (node->op->schema.arguments[i].type->kind != TSVM_TYPE_VARIABLE)
            return node->input_count;
        count = node->input_count - 1;
    }
    return count;
}

static void compile_node(compiler *c, const tsvm_node *node) {
    bool is_operator = node->kind == TSVM_NODE_OPERATOR;
    c->site = node->site;
    if (node->kind == TSVM_NODE_UNSUPPORTED) {
        emit(c, TSVM_BC_UNSUPPORTED, text_link(c, node->name), 0, 0);
    } else if (tsvm_node_is_unreachable(node)) {
        emit(c, TSVM_BC_UNREACHABLE, 0, 0, 0);
    } else if (node->kind == TSVM_NODE_IF) {
        compile_if(c, node);
    } else if (node->kind == TSVM_NODE_LOOP) {
        compile_loop(c, node);
    } else if (node->kind == TSVM_NODE_PLACEHOLDER) {
        compile_placeholder(c, &node->outputs[0]);
    } else if (node->kind != TSVM_NODE_CONSTANT && !(is_operator && compile_in_place(c, node))) {
        push_inputs(c, node, 0);
        uint32_t suspects = count_suspects(node);
        if (suspects > 0)
            emit(c, TSVM_BC_SUSPECT, 0, suspects, 0);
        emit_action(c, node);
        if (is_operator && may_be_recast(node))
            emit(c, TSVM_BC_MARK_TYPE, type_link(c, node->outputs[0].type), 0, 0);
        if (is_operator && node->op->flags & TSVM_OP_NO_RETURN)
            emit(c, TSVM_BC_UNREACHABLE, 0, 0, 0);
        else
            store(c, node->outputs, node->output_count, false);
    }
}

static void compile_block(compiler *c, const tsvm_block *block) {
    for (const tsvm_node *node = block->first; node != block->yield; node = node->next)
        compile_node(c, node);
}

static tsvm_status *compile_graph(compiler *c, const tsvm_graph *graph) {
    const tsvm_block *body = graph->body;
    TSVM_TRY(tsvm_find_liveness(graph, &c->liveness));
    TSVM_TRY(tsvm_alloc_zeroed(graph->value_count, sizeof *c->locals, &c->locals));
    for (size_t i = 0; i < body->parameter_count; i++)
        local_of(c, &body->parameters[i]);
    drop_unused(c, body->parameters, body->parameter_count);
    compile_block(c, body);
    push_inputs(c, body->yield, 0);
    emit(c, TSVM_BC_RETURN, 0, 0, 0);
    return c->failure ? c->failure : tsvm_bytecode_verify(c->code);
}

static void finish_code(void *payload) {
    tsvm_bytecode *code = payload;
    for (size_t i = 0; i < code->constants.count; i++)
        tsvm_release(code->constants.items[i]);
    tsvm_free(code->instructions.items);
    tsvm_free(code->sites.items);
    tsvm_free(code->constants.items);
    tsvm_free(code->links.items);
    tsvm_free(code->locals.items);
}

static tsvm_status *compile_function(const tsvm_program *program, tsvm_function *function) {
    static const tsvm_opaque_class code_class = {"bytecode", finish_code};
    tsvm_value holder;
    TSVM_TRY(tsvm_function_verify(program, function));
    TSVM_TRY(tsvm_opaque_new(&code_class, sizeof(tsvm_bytecode), &holder));
    compiler c = {.code = tsvm_opaque_payload(holder, &code_class)};
    tsvm_status *status = compile_graph(&c, function->graph);
    tsvm_liveness_free(&c.liveness);
    tsvm_free(c.locals);
    if (status)
        tsvm_release(holder);
    else
        function->code = holder.ref;
    return status;
}

tsvm_status *tsvm_compile(const tsvm_program *program, tsvm_function *function) {
    TSVM_ARRAY(tsvm_function *) waiting = {0};
    tsvm_status *status = TSVM_PUSH(&waiting, function);
    while (!status && waiting.count > 0) {
        tsvm_function *next = waiting.items[--waiting.count];
        if (next->code || (status = compile_function(program, next)))
            continue;
        const tsvm_bytecode *code = tsvm_code_of(next);
        for (size_t i = 0; !status && i < code->links.count; i++)
            if (code->links.items[i].kind == TSVM_OPERAND_FUNCTION)
                status = TSVM_PUSH(&waiting, code->links.items[i].function);
    }
    tsvm_free(waiting.items);
    return status;
}
