/* Decodes one instruction. Whatever it does not know, down to a modifier, is an error. */
#include "tests/cudasim/ptx/decoder.h"

enum { MAX_PARTS = 10 };

/* An opcode, split at its dots. Each modifier is taken out once it has been understood. */
typedef struct {
    ptx_token name, parts[MAX_PARTS];
    int count;
} mnemonic;

typedef struct {
    const char *word;
    int value;
} choice;

static mnemonic split(ptx_token word) {
    mnemonic split = {.name = {word.at, 0}};
    ptx_token *part = &split.name;
    for (int i = 0; i < word.length; i++) {
        if (word.at[i] == '.' && split.count < MAX_PARTS) {
            part = &split.parts[split.count++];
            *part = (ptx_token){word.at + i + 1, 0};
        } else {
            part->length++;
        }
    }
    return split;
}

static bool take(mnemonic *word, const char *modifier) {
    for (int i = 0; i < word->count; i++) {
        if (ptx_is(word->parts[i], modifier)) {
            word->count--;
            memmove(&word->parts[i], &word->parts[i + 1], (word->count - i) * sizeof(ptx_token));
            return true;
        }
    }
    return false;
}

/* Takes each of `modifiers`, which end with NULL. */
static void require(ptx_decoder *decoder, mnemonic *word, const char *const *modifiers) {
    for (; *modifiers; modifiers++)
        if (!take(word, *modifiers))
            ptx_reject(&decoder->reader, "expected the modifier '%s'", *modifiers);
}

/* `choices` ends with a NULL word, whose value is the default. */
static int take_choice(mnemonic *word, const choice *choices) {
    while (choices->word && !take(word, choices->word))
        choices++;
    return choices->value;
}

static ptx_type take_type(mnemonic *word) {
    ptx_type type = word->count ? ptx_type_named(word->parts[word->count - 1]) : (ptx_type){0};
    word->count -= type.kind != 0;
    return type;
}

static void take_float_modifiers(mnemonic *word, ptx_instruction *op) {
    static const choice roundings[] = {{"rn", ROUND_NEAREST},
                                       {"rz", ROUND_TO_ZERO},
                                       {"rm", ROUND_DOWN},
                                       {"rp", ROUND_UP},
                                       {"approx", ROUND_NEAREST},
                                       {"full", ROUND_NEAREST},
                                       {0}};
    op->rounding = take_choice(word, roundings);
    op->flush = take(word, "ftz");
    op->saturate = take(word, "sat");
}

static ptx_operand read_operand(ptx_decoder *decoder) {
    ptx_reader *reader = &decoder->reader;
    char first = *ptx_peek(reader).at;
    if (first == '-' || (first >= '0' && first <= '9'))
        return ptx_constant(decoder, ptx_read_number(reader));
    ptx_symbol symbol = ptx_look_up(decoder, ptx_next(reader));
    if (!symbol.address)
        return symbol.first;
    uint64_t offset = ptx_accept(reader, "+") ? ptx_read_number(reader) : 0;
    return ptx_constant(decoder, symbol.address + offset);
}

static uint32_t read_list(ptx_decoder *decoder, ptx_operand *operands) {
    uint32_t count = 0;
    do {
        if (count == 4)
            ptx_reject(&decoder->reader, "too many operands");
        operands[count++] = read_operand(decoder);
    } while (ptx_accept(&decoder->reader, ","));
    return count;
}

/* One operand, or several in braces. */
static uint32_t read_vector(ptx_decoder *decoder, ptx_operand *operands) {
    if (!ptx_accept(&decoder->reader, "{")) {
        operands[0] = read_operand(decoder);
        return 1;
    }
    uint32_t count = read_list(decoder, operands);
    ptx_expect(&decoder->reader, "}");
    return count;
}

static void read_address(ptx_decoder *decoder, ptx_instruction *op) {
    ptx_expect(&decoder->reader, "[");
    op->address = read_operand(decoder);
    if (ptx_accept(&decoder->reader, "+"))
        op->offset = (int64_t)ptx_read_number(&decoder->reader);
    ptx_expect(&decoder->reader, "]");
}

static void read_result_and_inputs(ptx_decoder *decoder, ptx_instruction *op) {
    op->out[0] = read_operand(decoder);
    if (op->opcode == OP_SHUFFLE && ptx_accept(&decoder->reader, "|"))
        op->out[1] = read_operand(decoder);
    if (ptx_accept(&decoder->reader, ","))
        read_list(decoder, op->in);
}

/* Joins what is left of the mnemonic, as in "mul_wide_s32", to find the function of its lanes. */
static ptx_lanes_fn *find_arithmetic(const mnemonic *word) {
    char name[96];
    int length = snprintf(name, 16, "%.*s", word->name.length & 15, word->name.at);
    for (int i = 0; i < word->count && length < 64; i++) {
        ptx_token part = word->parts[i];
        bool untyped = part.at[0] == 'b' && ptx_type_named(part).kind;
        name[length++] = '_';
        memcpy(name + length, part.at, part.length & 15);
        if (untyped)
            name[length] = 'u';
        length += part.length & 15;
    }
    name[length] = 0;
    return ptx_find_arithmetic(name);
}

static void choose_arithmetic(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    take_float_modifiers(word, op);
    op->compute = find_arithmetic(word);
    op->type = take_type(word);
    if (!op->compute || (op->saturate && op->type.kind != 'f'))
        ptx_reject(&decoder->reader, "unknown opcode");
    op->flush &= op->type.bytes == 4;
    op->opcode = op->rounding || op->flush || op->saturate ? OP_COMPUTE_ADJUSTED : OP_COMPUTE;
    word->count = 0;
}

static void decode_arithmetic(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice products[] = {
        {"lo", MODE_LOW_PRODUCT}, {"hi", MODE_HIGH_PRODUCT}, {NULL, MODE_ADD}};
    op->carry_in =
        ptx_is(word->name, "addc") || ptx_is(word->name, "subc") || ptx_is(word->name, "madc");
    op->carry_out = take(word, "cc");
    if (op->carry_in || op->carry_out) {
        op->opcode = OP_CARRY;
        op->mode = word->name.at[0] == 's' ? MODE_SUBTRACT : take_choice(word, products);
        op->type = take_type(word);
    } else {
        choose_arithmetic(decoder, word, op);
    }
    read_result_and_inputs(decoder, op);
}

static void decode_move(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    uint32_t results = read_vector(decoder, op->out);
    ptx_expect(&decoder->reader, ",");
    uint32_t inputs = read_vector(decoder, op->in);
    if (results == 1 && inputs == 1) {
        choose_arithmetic(decoder, word, op);
        return;
    }
    op->opcode = results > 1 ? OP_UNPACK : OP_PACK;
    op->count = results * inputs;
    op->type = take_type(word);
}

static void decode_convert(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice roundings[] = {{"rni", ROUND_NEAREST},
                                       {"rzi", ROUND_TO_ZERO},
                                       {"rmi", ROUND_DOWN},
                                       {"rpi", ROUND_UP},
                                       {NULL, -1}};
    if ((op->is_bfloat16 = take(word, "bf16x2")) || take(word, "f16x2")) {
        require(decoder, word, (const char *[]){"rn", "f32", NULL});
        op->opcode = OP_CONVERT_PAIR;
        read_result_and_inputs(decoder, op);
        return;
    }
    take_float_modifiers(word, op);
    int integral = take_choice(word, roundings);
    if ((op->integral = integral >= 0))
        op->rounding = integral;
    op->compute = find_arithmetic(word);
    op->source_type = take_type(word);
    op->type = take_type(word);
    read_result_and_inputs(decoder, op);
    /* A register may be wider than the type that it holds here. */
    bool plain = !op->integral && !op->rounding && !op->flush && !op->saturate &&
                 op->out[0].wide == (op->type.bytes == 8) &&
                 op->in[0].wide == (op->source_type.bytes == 8);
    op->opcode = plain && op->compute ? OP_COMPUTE : OP_CONVERT;
    if (!op->type.kind || (op->type.kind == 'f' && op->type.bytes == 2 && op->rounding))
        ptx_reject(&decoder->reader, "unknown conversion");
}

static ptx_space take_space(mnemonic *word) {
    static const choice spaces[] = {{"global", SPACE_GLOBAL},  {"shared", SPACE_SHARED},
                                    {"local", SPACE_LOCAL},    {"param", SPACE_PARAMETER},
                                    {"const", SPACE_CONSTANT}, {NULL, SPACE_GENERIC}};
    return take_choice(word, spaces);
}

static void decode_address_conversion(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    take(word, "to");
    take_space(word);
    word->name = (ptx_token){"mov", 3};
    decode_move(decoder, word, op);
}

static void decode_load_or_store(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice widths[] = {{"v2", 2}, {"v4", 4}, {NULL, 1}};
    take(word, "nc");
    take(word, "cg");
    take(word, "volatile");
    op->space = take_space(word);
    op->count = take_choice(word, widths);
    op->type = take_type(word);
    op->opcode = ptx_is(word->name, "st") ? OP_STORE : OP_LOAD;
    uint32_t count = op->opcode == OP_LOAD ? read_vector(decoder, op->out) : 0;
    ptx_accept(&decoder->reader, ",");
    read_address(decoder, op);
    if (ptx_accept(&decoder->reader, ","))
        count = read_vector(decoder, op->in);
    if (count != op->count || !op->type.kind)
        ptx_reject(&decoder->reader, "unknown form of access");
}

static void decode_atomic(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice modes[] = {{"add", MODE_ADD},       {"min", MODE_MIN},
                                   {"max", MODE_MAX},       {"and", MODE_AND},
                                   {"or", MODE_OR},         {"xor", MODE_XOR},
                                   {"exch", MODE_EXCHANGE}, {"cas", MODE_COMPARE_AND_SWAP},
                                   {NULL, MODE_NONE}};
    op->opcode = OP_ATOMIC;
    op->space = take_space(word);
    op->mode = take_choice(word, modes);
    op->type = take_type(word);
    op->count = 1;
    if (ptx_is(word->name, "atom")) {
        op->out[0] = read_operand(decoder);
        ptx_expect(&decoder->reader, ",");
    }
    read_address(decoder, op);
    ptx_expect(&decoder->reader, ",");
    read_list(decoder, op->in);
}

static void decode_collective(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice modes[] = {
        {"up", MODE_UP},   {"down", MODE_DOWN}, {"idx", MODE_INDEX},     {"bfly", MODE_BUTTERFLY},
        {"all", MODE_ALL}, {"any", MODE_ANY},   {"ballot", MODE_BALLOT}, {NULL, MODE_NONE}};
    op->opcode = ptx_is(word->name, "shfl")   ? OP_SHUFFLE
                 : ptx_is(word->name, "vote") ? OP_VOTE
                                              : OP_ACTIVE_MASK;
    take(word, "sync");
    op->mode = take_choice(word, modes);
    take_type(word);
    read_result_and_inputs(decoder, op);
}

static void decode_copy(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    ptx_reader *reader = &decoder->reader;
    require(decoder, word, (const char *[]){"async", NULL});
    if (take(word, "commit_group")) {
        op->opcode = OP_COMMIT_COPIES;
        return;
    }
    if (take(word, "wait_group")) {
        op->opcode = OP_AWAIT_COPIES;
        op->count = ptx_read_number(reader);
        return;
    }
    require(decoder, word, (const char *[]){"cg", "shared", "global", NULL});
    ptx_instruction source = {0};
    read_address(decoder, op);
    ptx_expect(reader, ",");
    read_address(decoder, &source);
    ptx_expect(reader, ",");
    ptx_expect(reader, "16");
    op->opcode = OP_START_COPY, op->space = SPACE_SHARED;
    op->type = (ptx_type){'u', 4}, op->count = 4;
    op->in[0] = source.address, op->source_offset = source.offset;
}

static void read_fragment(ptx_decoder *decoder, ptx_operand *registers, uint32_t count) {
    if (read_vector(decoder, registers) != count)
        ptx_reject(&decoder->reader, "expected a fragment of %u registers", count);
    ptx_accept(&decoder->reader, ",");
}

static void decode_matrix_load(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice numbers[] = {{"x1", 1}, {"x2", 2}, {"x4", 4}, {0}};
    require(decoder, word, (const char *[]){"sync", "aligned", "m8n8", "shared", "b16", NULL});
    op->opcode = OP_LOAD_MATRICES, op->space = SPACE_SHARED;
    op->type = (ptx_type){'u', 4}, op->count = 4;
    op->transposed = take(word, "trans");
    op->target = take_choice(word, numbers);
    read_fragment(decoder, op->out, op->target);
    read_address(decoder, op);
}

static void decode_matrix_product(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    static const choice depths[] = {{"m16n8k8", 8}, {"m16n8k16", 16}, {0}};
    op->opcode = OP_MULTIPLY_MATRICES;
    op->count = take_choice(word, depths);
    op->is_bfloat16 = take(word, "bf16");
    require(decoder, word, (const char *[]){"sync", "aligned", "row", "col", "f32", "f32", NULL});
    require(decoder, word,
            op->is_bfloat16 ? (const char *[]){"bf16", NULL}
                            : (const char *[]){"f16", "f16", NULL});
    read_fragment(decoder, op->out, 4);
    read_fragment(decoder, op->in, op->count / 4);
    read_fragment(decoder, op->in + 4, op->count / 8);
    read_fragment(decoder, op->in + 6, 4);
}

static void decode_barrier(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    take(word, "sync");
    if (take(word, "warp")) {
        op->opcode = OP_WARP_BARRIER;
        op->in[3] = read_operand(decoder); /* where a shuffle has its mask */
        return;
    }
    op->opcode = OP_BARRIER;
    decoder->program->has_barrier = true;
    ptx_expect(&decoder->reader, "0");
}

/* Blocks run one after another, so their memory is in order already. */
static void decode_fence(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    take(word, "gl");
    op->opcode = OP_BRANCH;
    op->target = decoder->program->code.count + 1;
}

static void decode_branch(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    take(word, "uni");
    op->opcode = OP_BRANCH;
    APPEND(decoder->branches,
           (ptx_label){ptx_next(&decoder->reader), decoder->program->code.count});
}

static void decode_end(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    take(word, "uni");
    op->opcode = ptx_is(word->name, "trap") ? OP_TRAP : OP_EXIT;
    if (ptx_is(word->name, "ret") && decoder->current) {
        op->opcode = OP_RETURN;
        op->in[0] = decoder->current->return_address;
    }
}

static void make_copy(ptx_instruction *op, const ptx_symbol *to, const ptx_symbol *from) {
    op->opcode = OP_COPY_LOCAL;
    op->count = to->bytes < from->bytes ? to->bytes : from->bytes;
    op->offset = op->count ? (int64_t)(to->address - ptx_window(SPACE_LOCAL)) : 0;
    op->target = op->count ? from->address - ptx_window(SPACE_LOCAL) : 0;
}

/* Appends the steps up to the branch, and leaves in `op` the one that fetches the result. */
static void decode_call(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op) {
    ptx_reader *reader = &decoder->reader;
    ptx_program *program = decoder->program;
    take(word, "uni");
    ptx_symbol result = {0};
    if (ptx_accept(reader, "(")) {
        result = ptx_look_up(decoder, ptx_next(reader));
        ptx_expect(reader, ")");
        ptx_expect(reader, ",");
    }
    const ptx_callee *callee = ptx_callee_named(decoder, ptx_next(reader));
    ptx_instruction step = *op;
    if (ptx_accept(reader, ",")) {
        ptx_expect(reader, "(");
        for (uint32_t i = 0; i < callee->parameter_count; i++) {
            ptx_symbol argument = ptx_look_up(decoder, ptx_next(reader));
            make_copy(&step, &callee->parameters[i], &argument);
            APPEND(program->code, step);
            ptx_accept(reader, ",");
        }
        ptx_expect(reader, ")");
    }
    step.opcode = OP_COMPUTE;
    step.compute = ptx_find_arithmetic("mov_u32");
    step.out[0] = callee->return_address;
    step.in[0] = ptx_constant(decoder, program->code.count + 2);
    APPEND(program->code, step);
    step.opcode = OP_BRANCH;
    step.target = callee->entry;
    APPEND(program->code, step);
    make_copy(op, &result, &callee->result);
}

static const struct {
    const char *name;
    void (*decode)(ptx_decoder *decoder, mnemonic *word, ptx_instruction *op);
} forms[] = {
    {"mov", decode_move},
    {"ld", decode_load_or_store},
    {"ldu", decode_load_or_store},
    {"st", decode_load_or_store},
    {"bra", decode_branch},
    {"cvt", decode_convert},
    {"cvta", decode_address_conversion},
    {"atom", decode_atomic},
    {"red", decode_atomic},
    {"shfl", decode_collective},
    {"vote", decode_collective},
    {"activemask", decode_collective},
    {"cp", decode_copy},
    {"ldmatrix", decode_matrix_load},
    {"mma", decode_matrix_product},
    {"bar", decode_barrier},
    {"barrier", decode_barrier},
    {"membar", decode_fence},
    {"call", decode_call},
    {"ret", decode_end},
    {"exit", decode_end},
    {"trap", decode_end},
    {NULL, decode_arithmetic},
};

void ptx_decode_instruction(ptx_decoder *decoder) {
    ptx_reader *reader = &decoder->reader;
    ptx_instruction op = {.text = reader->statement};
    if (ptx_accept(reader, "@")) {
        op.guard_negated = ptx_accept(reader, "!");
        op.guard = read_operand(decoder).row;
    }
    mnemonic word = split(ptx_next(reader));
    size_t form = 0;
    while (forms[form].name && !ptx_is(word.name, forms[form].name))
        form++;
    forms[form].decode(decoder, &word, &op);
    if (word.count)
        ptx_reject(reader, "unknown modifier '%.*s'", word.parts[0].length, word.parts[0].at);
    ptx_expect(reader, ";");
    APPEND(decoder->program->code, op);
}
