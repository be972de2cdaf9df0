/* Parses the command line by the table in flags.def. */
#include "tools/runmodel/request.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TO_LOAD = 1, TO_CONTEXT = 2, TO_SAVE = 4, TO_CASTS = 8, TO_BOTH = TO_LOAD | TO_CONTEXT };

const flag_row flag_table[] = {
#define FLAG(id, ...) {__VA_ARGS__},
#include "tools/runmodel/flags.def"
#undef FLAG
};

enum { LISTS = 5, LONGEST_OPTION = 32 };

/* One block holds the lists, and then the text of the options, where `*text` points. */
static tsvm_status *allocate(request *out, char *const *words, size_t count, char **text) {
    size_t list_bytes = LISTS * (count + 1) * sizeof(char *), bytes = list_bytes;
    for (size_t i = 0; i < count; i++)
        bytes += LONGEST_OPTION + strlen(words[i]) + 1;
    out->memory = calloc(1, bytes);
    if (!out->memory)
        return out_of_memory();
    out->operands = out->memory;
    out->load_options = out->operands + count + 1;
    out->context_options = out->load_options + count + 1;
    out->save_options = out->context_options + count + 1;
    out->casts = out->save_options + count + 1;
    *text = (char *)out->memory + list_bytes;
    return NULL;
}

static void append(const char **list, const char *item) {
    while (*list)
        list++;
    *list = item;
}

static void set_flag(request *out, flag_id flag, const char *operand, char **text) {
    out->flags[flag] = operand;
    if (!flag_table[flag].goes_to)
        return;
    const char *option = *text;
    *text = stpcpy(stpcpy(*text, flag_table[flag].option), operand) + 1;
    if (flag_table[flag].goes_to & TO_LOAD)
        append(out->load_options, option);
    if (flag_table[flag].goes_to & TO_CONTEXT)
        append(out->context_options, option);
    if (flag_table[flag].goes_to & TO_SAVE)
        append(out->save_options, option);
    if (flag_table[flag].goes_to & TO_CASTS)
        append(out->casts, option);
}

/* A lone dash and a negative number are operands. */
static bool is_flag(const char *word) {
    return word[0] == '-' && word[1] && !isdigit((unsigned char)word[1]) && word[1] != '.' &&
           strcmp(word, "-inf") != 0;
}

static tsvm_status *find_flag(const char *word, size_t length, flag_id *out) {
    if (strcmp(word, "-h") == 0)
        return find_flag("--help", strlen("--help"), out);
    for (*out = 0; *out < FLAG_COUNT; ++*out)
        if (strlen(flag_table[*out].name) == length &&
            memcmp(flag_table[*out].name, word, length) == 0)
            return NULL;
    return failure(ERR_USAGE, "there is no flag %.*s", (int)length, word);
}

tsvm_status *request_parse(char *const *words, size_t count, request *out) {
    *out = (request){0};
    char *text = NULL;
    TRY(allocate(out, words, count, &text));
    bool only_operands = false;
    for (size_t i = 0; i < count; i++) {
        const char *word = words[i];
        if (only_operands || !is_flag(word)) {
            out->operands[out->operand_count++] = word;
            continue;
        }
        if (strcmp(word, "--") == 0) {
            only_operands = true;
            continue;
        }
        size_t length = strcspn(word, "=");
        flag_id flag;
        TRY(find_flag(word, length, &flag));
        if (!flag_table[flag].operand && word[length])
            return failure(ERR_USAGE, "%s takes no value", flag_table[flag].name);
        if (flag_table[flag].operand && !word[length] && i + 1 == count)
            return failure(ERR_USAGE, "%s must be followed by %s", word, flag_table[flag].operand);
        const char *operand = !flag_table[flag].operand ? ""
                              : word[length]            ? word + length + 1
                                                        : words[++i];
        set_flag(out, flag, operand, &text);
    }
    return NULL;
}

void request_free(request *asked) {
    free(asked->memory);
}

void request_prepend_option(request *asked, const char *option) {
    *--asked->load_options = option;
}

tsvm_status *request_check_flags(const request *asked, unsigned command, const char *name) {
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if (asked->flags[i] && !(flag_table[i].commands & command))
            return failure(ERR_USAGE, "%s does not apply to `%s`", flag_table[i].name, name);
    return NULL;
}

tsvm_status *request_count(const request *asked, flag_id flag, size_t most, size_t *out) {
    const char *text = asked->flags[flag];
    if (!text)
        return NULL;
    char *end;
    *out = strtoul(text, &end, 10);
    if (*end || *out < 1 || *out > most)
        return failure(ERR_USAGE, "%s takes a number from 1 to %zu, not \"%s\"",
                       flag_table[flag].name, most, text);
    return NULL;
}

tsvm_status *request_number(const request *asked, flag_id flag, double *out) {
    const char *text = asked->flags[flag];
    if (!text)
        return NULL;
    char *end;
    *out = strtod(text, &end);
    if (end == text || *end || !isfinite(*out) || *out < 0)
        return failure(ERR_USAGE, "%s takes a number that is not negative, not \"%s\"",
                       flag_table[flag].name, text);
    return NULL;
}

tsvm_status *bad_flag(flag_id flag, const char *operand) {
    return failure(ERR_USAGE, "%s takes %s, not \"%s\"", flag_table[flag].name,
                   flag_table[flag].operand, operand);
}
