/* The tokens of printed source, and the values of its literals. */
#include "loader/script/syntax/lexer.h"

#include "vm/base/text.h"

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static const char *skip_blanks(const char *at, const char *end) {
    while (at < end && (*at == ' ' || *at == '\r' || *at == '\t'))
        at++;
    if (at < end && *at == '#')
        while (at < end && *at != '\n')
            at++;
    return at;
}

/* From a line's start to the first token on it or after it. */
static void enter_line(tsvm_lexer *lexer) {
    for (;;) {
        lexer->line = lexer->at;
        lexer->at = skip_blanks(lexer->at, lexer->end);
        if (lexer->at == lexer->end || *lexer->at != '\n')
            break;
        lexer->at++;
    }
    lexer->indent = (size_t)(lexer->at - lexer->line);
}

static bool is_path_byte(char c) {
    return tsvm_is_name_byte(c) || c == '-' || c == '+' || c == '@';
}

/* PyTorch prints the folders of a package as they are named. Spaces count only before a dot. */
static const char *scan_path(const char *at, const char *end) {
    for (;;) {
        while (at < end && (is_path_byte(*at) || *at == '.'))
            at++;
        const char *ahead = at;
        while (ahead < end && (is_path_byte(*ahead) || *ahead == ' '))
            ahead++;
        if (ahead == at || ahead == end || *ahead != '.')
            return at;
        at = ahead;
    }
}

static const char *scan_name(const char *at, const char *end, int *kind) {
    const char *start = at;
    while (at < end && tsvm_is_name_byte(*at))
        at++;
    *kind = TSVM_TOKEN_NAME;
    if (tsvm_name_is((tsvm_name){start, (size_t)(at - start)}, "__torch__")) {
        *kind = TSVM_TOKEN_QUALIFIED;
        at = scan_path(at, end);
    }
    return at;
}

static const char *scan_number(const char *at, const char *end) {
    for (at++; at < end; at++) {
        bool exponent_sign = (*at == '+' || *at == '-') && (at[-1] | 0x20) == 'e';
        if (!tsvm_is_name_byte(*at) && *at != '.' && !exponent_sign)
            break;
    }
    return at;
}

/* NULL where the string does not end on its line. */
static const char *scan_string(const char *at, const char *end) {
    char quote = *at++;
    for (; at < end && *at != '\n'; at++) {
        if (*at == quote)
            return at + 1;
        if (*at == '\\' && at + 1 < end)
            at++;
    }
    return NULL;
}

static const char *scan_punctuation(tsvm_lexer *lexer, const char *at) {
    lexer->kind = (unsigned char)*at;
    if (*at == '(' || *at == '[' || *at == '{') {
        lexer->brackets++;
    } else if ((*at == ')' || *at == ']' || *at == '}') && lexer->brackets) {
        lexer->brackets--;
    } else if (*at == '-' && at + 1 < lexer->end && at[1] == '>') {
        lexer->kind = TSVM_TOKEN_ARROW;
        return at + 2;
    }
    return at + 1;
}

tsvm_status *tsvm_lexer_advance(tsvm_lexer *lexer) {
    const char *end = lexer->end, *at = skip_blanks(lexer->at, end);
    while (lexer->brackets && at < end && *at == '\n')
        at = skip_blanks(at + 1, end);
    lexer->text = (tsvm_name){at, 0};

    const char *after;
    if (at == end) {
        lexer->kind = TSVM_TOKEN_END;
        after = end;
    } else if (*at == '\n') {
        lexer->kind = TSVM_TOKEN_NEWLINE;
        lexer->at = at + 1;
        enter_line(lexer);
        return NULL;
    } else if (is_digit(*at)) {
        lexer->kind = TSVM_TOKEN_NUMBER;
        after = scan_number(at, end);
    } else if (tsvm_is_name_byte(*at)) {
        after = scan_name(at, end, &lexer->kind);
    } else if (*at == '"' || *at == '\'') {
        lexer->kind = TSVM_TOKEN_STRING;
        after = scan_string(at, end);
        if (!after)
            return tsvm_error(TSVM_ERR_FORMAT, "a string in the source has no closing quote");
    } else {
        after = scan_punctuation(lexer, at);
    }
    lexer->text.length = (size_t)(after - at);
    lexer->at = after;
    return NULL;
}

tsvm_status *tsvm_lexer_start(tsvm_lexer *lexer, tsvm_source_span span) {
    const char *base = span.source->bytes;
    *lexer = (tsvm_lexer){.at = base + span.start, .end = base + span.end};
    enter_line(lexer);
    return tsvm_lexer_advance(lexer);
}

bool tsvm_lexer_at_number(const tsvm_lexer *lexer) {
    tsvm_name text = lexer->text;
    if (lexer->kind != TSVM_TOKEN_NAME)
        return lexer->kind == TSVM_TOKEN_NUMBER;
    return tsvm_name_is(text, "inf") || tsvm_name_is(text, "nan") || tsvm_name_is(text, "infj") ||
           tsvm_name_is(text, "nanj");
}

static tsvm_status *read_integer(tsvm_name text, bool negative, tsvm_number_token *out) {
    /* It is gathered below zero, where there is room for one more. */
    int64_t sum = 0;
    bool overflow = false;
    for (size_t at = 0; at < text.length && !overflow; at++)
        overflow = __builtin_mul_overflow(sum, 10, &sum) ||
                   __builtin_sub_overflow(sum, text.bytes[at] - '0', &sum);
    if (overflow || (!negative && sum == INT64_MIN))
        return tsvm_error(TSVM_ERR_FORMAT, "the integer %.*s does not fit in 64 bits",
                          TSVM_SHOW_NAME(text));
    sum = negative ? sum : -sum;
    *out = (tsvm_number_token){.integer = true, .i = sum, .f = (double)sum};
    return NULL;
}

tsvm_status *tsvm_lexer_number(const tsvm_lexer *lexer, bool negative, tsvm_number_token *out) {
    tsvm_name text = lexer->text;
    size_t digits = 0;
    while (digits < text.length && is_digit(text.bytes[digits]))
        digits++;
    if (digits == text.length)
        return read_integer(text, negative, out);

    *out = (tsvm_number_token){.imaginary = text.bytes[text.length - 1] == 'j'};
    size_t length = text.length - out->imaginary;
    char buffer[400], *end = NULL;
    if (length < sizeof buffer) {
        memcpy(buffer, text.bytes, length);
        buffer[length] = 0;
        out->f = tsvm_parse_float(buffer, &end);
    }
    if (!end || *end)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a number, but found '%.*s'",
                          TSVM_SHOW_NAME(text));
    out->f = negative ? -out->f : out->f;
    return NULL;
}

/* Reads what follows a backslash, and gives its length, or 0 where it means nothing. */
static size_t read_escape(const char *at, const char *end, char *out) {
    static const char letters[] = "\\'\"abfnrtv", meanings[] = "\\'\"\a\b\f\n\r\t\v";
    const char *letter = memchr(letters, *at, sizeof letters - 1);
    if (letter) {
        *out = meanings[letter - letters];
        return 1;
    }
    /* Where char is signed, PyTorch writes a byte above ASCII with digits below zero. */
    int code = 0;
    for (int digit = 0; digit < 3; digit++) {
        if (at + digit == end || at[digit] < '0' - 7 || at[digit] > '7')
            return 0;
        code = code * 8 + at[digit] - '0';
    }
    *out = (char)code;
    return code >= -128 && code < 256 ? 3 : 0;
}

tsvm_status *tsvm_lexer_string(const tsvm_lexer *lexer, tsvm_arena *arena, tsvm_name *out) {
    *out = (tsvm_name){lexer->text.bytes + 1, lexer->text.length - 2};
    if (!memchr(out->bytes, '\\', out->length))
        return NULL;
    char *bytes;
    size_t length = 0;
    TSVM_TRY(tsvm_arena_alloc(arena, out->length, 1, &bytes));
    for (const char *at = out->bytes, *end = at + out->length; at < end; length++) {
        bytes[length] = *at++;
        if (bytes[length] != '\\')
            continue;
        size_t used = read_escape(at, end, &bytes[length]);
        if (!used)
            return tsvm_error(TSVM_ERR_FORMAT, "the string %.*s has an unknown escape",
                              TSVM_SHOW_NAME(lexer->text));
        at += used;
    }
    *out = (tsvm_name){bytes, length};
    return NULL;
}
