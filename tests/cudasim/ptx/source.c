/* Reads tokens and declarations, and finds the functions and variables of a module. */
#include "tests/cudasim/ptx/source.h"

#include <stdarg.h>

void ptx_reject(const ptx_reader *reader, const char *format, ...) {
    char reason[160];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    reader->error->kind = PTX_INVALID;
    snprintf(reader->error->text, sizeof reader->error->text, "%s, in `%.*s`", reason,
             (int)strcspn(reader->statement, ";\n"), reader->statement);
    longjmp(*reader->escape, 1);
}

static bool is_word_character(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_' ||
           c == '$' || c == '%' || c == '.';
}

ptx_token ptx_peek(const ptx_reader *reader) {
    const char *at = reader->at;
    for (;;) {
        while (*at && *at <= ' ')
            at++;
        if (at[0] != '/' || at[1] != '/')
            break;
        at += strcspn(at, "\n");
    }
    const char *end = at;
    while (is_word_character(*end))
        end++;
    return (ptx_token){at, end == at ? *at != 0 : (int)(end - at)};
}

ptx_token ptx_next(ptx_reader *reader) {
    ptx_token token = ptx_peek(reader);
    if (!token.length)
        ptx_reject(reader, "the text ends too soon");
    reader->at = token.at + token.length;
    return token;
}

bool ptx_is(ptx_token token, const char *text) {
    return *token.at == *text && !strncmp(token.at, text, token.length) && !text[token.length];
}

bool ptx_same(ptx_token a, ptx_token b) {
    return a.length == b.length && !memcmp(a.at, b.at, a.length);
}

bool ptx_accept(ptx_reader *reader, const char *text) {
    ptx_token token = ptx_peek(reader);
    if (!ptx_is(token, text))
        return false;
    reader->at = token.at + token.length;
    return true;
}

void ptx_expect(ptx_reader *reader, const char *text) {
    if (!ptx_accept(reader, text))
        ptx_reject(reader, "expected '%s'", text);
}

void ptx_skip_statement(ptx_reader *reader) {
    while (!ptx_is(ptx_next(reader), ";"))
        continue;
}

uint64_t ptx_read_number(ptx_reader *reader) {
    bool negative = ptx_accept(reader, "-");
    ptx_token token = ptx_next(reader);
    bool is_float = token.length > 2 && token.at[0] == '0' && strchr("fFdD", token.at[1]);
    char *end;
    uint64_t bits = is_float ? strtoull(token.at + 2, &end, 16) : strtoull(token.at, &end, 0);
    if (end + (*end == 'U') != token.at + token.length || (is_float && negative))
        ptx_reject(reader, "expected a number");
    return negative ? -bits : bits;
}

ptx_type ptx_type_named(ptx_token token) {
    if (ptx_is(token, "pred"))
        return (ptx_type){'u', 4};
    char *end;
    long bits = token.length > 1 ? strtol(token.at + 1, &end, 10) : 0;
    if (!bits || bits % 8 || bits > 64 || end != token.at + token.length ||
        !strchr("bsuf", token.at[0]))
        return (ptx_type){0};
    return (ptx_type){token.at[0] == 'b' ? 'u' : token.at[0], bits / 8};
}

ptx_declaration ptx_read_declaration(ptx_reader *reader) {
    ptx_declaration declared = {0};
    if (ptx_accept(reader, ".align"))
        declared.alignment = ptx_read_number(reader);
    ptx_token type = ptx_next(reader);
    declared.bytes = ptx_type_named((ptx_token){type.at + 1, type.length - 1}).bytes;
    if (!declared.bytes)
        ptx_reject(reader, "unknown type");
    declared.element_bytes = declared.bytes;
    if (!declared.alignment)
        declared.alignment = declared.bytes;
    declared.name = ptx_next(reader);
    if (ptx_accept(reader, "[")) {
        declared.bytes *= ptx_is(ptx_peek(reader), "]") ? 0 : ptx_read_number(reader);
        ptx_expect(reader, "]");
    }
    return declared;
}

uint32_t ptx_lay_out(uint32_t *size, const ptx_declaration *declared) {
    uint32_t offset = (*size + declared->alignment - 1) & -declared->alignment;
    *size = offset + declared->bytes;
    return offset;
}

static void read_initialiser(ptx_reader *reader, const ptx_declaration *declared, uint8_t *data) {
    bool braced = ptx_accept(reader, "{");
    uint32_t at = 0;
    do {
        uint64_t bits = ptx_read_number(reader);
        if (at >= declared->bytes)
            ptx_reject(reader, "too many initialisers");
        memcpy(data + at, &bits, declared->element_bytes);
        at += declared->element_bytes;
    } while (ptx_accept(reader, ","));
    if (braced)
        ptx_expect(reader, "}");
}

static void read_variable(ptx_module *module, ptx_reader *reader, ptx_space space) {
    ptx_variable variable = {ptx_read_declaration(reader), space};
    if (space == SPACE_CONSTANT) {
        variable.offset = ptx_lay_out(&module->table_bytes, &variable.declared);
        module->tables = must(realloc(module->tables, module->table_bytes + 1));
        memset(module->tables + variable.offset, 0, variable.declared.bytes);
        if (ptx_accept(reader, "="))
            read_initialiser(reader, &variable.declared, module->tables + variable.offset);
    }
    ptx_expect(reader, ";");
    APPEND(module->variables, variable);
}

static void read_function(ptx_module *module, ptx_reader *reader, bool is_kernel) {
    const char *header = reader->at;
    if (ptx_accept(reader, "("))
        while (!ptx_is(ptx_next(reader), ")"))
            continue;
    ptx_token name = ptx_next(reader);
    reader->at += strcspn(reader->at, ";{");
    if (ptx_accept(reader, ";"))
        return;
    int depth = 0;
    do {
        reader->at += strcspn(reader->at, "{}");
        depth += ptx_is(ptx_next(reader), "{") ? 1 : -1;
    } while (depth);
    APPEND(module->functions,
           (ptx_function){must(strndup(name.at, name.length)), header, reader->at, is_kernel});
}

static void read_module(ptx_module *module, ptx_reader *reader) {
    while (ptx_peek(reader).length) {
        ptx_token token = ptx_next(reader);
        reader->statement = token.at;
        if (ptx_is(token, ".version") || ptx_is(token, ".target") || ptx_is(token, ".address_size"))
            reader->at += strcspn(reader->at, "\n");
        else if (ptx_is(token, ".entry") || ptx_is(token, ".func"))
            read_function(module, reader, ptx_is(token, ".entry"));
        else if (ptx_is(token, ".global") || ptx_is(token, ".const"))
            read_variable(module, reader, SPACE_CONSTANT);
        else if (ptx_is(token, ".shared"))
            read_variable(module, reader, SPACE_SHARED);
        else if (!ptx_is(token, ".visible") && !ptx_is(token, ".weak") && !ptx_is(token, ".extern"))
            ptx_reject(reader, "unknown directive");
    }
}

ptx_module *ptx_module_new(const char *text, size_t length, ptx_error *error) {
    ptx_module *module = zeroed(sizeof *module);
    module->text = must(strndup(text, length));
    jmp_buf escape;
    if (setjmp(escape)) {
        ptx_module_free(module);
        return NULL;
    }
    read_module(module, &(ptx_reader){module->text, module->text, error, &escape});
    return module;
}

void ptx_module_free(ptx_module *module) {
    for (size_t i = 0; i < module->functions.count; i++)
        free(module->functions.items[i].name);
    free(module->functions.items);
    free(module->variables.items);
    free(module->tables);
    free(module->text);
    free(module);
}

const char *ptx_kernel_name(const ptx_module *module, size_t index) {
    for (size_t i = 0; i < module->functions.count; i++)
        if (module->functions.items[i].is_kernel && index-- == 0)
            return module->functions.items[i].name;
    return NULL;
}
