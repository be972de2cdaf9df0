/* Splits source into clauses. */
#include "loader/script/syntax/outline.h"

static const char *next_line(const char *at, const char *end) {
    const char *newline = memchr(at, '\n', (size_t)(end - at));
    return newline ? newline + 1 : end;
}

static const char *skip_spaces(const char *at, const char *end) {
    while (at < end && *at == ' ')
        at++;
    return at;
}

static bool ends_line(const char *at, const char *end) {
    return at == end || *at == '\n' || *at == '\r' || *at == '#';
}

static tsvm_name word_at(const char *at, const char *end) {
    tsvm_name word = {at, 0};
    while (at + word.length < end && tsvm_is_name_byte(at[word.length]))
        word.length++;
    return word;
}

static void classify(const char *at, const char *end, tsvm_clause *clause) {
    tsvm_name first = word_at(at, end);
    at = skip_spaces(at + first.length, end);
    clause->kind = TSVM_CLAUSE_OTHER;
    clause->name = first;
    if (tsvm_name_starts((tsvm_name){at, (size_t)(end - at)}, ": Final[")) {
        clause->kind = TSVM_CLAUSE_FINAL;
        return;
    }
    tsvm_name second = word_at(at, end);
    if (second.length && (tsvm_name_is(first, "def") || tsvm_name_is(first, "class"))) {
        clause->kind = first.bytes[0] == 'd' ? TSVM_CLAUSE_DEF : TSVM_CLAUSE_CLASS;
        clause->name = second;
    }
}

bool tsvm_next_clause(tsvm_source_span *rest, tsvm_clause *out) {
    const char *base = rest->source->bytes, *end = base + rest->end, *line = base + rest->start;
    while (line < end && ends_line(skip_spaces(line, end), end))
        line = next_line(line, end);
    if (line == end)
        return false;

    const char *text = skip_spaces(line, end), *after = next_line(text, end);
    classify(text, after, out);
    while (after < end) {
        const char *inner = skip_spaces(after, end);
        if (inner - after <= text - line && !ends_line(inner, end))
            break;
        after = next_line(inner, end);
    }
    out->span = (tsvm_source_span){rest->source, (uint32_t)(line - base), (uint32_t)(after - base)};
    rest->start = out->span.end;
    return true;
}
