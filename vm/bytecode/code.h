/* Bytecode. It is made from verified IR at each load, and is never a file format. */
#pragma once

#include "vm/ir/program.h"

typedef enum {
#define OPCODE(name, ...) TSVM_BC_##name,
#include "vm/bytecode/opcodes.def"
#undef OPCODE
    TSVM_OPCODE_COUNT
} tsvm_opcode;

typedef enum {
    TSVM_OPERAND_NONE,
    TSVM_OPERAND_NUMBER,
    TSVM_OPERAND_LOCAL,
    TSVM_OPERAND_COUNTER,
    TSVM_OPERAND_TARGET,
    TSVM_OPERAND_CONSTANT,
    /* These index the links. */
    TSVM_OPERAND_OPERATOR,
    TSVM_OPERAND_FUNCTION,
    TSVM_OPERAND_TYPE,
    TSVM_OPERAND_TEXT,
} tsvm_operand_kind;

/* The locals of a counter, from the one that an operand names. */
enum { TSVM_COUNTER_INDEX, TSVM_COUNTER_STEP, TSVM_COUNTER_ROUNDS, TSVM_COUNTER_LOCALS };

typedef struct {
    tsvm_opcode opcode;
    uint32_t a, b, c;
} tsvm_instruction;

typedef struct {
    tsvm_operand_kind kind;
    union {
        const tsvm_operator *op;
        tsvm_function *function;
        const tsvm_type *type;
        const char *text;
    };
} tsvm_link;

/* The payload of a function's `code`. */
typedef struct {
    TSVM_ARRAY(tsvm_instruction) instructions;
    TSVM_ARRAY(tsvm_site) sites; /* one for each instruction */
    TSVM_ARRAY(tsvm_value) constants;
    TSVM_ARRAY(tsvm_link) links;
    /* What a frame's locals start as: None, or a number that is read in place. The arguments then
     * go in the first ones. */
    TSVM_ARRAY(tsvm_value) locals;
    uint32_t stack_size;
} tsvm_bytecode;

static inline tsvm_bytecode *tsvm_code_of(const tsvm_function *function) {
    return (tsvm_bytecode *)((tsvm_opaque *)function->code)->payload;
}

typedef struct {
    const char *name;
    tsvm_operand_kind operands[3];
    int pops, pushes; /* a count, or one of these: */
} tsvm_opcode_facts;
enum { TSVM_COUNT_B = -1, TSVM_COUNT_RESULTS = -2 };

extern const tsvm_opcode_facts tsvm_opcodes[TSVM_OPCODE_COUNT];

/* Verifies and compiles a function and all that it calls, except those that have code already. */
tsvm_status *tsvm_compile(const tsvm_program *program, tsvm_function *function);
/* Checks operands, jumps and the depth of the stack on every path, and sets `stack_size`. Types
 * were checked in the IR. */
tsvm_status *tsvm_bytecode_verify(tsvm_bytecode *code);
void tsvm_text_add_instruction(tsvm_text *text, const tsvm_bytecode *code, size_t at);
