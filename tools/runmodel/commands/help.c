/* --help and the man page, from the tables of commands and flags. */
#include "tools/runmodel/commands/help.h"

#include <ctype.h>
#include <string.h>

#include "tools/runmodel/request.h"
#include "tools/runmodel/text.h"

static const struct {
    const char *name;
    unsigned bit;
    const char *operands, *help, *examples;
} described[] = {
#define COMMAND(name, bit, operands, least, most, option, help, examples)                          \
    {#name, bit, operands, help, examples},
#include "tools/runmodel/commands/commands.def"
#undef COMMAND
};

static const char *const inputs[][2] = {
    {"FILE", ".npy, .npz, .pt, PNG, JPEG, WAV, CSV or JSON; - is standard input"},
    {"FILE:KEY", "one item of a .npz, .pt or JSON file"},
    {"random:1x3x8x8[:DTYPE]", "a tensor of those sizes; zeros: and ones: work alike"},
    {"3  true  '[1.5, 2]'", "a literal; numbers in lists make a tensor where one is wanted"},
    {"NAME=INPUT", "any of those, for the parameter of that name"},
};

/* Each heads the flags from this one on. */
static const char *const sections[FLAG_COUNT] = {
    [FLAG_METHOD] = "Calling",
    [FLAG_IMAGENET] = "Pictures",
    [FLAG_CHUNK] = "Audio and tables",
    [FLAG_OUTPUT] = "Results",
    [FLAG_CALLS] = "Measuring and comparing",
    [FLAG_STRIP] = "Converting",
    [FLAG_THREADS] = "Running",
    [FLAG_HELP] = "About runmodel",
};

static const char *const closing[][2] = {
    {"Exit status", "0 on success, 1 on failure, and 2 for wrong usage."},
    {"Environment", "NO_COLOR, if set and not empty, turns colour off."},
};

/* In roff a bare hyphen is a typographer's, a backslash escapes, and quotes curl. */
static void print_text(const char *text, bool roff) {
    for (; *text; text++) {
        if (roff && strchr("-\\'", *text))
            fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : "\\(aq", stdout);
        else
            fputs(*text == '\n' && !roff ? "\n  " : (char[]){*text, 0}, stdout);
    }
}

static void print_section(const char *title, bool roff) {
    if (!roff) {
        print_heading(BOLD, "\n%s:", title);
        return;
    }
    fputs(".SH ", stdout);
    for (; *title; title++)
        putchar(toupper((unsigned char)*title));
    putchar('\n');
}

static void print_entry(const char *term, const char *operand, const char *meaning, bool roff) {
    enum { COLUMN = 26 };
    int width = (int)(strlen(term) + strlen(operand)) + 1;
    fputs(roff ? ".TP\n\\fB" : "  ", stdout);
    print_text(term, roff);
    fputs(roff ? "\\fR " : " ", stdout);
    print_text(operand, roff);
    if (roff || width >= COLUMN)
        printf(roff ? "\n\\&" : "\n  %*s", COLUMN, "");
    else
        printf("%*s", COLUMN - width, "");
    print_text(meaning, roff);
    putchar('\n');
}

static void print_flags(unsigned commands, bool roff) {
    const char *pending = NULL;
    for (const flag_row *flag = flag_table; flag < flag_table + FLAG_COUNT; flag++) {
        pending = sections[flag - flag_table] ? sections[flag - flag_table] : pending;
        if (!(flag->commands & commands))
            continue;
        if (pending)
            print_section(pending, roff);
        pending = NULL;
        print_entry(flag->name, flag->operand ? flag->operand : "", flag->help, roff);
    }
}

static void print_all(unsigned commands, bool roff) {
    print_section(roff ? "Synopsis" : "Usage", roff);
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        char usage[32];
        snprintf(usage, sizeof usage, i == 0 ? "runmodel [%s]" : "runmodel %s", described[i].name);
        if (described[i].bit & commands)
            printf(roff ? ".TP\n\\fB%s\\fR %s\n%s\n" : "  %s %s\n      %s\n", usage,
                   described[i].operands, described[i].help);
    }
    print_section("Examples", roff);
    fputs(roff ? ".nf\n" : "", stdout);
    for (size_t i = 0; i < COUNT_OF(described); i++) {
        if (described[i].bit & commands) {
            fputs(roff ? "" : "  ", stdout);
            print_text(described[i].examples, roff);
            putchar('\n');
        }
    }
    fputs(roff ? ".fi\n" : "", stdout);
    if (commands & READING) {
        print_section("Inputs", roff);
        for (size_t i = 0; i < COUNT_OF(inputs); i++)
            print_entry(inputs[i][0], "", inputs[i][1], roff);
    }
    print_flags(commands, roff);
    for (size_t i = 0; i < COUNT_OF(closing); i++) {
        print_section(closing[i][0], roff);
        printf("%s%s\n", roff ? "" : "  ", closing[i][1]);
    }
}

void print_help(unsigned commands) {
    puts("runmodel runs PyTorch models. Flags may come before or after the operands.");
    print_all(commands, false);
}

void print_man_page(void) {
    printf(
        ".TH RUNMODEL 1 \"\" \"tsvm %s\"\n.SH NAME\nrunmodel \\- run, inspect and measure PyTorch models\n",
        tsvm_version());
    print_all(LOADING, true);
}
