/* What one cell of a table holds. */
#include "tools/runmodel/table/cell.h"

#include <ctype.h>
#include <string.h>

#include "tools/runmodel/errors.h"

static size_t count_digits(const char *at) {
    size_t count = 0;
    while (at[count] >= '0' && at[count] <= '9')
        count++;
    return count;
}

static bool take(const char **at, const char *prefix) {
    size_t length = strlen(prefix);
    bool found = strncmp(*at, prefix, length) == 0;
    *at += found ? length : 0;
    return found;
}

/* The mark between groups of digits that starts here, or NULL. */
static const char *find_group_mark(const char *at, char decimal) {
    /* The last is the no-break space of Latin-1. */
    static const char *const marks[] = {",",      ".",      " ",      "'",   "\u2019",
                                        "\u00A0", "\u202F", "\u2009", "\xA0"};
    for (size_t i = 0; *at && *at != decimal && i < COUNT_OF(marks); i++)
        if (take(&at, marks[i]))
            return marks[i];
    return NULL;
}

/* Groups have three digits, or in India two, except for the first and the last. */
static bool read_whole_part(const char **at, char decimal, char **target) {
    size_t digits = count_digits(*at);
    const char *mark = find_group_mark(*at + digits, decimal);
    if (mark && (digits < 1 || digits > 3 || **at == '0'))
        return false;
    for (;;) {
        *target = mempcpy(*target, *at, digits);
        *at += digits;
        if (!mark || !take(at, mark))
            return !mark || digits == 3;
        digits = count_digits(*at);
        if (digits != 2 && digits != 3)
            return false;
    }
}

static bool is_exponent_or_end(const char *at) {
    if (*at != 'e' && *at != 'E')
        return !*at;
    return is_count(at + 1 + (at[1] == '+' || at[1] == '-'));
}

static bool read_word(const char *word, char *target) {
    static const char *const words[][2] = {
        {"true", "1"}, {"false", "0"}, {"nan", "nan"}, {"inf", "inf"}, {"infinity", "inf"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcasecmp(word, words[i][0]) == 0)
            return stpcpy(target, words[i][1]);
    return false;
}

bool read_numeral(const char *cell, char decimal, numeral *out) {
    char *target = out->text;
    if (strlen(cell) >= sizeof out->text)
        return false;
    if (take(&cell, "-") || take(&cell, "\u2212"))
        *target++ = '-';
    else
        take(&cell, "+");
    if (isalpha((unsigned char)*cell))
        return read_word(cell, target);
    size_t whole = count_digits(cell), fraction = 0;
    if (!read_whole_part(&cell, decimal, &target))
        return false;
    if (*cell == decimal) {
        fraction = count_digits(++cell);
        if (fraction == 0 && decimal == ',')
            return false;
        *target++ = '.';
    }
    stpcpy(target, cell);
    return whole + fraction > 0 && is_exponent_or_end(cell + fraction);
}

bool is_number(const char *cell) {
    numeral number;
    return read_numeral(cell, '.', &number) || read_numeral(cell, ',', &number);
}

bool is_count(const char *cell) {
    return *cell && !cell[count_digits(cell)];
}

/* Each language has its own names for these. */
static bool is_formula_error(const char *cell) {
    size_t length = strlen(cell);
    bool capitals = cell[0] == '#' && length >= 4 && !strpbrk(cell, " abcdefghijklmnopqrstuvwxyz");
    return capitals && (strchr("!?", cell[length - 1]) || strncmp(cell, "#N/", 3) == 0);
}

bool is_missing(const char *cell) {
    static const char *const spellings[] = {
        "",    "NA",  "N/A", "n.a.",    "<NA>", "#NA", "#NV", "#N/A N/A", "null",   "none",
        "NaT", "nil", "\\N", "missing", "?",    ".",   "-",   "--",       "\u2013", "\u2014"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++)
        if (strcasecmp(cell, spellings[i]) == 0)
            return true;
    return is_formula_error(cell);
}

bool is_name(const char *cell) {
    enum { LONGEST_UNIT = 3 };
    if (is_number(cell) || is_missing(cell))
        return false;
    size_t before = 0, after = 0;
    bool digits = false;
    for (; *cell; cell++) {
        const unsigned char *bytes = (const unsigned char *)cell;
        bool full_width = bytes[0] == 0xEF && bytes[1] == 0xBC;
        digits |= isdigit(bytes[0]) || (full_width && bytes[2] >= 0x90 && bytes[2] <= 0x99);
        /* In UTF-8, signs such as those of currencies start with 0xC2 or 0xE2. */
        bool foreign = bytes[0] > 0xC2 && bytes[0] != 0xE2 && !full_width;
        *(digits ? &after : &before) += isalpha(bytes[0]) || foreign;
    }
    return !digits || before > 0 || after > LONGEST_UNIT;
}
