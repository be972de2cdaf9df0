/* The verifiers of IR and of bytecode refuse what they must. */
#include "tests/support/check.h"
#include "vm/bytecode/code.h"

#define INSTRUCTION(name, ...) ((tsvm_instruction){TSVM_BC_##name, __VA_ARGS__})
#define VERIFY(...)                                                                                \
    verify((tsvm_instruction[]){__VA_ARGS__}, TSVM_COUNT_OF(((tsvm_instruction[]){__VA_ARGS__})))

/* With one local, and no constant or link. */
static tsvm_status *verify(tsvm_instruction *instructions, size_t count) {
    tsvm_value local = tsvm_none();
    tsvm_bytecode code = {.instructions = {instructions, count}, .locals = {&local, 1}};
    return tsvm_bytecode_verify(&code);
}

Test(bytecode_verifier, checks_operands_jumps_and_the_stack) {
    const tsvm_instruction load = INSTRUCTION(LOAD, 0), leave = INSTRUCTION(RETURN, 0);
    OK(VERIFY(load, leave));
    FAILS(VERIFY(INSTRUCTION(LOAD, 1), leave), TSVM_ERR_INTERNAL, "out of range");
    FAILS(VERIFY(INSTRUCTION(CONSTANT, 0), leave), TSVM_ERR_INTERNAL, "out of range");
    FAILS(VERIFY(INSTRUCTION(CALL_OP, 0), leave), TSVM_ERR_INTERNAL, "out of range");
    FAILS(VERIFY(INSTRUCTION(JUMP, 2), leave), TSVM_ERR_INTERNAL, "out of range");
    FAILS(VERIFY(INSTRUCTION(LOOP_NEXT, 0, 0), load, leave), TSVM_ERR_INTERNAL, "out of range");
    FAILS(VERIFY(leave), TSVM_ERR_INTERNAL, "underflows");
    FAILS(VERIFY(load, load, leave), TSVM_ERR_INTERNAL, "left on the stack");
    FAILS(VERIFY(load), TSVM_ERR_INTERNAL, "runs off the end");
    FAILS(VERIFY(load, INSTRUCTION(JUMP, 0)), TSVM_ERR_INTERNAL, "different depths");
    FAILS(VERIFY(INSTRUCTION(JUMP_UNLESS, 2, 0), load, load, leave), TSVM_ERR_INTERNAL,
          "different depths");
}

static tsvm_program program;
static tsvm_function *function;
static tsvm_cursor cursor;

/* A function from a bool to an int, with an empty body. */
static void start_function(void) {
    OK(tsvm_program_add_function(&program, "f", 1, 1, &function));
    OK(tsvm_graph_new(1, &function->graph));
    function->parameters[0].type = tsvm_type_of_kind(TSVM_TYPE_BOOL);
    function->graph->body->parameters[0].type = function->parameters[0].type;
    function->result = tsvm_type_of_kind(TSVM_TYPE_INT);
    cursor = (tsvm_cursor){function->graph, function->graph->body->yield};
}

static void finish_program(void) {
    tsvm_program_finish(&program);
}

static tsvm_status *verify_returning(tsvm_ssa *value) {
    OK(tsvm_node_set_inputs(function->graph, function->graph->body->yield, &value, 1));
    return tsvm_function_verify(&program, function);
}

TestSuite(ir_verifier, .init = start_function, .fini = finish_program);

Test(ir_verifier, checks_results_and_constants) {
    tsvm_ssa *value;
    OK(tsvm_add_constant(&cursor, tsvm_of_int(1), function->result, &value));
    OK(verify_returning(value));
    FAILS(verify_returning(function->graph->body->parameters), TSVM_ERR_FORMAT,
          "expected int, got bool");
    value->node->constant = tsvm_of_float(1);
    FAILS(verify_returning(value), TSVM_ERR_FORMAT, "of type int holds a float");
}

Test(ir_verifier, keeps_a_value_inside_its_branch) {
    tsvm_node *branch;
    tsvm_ssa *inner, *condition = function->graph->body->parameters;
    OK(tsvm_node_add(&cursor, TSVM_NODE_IF, &condition, 1, 0, &branch));
    cursor.before = branch->blocks[0]->yield;
    OK(tsvm_add_constant(&cursor, tsvm_of_int(1), function->result, &inner));
    FAILS(verify_returning(inner), TSVM_ERR_FORMAT, "outside its scope");
}

Test(ir_verifier, takes_attributes_only_from_objects) {
    tsvm_node *get;
    tsvm_ssa *flag = function->graph->body->parameters;
    OK(tsvm_node_add(&cursor, TSVM_NODE_GET_ATTR, &flag, 1, 1, &get));
    get->outputs[0].type = function->result;
    FAILS(verify_returning(get->outputs), TSVM_ERR_FORMAT, "not of its object's class");
}
