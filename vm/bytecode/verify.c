/* The bytecode's verifier. Every backward jump goes to code that was reached from before it, so one
 * pass in order sees each instruction after its depth is known. */
#include "vm/bytecode/code.h"

static bool operand_is_valid(const tsvm_bytecode *code, tsvm_operand_kind kind, uint32_t operand) {
    switch (kind) {
    case TSVM_OPERAND_NONE:
    case TSVM_OPERAND_NUMBER:
        return true;
    case TSVM_OPERAND_LOCAL:
        return operand < code->locals.count;
    case TSVM_OPERAND_COUNTER:
        return (size_t)operand + TSVM_COUNTER_LOCALS <= code->locals.count;
    case TSVM_OPERAND_TARGET:
        return operand < code->instructions.count;
    case TSVM_OPERAND_CONSTANT:
        return operand < code->constants.count;
    default:
        return operand < code->links.count && code->links.items[operand].kind == kind;
    }
}

static bool fits_callee(const tsvm_bytecode *code, const tsvm_instruction *instruction) {
    tsvm_operand_kind kind = tsvm_opcodes[instruction->opcode].operands[0];
    if (kind == TSVM_OPERAND_FUNCTION)
        return instruction->b == code->links.items[instruction->a].function->parameter_count;
    if (kind != TSVM_OPERAND_OPERATOR)
        return true;
    const tsvm_schema *schema = &code->links.items[instruction->a].op->schema;
    return instruction->b == schema->argument_count ||
           (instruction->b > schema->argument_count && schema->variadic);
}

static int64_t count_of(const tsvm_bytecode *code, const tsvm_instruction *instruction, int count) {
    if (count == TSVM_COUNT_RESULTS)
        return code->links.items[instruction->a].op->schema.result_count;
    return count == TSVM_COUNT_B ? (int64_t)instruction->b : count;
}

static bool goes_on(tsvm_opcode opcode) {
    return opcode != TSVM_BC_JUMP && opcode != TSVM_BC_RETURN && opcode != TSVM_BC_UNSUPPORTED &&
           opcode != TSVM_BC_UNREACHABLE;
}

/* `entries` holds the depth on entering each instruction plus one, or 0 where it is not reached. */
static bool arrive(int64_t *entries, size_t from, size_t to, int64_t depth) {
    if (to > from && entries[to] == 0)
        entries[to] = depth + 1;
    return entries[to] == depth + 1;
}

/* NULL, or what is wrong. */
static const char *check(tsvm_bytecode *code, size_t at, int64_t *entries) {
    const tsvm_instruction *instruction = &code->instructions.items[at];
    if ((unsigned)instruction->opcode >= TSVM_OPCODE_COUNT)
        return "the opcode is unknown";
    const tsvm_opcode_facts *facts = &tsvm_opcodes[instruction->opcode];
    if (!operand_is_valid(code, facts->operands[0], instruction->a) ||
        !operand_is_valid(code, facts->operands[1], instruction->b) ||
        !operand_is_valid(code, facts->operands[2], instruction->c))
        return "an operand is out of range";
    if (!fits_callee(code, instruction))
        return "a call has the wrong number of arguments";
    if (entries[at] == 0)
        return NULL;
    int64_t depth = entries[at] - 1 - count_of(code, instruction, facts->pops);
    if (depth < 0)
        return "the stack underflows";
    depth += count_of(code, instruction, facts->pushes);
    if (depth > INT32_MAX || (instruction->opcode == TSVM_BC_RETURN && depth != 0))
        return "values are left on the stack";
    code->stack_size = (uint32_t)tsvm_max(code->stack_size, depth);
    if (goes_on(instruction->opcode) && at + 1 == code->instructions.count)
        return "it runs off the end";
    if ((goes_on(instruction->opcode) && !arrive(entries, at, at + 1, depth)) ||
        (facts->operands[0] == TSVM_OPERAND_TARGET && !arrive(entries, at, instruction->a, depth)))
        return "two paths meet with stacks of different depths";
    return NULL;
}

tsvm_status *tsvm_bytecode_verify(tsvm_bytecode *code) {
    int64_t *entries;
    TSVM_TRY(tsvm_alloc_zeroed(code->instructions.count + 1, sizeof *entries, &entries));
    entries[0] = 1;
    const char *fault = code->instructions.count ? NULL : "there is none";
    size_t at = 0;
    while (!fault && at < code->instructions.count)
        at += !(fault = check(code, at, entries));
    tsvm_free(entries);
    return fault
               ? tsvm_error(TSVM_ERR_INTERNAL, "invalid bytecode at instruction %zu: %s", at, fault)
               : NULL;
}
