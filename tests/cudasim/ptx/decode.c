/* Decodes a kernel and the functions that it calls: declarations, scopes and labels. */
#include "tests/cudasim/ptx/decoder.h"

ptx_operand ptx_constant(ptx_decoder *decoder, uint64_t bits) {
    ptx_program *program = decoder->program;
    size_t at = 0;
    while (at < program->constants.count && program->constants.items[at].u64[0] != bits)
        at++;
    if (at == program->constants.count) {
        ptx_row row;
        for (int lane = 0; lane < LANES; lane++) {
            row.u32[lane] = (uint32_t)bits;
            row.u64[lane] = bits;
        }
        APPEND(program->constants, row);
    }
    return (ptx_operand){~(int32_t)at, true};
}

static uint64_t place_shared(ptx_decoder *decoder, const ptx_declaration *declared) {
    if (!declared->bytes)
        return ptx_window(SPACE_SHARED) + PTX_MAX_SHARED_BYTES;
    uint32_t *size = &decoder->program->signature.shared_bytes;
    uint32_t offset = ptx_lay_out(size, declared);
    if (*size > PTX_MAX_SHARED_BYTES)
        ptx_reject(&decoder->reader, "more than 48 KiB of shared memory");
    return ptx_window(SPACE_SHARED) + offset;
}

static ptx_symbol look_up_in_module(ptx_decoder *decoder, ptx_token name) {
    for (size_t i = 0; i < decoder->module->variables.count; i++) {
        const ptx_variable *variable = &decoder->module->variables.items[i];
        if (!ptx_same(variable->declared.name, name))
            continue;
        uint64_t *address = &decoder->variable_address[i];
        if (!*address)
            *address = variable->space == SPACE_SHARED
                           ? place_shared(decoder, &variable->declared)
                           : ptx_window(SPACE_CONSTANT) + variable->offset;
        return (ptx_symbol){.address = *address};
    }
    ptx_reject(&decoder->reader, "unknown name '%.*s'", name.length, name.at);
}

ptx_symbol ptx_look_up(ptx_decoder *decoder, ptx_token name) {
    ptx_token stem = name;
    while (stem.length && stem.at[stem.length - 1] >= '0' && stem.at[stem.length - 1] <= '9')
        stem.length--;
    for (size_t i = decoder->symbols.count; i--;) {
        ptx_symbol symbol = decoder->symbols.items[i];
        if (!ptx_same(symbol.name, symbol.range ? stem : name))
            continue;
        uint32_t number = symbol.range ? strtoul(stem.at + stem.length, NULL, 10) : 0;
        symbol.first.row += (int32_t)number;
        if (!symbol.range || number < symbol.range)
            return symbol;
    }
    return look_up_in_module(decoder, name);
}

static ptrdiff_t function_named(const ptx_module *module, ptx_token name) {
    for (size_t i = 0; i < module->functions.count; i++)
        if (ptx_is(name, module->functions.items[i].name))
            return (ptrdiff_t)i;
    return -1;
}

const ptx_callee *ptx_callee_named(const ptx_decoder *decoder, ptx_token name) {
    ptrdiff_t index = function_named(decoder->module, name);
    if (index < 0 || decoder->callees[index].state != DECODED)
        ptx_reject(&decoder->reader, "'%.*s' is external, indirect or recursive", name.length,
                   name.at);
    return &decoder->callees[index];
}

static void declare_special_registers(ptx_decoder *decoder) {
    static const char *const names[] = {
        "%laneid",  "%tid.x",   "%tid.y",   "%tid.z",    "%ntid.x",   "%ntid.y",  "%ntid.z",
        "%ctaid.x", "%ctaid.y", "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z"};
    for (int32_t i = 0; i < (int32_t)COUNT_OF(names); i++)
        APPEND(decoder->symbols, (ptx_symbol){{names[i], (int)strlen(names[i])}, {ROW_LANE + i}});
    APPEND(decoder->symbols, (ptx_symbol){{"_", 1}, {ROW_SINK}});
    APPEND(decoder->symbols, (ptx_symbol){{"WARP_SZ", 7}, ptx_constant(decoder, LANES)});
}

static void declare_registers(ptx_decoder *decoder) {
    ptx_reader *reader = &decoder->reader;
    ptx_token type = ptx_next(reader);
    bool wide = ptx_type_named((ptx_token){type.at + 1, type.length - 1}).bytes == 8;
    do {
        ptx_symbol symbol = {ptx_next(reader), {(int32_t)decoder->program->register_count, wide}};
        if (ptx_accept(reader, "<")) {
            symbol.range = ptx_read_number(reader);
            ptx_expect(reader, ">");
        }
        decoder->program->register_count += symbol.range ? symbol.range : 1;
        APPEND(decoder->symbols, symbol);
    } while (ptx_accept(reader, ","));
}

static ptx_symbol declare_variable(ptx_decoder *decoder, ptx_space space) {
    ptx_program *program = decoder->program;
    ptx_declaration declared = ptx_read_declaration(&decoder->reader);
    ptx_symbol symbol = {declared.name, .bytes = declared.bytes};
    uint32_t *size =
        space == SPACE_LOCAL ? &program->local_bytes : &program->signature.parameter_bytes;
    symbol.address = space == SPACE_SHARED ? place_shared(decoder, &declared)
                                           : ptx_window(space) + ptx_lay_out(size, &declared);
    APPEND(decoder->symbols, symbol);
    return symbol;
}

static uint32_t declare_parameters(ptx_decoder *decoder, ptx_space space, ptx_symbol *out,
                                   uint32_t most) {
    ptx_reader *reader = &decoder->reader;
    uint32_t count = 0;
    if (!ptx_accept(reader, "("))
        return 0;
    while (!ptx_accept(reader, ")")) {
        if (count == most)
            ptx_reject(reader, "too many parameters");
        ptx_expect(reader, ".param");
        out[count++] = declare_variable(decoder, space);
        ptx_accept(reader, ",");
    }
    return count;
}

static void decode_header(ptx_decoder *decoder, ptx_callee *callee, bool is_kernel) {
    ptx_reader *reader = &decoder->reader;
    ptx_signature *signature = &decoder->program->signature;
    declare_parameters(decoder, SPACE_LOCAL, &callee->result, 1);
    ptx_next(reader);
    callee->parameter_count = declare_parameters(decoder, is_kernel ? SPACE_PARAMETER : SPACE_LOCAL,
                                                 callee->parameters, PTX_MAX_PARAMETERS);
    callee->return_address.row = (int32_t)decoder->program->register_count++;
    while (!ptx_accept(reader, "{")) {
        if (!ptx_is(ptx_next(reader), ".maxntid"))
            continue;
        signature->max_threads = ptx_read_number(reader);
        while (ptx_accept(reader, ","))
            signature->max_threads *= ptx_read_number(reader);
    }
}

/* Reads up to the closing brace. */
static void decode_scope(ptx_decoder *decoder) {
    ptx_reader *reader = &decoder->reader;
    size_t outer_symbols = decoder->symbols.count;
    while (!ptx_accept(reader, "}")) {
        ptx_token token = ptx_peek(reader);
        reader->statement = token.at;
        if (token.at[0] == '{') {
            ptx_next(reader);
            decode_scope(decoder);
        } else if (token.at[token.length] == ':') {
            APPEND(decoder->labels, (ptx_label){token, decoder->program->code.count});
            reader->at = token.at + token.length + 1;
        } else if (token.at[0] == '.') {
            ptx_next(reader);
            if (ptx_is(token, ".reg"))
                declare_registers(decoder);
            else if (ptx_is(token, ".local") || ptx_is(token, ".param"))
                declare_variable(decoder, SPACE_LOCAL);
            else if (ptx_is(token, ".shared"))
                declare_variable(decoder, SPACE_SHARED);
            else if (!ptx_is(token, ".pragma"))
                ptx_reject(reader, "unknown directive");
            ptx_skip_statement(reader);
        } else if (!ptx_accept(reader, ";")) {
            ptx_decode_instruction(decoder);
        }
    }
    decoder->symbols.count = outer_symbols;
}

static int compare_labels(const void *left, const void *right) {
    ptx_token a = ((const ptx_label *)left)->name, b = ((const ptx_label *)right)->name;
    return a.length != b.length ? a.length - b.length : memcmp(a.at, b.at, a.length);
}

static void resolve_branches(ptx_decoder *decoder) {
    if (decoder->labels.count)
        qsort(decoder->labels.items, decoder->labels.count, sizeof(ptx_label), compare_labels);
    for (size_t i = 0; i < decoder->branches.count; i++) {
        const ptx_label *branch = &decoder->branches.items[i];
        const ptx_label *label = bsearch(branch, decoder->labels.items, decoder->labels.count,
                                         sizeof(ptx_label), compare_labels);
        if (!label)
            ptx_reject(&decoder->reader, "no label '%.*s'", branch->name.length, branch->name.at);
        ptx_instruction *code = decoder->program->code.items;
        code[branch->position].target = label->position;
        /* Lanes that leave at once need no masking in those that stay. */
        if (code[label->position].opcode == OP_EXIT && !code[label->position].guard)
            code[branch->position].opcode = OP_EXIT;
    }
    decoder->labels.count = decoder->branches.count = 0;
}

static void decode_function(ptx_decoder *decoder, size_t index);

/* The lanes with the lowest position run first, so a callee must come before its callers for the
 * lanes that called it to catch up with the rest. */
static void decode_callees(ptx_decoder *decoder, const ptx_function *function) {
    ptx_reader reader = decoder->reader;
    reader.at = function->header;
    while ((reader.at = memmem(reader.at, function->end - reader.at, "call", 4))) {
        bool starts_word = reader.at[-1] <= ' ';
        ptx_token word = ptx_next(&reader);
        if (!starts_word || !(ptx_is(word, "call") || ptx_is(word, "call.uni")))
            continue;
        if (ptx_accept(&reader, "("))
            while (!ptx_is(ptx_next(&reader), ","))
                continue;
        ptrdiff_t callee = function_named(decoder->module, ptx_next(&reader));
        if (callee >= 0 && decoder->callees[callee].state == UNSEEN)
            decode_function(decoder, callee);
    }
}

static void decode_function(ptx_decoder *decoder, size_t index) {
    const ptx_function *function = &decoder->module->functions.items[index];
    ptx_callee *callee = &decoder->callees[index];
    callee->state = UNDER_WAY;
    decode_callees(decoder, function);

    size_t outer_symbols = decoder->symbols.count;
    decoder->reader.at = decoder->reader.statement = function->header;
    decoder->current = function->is_kernel ? NULL : callee;
    callee->entry = decoder->program->code.count;
    decode_header(decoder, callee, function->is_kernel);
    decode_scope(decoder);
    APPEND(decoder->program->code, (ptx_instruction){OP_TRAP, .text = "the end of a function"});
    resolve_branches(decoder);
    decoder->symbols.count = outer_symbols;
    callee->state = DECODED;
}

static bool decode_kernel(ptx_decoder *decoder, const char *name) {
    if (setjmp(*decoder->reader.escape))
        return false;
    ptrdiff_t index = function_named(decoder->module, (ptx_token){name, (int)strlen(name)});
    if (index < 0)
        ptx_reject(&decoder->reader, "no such kernel");
    declare_special_registers(decoder);
    decode_function(decoder, index);

    const ptx_callee *kernel = &decoder->callees[index];
    ptx_signature *signature = &decoder->program->signature;
    if (signature->parameter_bytes > PTX_MAX_PARAMETER_BYTES)
        ptx_reject(&decoder->reader, "%s has more than 4 KiB of parameters", name);
    decoder->program->entry = kernel->entry;
    signature->name = decoder->module->functions.items[index].name;
    signature->parameter_count = kernel->parameter_count;
    for (uint32_t i = 0; i < kernel->parameter_count; i++) {
        signature->parameters[i].offset =
            kernel->parameters[i].address - ptx_window(SPACE_PARAMETER);
        signature->parameters[i].bytes = kernel->parameters[i].bytes;
    }
    return true;
}

ptx_program *ptx_decode(const ptx_module *module, const char *kernel, ptx_error *error) {
    ptx_program *program = zeroed(sizeof *program);
    program->register_count = ROW_FIRST_FREE;
    program->signature.max_threads = 1024;
    program->tables = (ptx_region){ptx_window(SPACE_CONSTANT), module->table_bytes, module->tables};
    jmp_buf escape;
    ptx_decoder decoder = {module, program, {kernel, kernel, error, &escape}};
    decoder.callees = zeroed(module->functions.count * sizeof *decoder.callees);
    decoder.variable_address = zeroed(module->variables.count * sizeof *decoder.variable_address);
    bool decoded = decode_kernel(&decoder, kernel);
    free(decoder.callees);
    free(decoder.variable_address);
    free(decoder.symbols.items);
    free(decoder.labels.items);
    free(decoder.branches.items);
    if (decoded)
        return program;
    ptx_program_free(program);
    return NULL;
}

void ptx_program_free(ptx_program *program) {
    free(program->code.items);
    free(program->constants.items);
    free(program);
}

const ptx_signature *ptx_signature_of(const ptx_program *program) {
    return &program->signature;
}
