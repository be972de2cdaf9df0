/* The command line, parsed. Flags may come before, between or after the operands. */
#pragma once

#include "tools/runmodel/array.h"

/* A bit for each command, and the sets of them that flags apply to. */
enum {
    RUN = 1 << 0,
    REPLAY = 1 << 1,
    BENCH = 1 << 2,
    CONVERT = 1 << 3,
    PROFILE = 1 << 4,
    INFO = 1 << 5,
    CHECK = 1 << 6,
    DIS = 1 << 7,
    TIMING = BENCH | PROFILE,
    READING = RUN | TIMING, /* inputs from operands */
    CALLING = READING | REPLAY,
    PLACING = CALLING | CHECK | DIS,
    LOADING = PLACING | CONVERT | INFO,
};

typedef enum {
#define FLAG(id, ...) FLAG_##id,
#include "tools/runmodel/flags.def"
#undef FLAG
    FLAG_COUNT,
} flag_id;

typedef struct {
    const char *name, *operand; /* NULL where it takes none */
    unsigned commands, goes_to;
    const char *option, *help;
} flag_row;

extern const flag_row flag_table[];

/* Where the operand of a flag goes, each time that it is given. */
enum {
    TO_LOAD = 1,
    TO_CONTEXT = 2,
    TO_SAVE = 4,
    TO_CASTS = 8,
    TO_GRADIENTS = 16,
    TO_BOTH = TO_LOAD | TO_CONTEXT
};

typedef struct {
    unsigned goes_to;
    char *text; /* the row's `option`, and then the operand */
} setting;

typedef struct {
    /* The last operand that each flag was given, "" for one that takes none, or NULL. */
    const char *flags[FLAG_COUNT];
    const char **operands;
    size_t operand_count;
    ARRAY(setting) settings;
    const char *load_option; /* the command's own, which the user's follow; or NULL */
} request;

/* `words` leave out the program's name. Free the request whether this succeeds or not. */
tsvm_status *request_parse(char *const *words, size_t count, request *out);
void request_free(request *asked);
/* The library's options for one purpose, after `first` unless that is NULL. Free only the array. */
tsvm_status *request_options(const request *asked, unsigned purpose, const char *first,
                             const char ***out);
/* Refuses the flags that do not apply to a command. */
tsvm_status *request_check_flags(const request *asked, unsigned command, const char *name);

/* Each leaves `out` as it is where the flag was not given. */
tsvm_status *request_count(const request *asked, flag_id flag, size_t most, size_t *out);
tsvm_status *request_number(const request *asked, flag_id flag, double *out);

/* The error for an operand that is not of the form that the flag takes. */
tsvm_status *bad_flag(flag_id flag, const char *operand);
