/* The state that decode.c, which reads functions, shares with instructions.c. */
#pragma once

#include "tests/cudasim/ptx/source.h"

typedef struct {
    ptx_token name;
    /* A register, or `range` of them that are named by a number after `name`. */
    ptx_operand first;
    uint32_t range;
    /* A variable has an address instead. */
    uint64_t address;
    uint32_t bytes;
} ptx_symbol;

typedef struct {
    ptx_token name;
    uint32_t position;
} ptx_label;

/* How to call a function. Its parameters and its result lie in local memory. */
typedef struct {
    enum { UNSEEN, UNDER_WAY, DECODED } state;
    uint32_t entry;
    ptx_operand return_address;
    ptx_symbol result, parameters[PTX_MAX_PARAMETERS];
    uint32_t parameter_count;
} ptx_callee;

typedef struct {
    const ptx_module *module;
    ptx_program *program;
    ptx_reader reader;
    ptx_callee *callees;        /* one for each of the module's functions */
    ptx_callee *current;        /* NULL in the kernel itself */
    uint64_t *variable_address; /* one for each of the module's variables; 0 until it is used */
    ARRAY(ptx_symbol) symbols;  /* the innermost last */
    ARRAY(ptx_label) labels, branches;
} ptx_decoder;

ptx_operand ptx_constant(ptx_decoder *decoder, uint64_t bits);
/* The register or variable that `name` means here. */
ptx_symbol ptx_look_up(ptx_decoder *decoder, ptx_token name);
const ptx_callee *ptx_callee_named(const ptx_decoder *decoder, ptx_token name);

/* Reads one instruction with its guard and its semicolon, and appends it to the program. */
void ptx_decode_instruction(ptx_decoder *decoder);
