/* runmodel dis: shows the bytecode, each run of it under the source line that it came from. */
#include <inttypes.h>
#include <string.h>

#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/report.h"
#include "tools/runmodel/text.h"

static bool is_wanted(const tsvm_value *row, const char *method) {
    const char *function = text_at(row, "function"), *dot = strrchr(function, '.');
    return !method || strcmp(function, method) == 0 || (dot && strcmp(dot + 1, method) == 0);
}

static void print_instruction(const tsvm_value *row, const tsvm_value *previous) {
    bool starts = int_at(row, "position") == 0;
    if (starts) {
        fputs(previous ? "\n" : "", stdout);
        set_style(stdout, BOLD);
        print_name(stdout, text_at(row, "function"), 0);
        set_style(stdout, PLAIN);
        puts(":");
    }
    if (starts || !same_line(row, previous))
        print_position(row, 2);
    printf("%8" PRId64 "  ", int_at(row, "position"));
    print_name(stdout, text_at(row, "instruction"), 0);
    putchar('\n');
}

static tsvm_status *print_as_json(const tsvm_value *rows, const char *method) {
    document d = document_new();
    json_object *list = add_array(&d, d.root, "bytecode");
    for (size_t i = 0; i < tsvm_value_count(rows); i++)
        if (is_wanted(tsvm_value_item(rows, i), method))
            add_value(&d, list, NULL, tsvm_value_item(rows, i));
    return document_print(&d, stdout);
}

static tsvm_status *report(const session *opened, tsvm_value *const *rows) {
    const char *method = opened->asked->flags[FLAG_METHOD];
    bool json = opened->asked->flags[FLAG_JSON];
    const tsvm_value *previous = NULL;
    for (size_t i = 0; i < tsvm_value_count(rows[0]); i++) {
        const tsvm_value *row = tsvm_value_item(rows[0], i);
        if (!is_wanted(row, method))
            continue;
        if (!json)
            print_instruction(row, previous);
        previous = row;
    }
    if (!previous && method)
        return failure(TSVM_ERR_NOT_FOUND, "the model has no function named '%s'", method);
    return json ? print_as_json(rows[0], method) : NULL;
}

static tsvm_status *dis(session *opened) {
    return with_topics(opened, (const char *[]){"bytecode", NULL}, report);
}

tsvm_status *command_dis(const request *asked) {
    return with_session(asked, dis);
}
