/* The table of opcodes, and the disassembler. */
#include "vm/bytecode/code.h"

#define B TSVM_COUNT_B
#define RESULTS TSVM_COUNT_RESULTS
const tsvm_opcode_facts tsvm_opcodes[TSVM_OPCODE_COUNT] = {
#define OPCODE(name, a, b, c, pops, pushes, meaning)                                               \
    {#name, {TSVM_OPERAND_##a, TSVM_OPERAND_##b, TSVM_OPERAND_##c}, pops, pushes},
#include "vm/bytecode/opcodes.def"
#undef OPCODE
};

static void add_operand(tsvm_text *text, const tsvm_bytecode *code, tsvm_operand_kind kind,
                        uint32_t operand) {
    switch (kind) {
    case TSVM_OPERAND_LOCAL:
    case TSVM_OPERAND_COUNTER:
        if (code->locals.items[operand].kind == TSVM_NONE)
            tsvm_text_printf(text, "%%%u", operand);
        else
            tsvm_text_add_brief(text, code->locals.items[operand]);
        break;
    case TSVM_OPERAND_TARGET:
        tsvm_text_printf(text, "@%u", operand);
        break;
    case TSVM_OPERAND_CONSTANT:
        tsvm_text_add_brief(text, code->constants.items[operand]);
        break;
    case TSVM_OPERAND_OPERATOR:
        tsvm_text_printf(text, "%s", code->links.items[operand].op->schema.full_name);
        break;
    case TSVM_OPERAND_FUNCTION:
        tsvm_text_printf(text, "%s", code->links.items[operand].function->name);
        break;
    case TSVM_OPERAND_TYPE:
        tsvm_text_printf(text, "%s", tsvm_show_type(code->links.items[operand].type).text);
        break;
    case TSVM_OPERAND_TEXT:
        tsvm_text_printf(text, "\"%s\"", code->links.items[operand].text);
        break;
    default:
        tsvm_text_printf(text, "%u", operand);
    }
}

void tsvm_text_add_instruction(tsvm_text *text, const tsvm_bytecode *code, size_t at) {
    const tsvm_instruction *instruction = &code->instructions.items[at];
    const tsvm_opcode_facts *facts = &tsvm_opcodes[instruction->opcode];
    const uint32_t operands[] = {instruction->a, instruction->b, instruction->c};
    tsvm_text_printf(text, "%s", facts->name);
    for (int i = 0, shown = 0; i < 3; i++) {
        if (facts->operands[i] == TSVM_OPERAND_NONE)
            continue;
        tsvm_text_printf(text, "%s", shown++ ? ", " : " ");
        add_operand(text, code, facts->operands[i], operands[i]);
    }
}
