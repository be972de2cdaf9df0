/* Parses the command line by the table in flags.def. */
#include "tools/runmodel/request.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TO_LOAD = 1, TO_CONTEXT = 2, TO_SAVE = 4, TO_BOTH = TO_LOAD | TO_CONTEXT };

static const struct {
    const char *name, *operand;
    unsigned commands, goes_to;
    const char *option, *help;
} flags[] = {
#define FLAG(id, ...) {__VA_ARGS__},
#include "tools/runmodel/flags.def"
#undef FLAG
};

enum { LISTS = 4, LONGEST_OPTION = 32 };

/* One block holds the four lists, and then the text of the options, where `*text` points. */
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
    if (!flags[flag].goes_to)
        return;
    const char *option = *text;
    *text = stpcpy(stpcpy(*text, flags[flag].option), operand) + 1;
    if (flags[flag].goes_to & TO_LOAD)
        append(out->load_options, option);
    if (flags[flag].goes_to & TO_CONTEXT)
        append(out->context_options, option);
    if (flags[flag].goes_to & TO_SAVE)
        append(out->save_options, option);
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
        if (strlen(flags[*out].name) == length && memcmp(flags[*out].name, word, length) == 0)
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
        if (!flags[flag].operand && word[length])
            return failure(ERR_USAGE, "%s takes no value", flags[flag].name);
        if (flags[flag].operand && !word[length] && i + 1 == count)
            return failure(ERR_USAGE, "%s must be followed by %s", word, flags[flag].operand);
        const char *operand = !flags[flag].operand ? ""
                              : word[length]       ? word + length + 1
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
        if (asked->flags[i] && !(flags[i].commands & command))
            return failure(ERR_USAGE, "%s does not apply to `%s`", flags[i].name, name);
    return NULL;
}

tsvm_status *request_count(const request *asked, flag_id flag, size_t most, size_t *out) {
    const char *text = asked->flags[flag];
    if (!text)
        return NULL;
    char *end;
    *out = strtoul(text, &end, 10);
    if (*end || *out < 1 || *out > most)
        return failure(ERR_USAGE, "%s takes a number from 1 to %zu, not \"%s\"", flags[flag].name,
                       most, text);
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
                       flags[flag].name, text);
    return NULL;
}

void print_flags(FILE *stream, unsigned commands) {
    enum { COLUMN = 24 };
    for (size_t i = 0; i < FLAG_COUNT; i++)
        if (flags[i].commands & commands)
            fprintf(stream, "  %s %-*s%s\n", flags[i].name, COLUMN - (int)strlen(flags[i].name),
                    flags[i].operand ? flags[i].operand : "", flags[i].help);
}
