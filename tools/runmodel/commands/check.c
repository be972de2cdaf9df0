/* runmodel check: lists what will fail, be slow or be wrong, without making a call. */
#include <string.h>

#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/report.h"
#include "tools/runmodel/text.h"

enum { UNSUPPORTED, TRANSFERS, TRAINING, MODULES, DERIVATIVES };
static const char *const topics[] = {"unsupported", "transfers",   "training",
                                     "modules",     "derivatives", NULL};

static bool same_finding(const tsvm_value *row, const tsvm_value *other) {
    static const char *const keys[] = {"message", "kind", "operator"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(text_at(row, keys[i]), text_at(other, keys[i])) != 0)
            return false;
    return true;
}

static bool is_first(const tsvm_value *rows, size_t index, bool on_its_line) {
    const tsvm_value *row = tsvm_value_item(rows, index);
    while (index-- > 0) {
        const tsvm_value *earlier = tsvm_value_item(rows, index);
        if (same_finding(row, earlier) && (!on_its_line || same_line(row, earlier)))
            return false;
    }
    return true;
}

static size_t count_findings(const tsvm_value *rows) {
    size_t count = 0;
    for (size_t i = 0; i < tsvm_value_count(rows); i++)
        count += is_first(rows, i, false);
    return count;
}

/* Each finding once, and under it each of its lines once. */
static void print_findings(const tsvm_value *rows, style colour, const char *heading) {
    if (tsvm_value_count(rows) > 0)
        print_heading(colour, "%s", heading);
    for (size_t i = 0; i < tsvm_value_count(rows); i++) {
        const tsvm_value *row = tsvm_value_item(rows, i);
        if (!is_first(rows, i, false))
            continue;
        const char *message = text_at(row, "message"), *kind = text_at(row, "kind");
        printf("  %s%s", kind, *kind ? " in " : "");
        print_name(stdout, *message ? message : text_at(row, "operator"), 0);
        putchar('\n');
        for (size_t j = i; j < tsvm_value_count(rows); j++)
            if (same_finding(row, tsvm_value_item(rows, j)) && is_first(rows, j, true))
                print_position(tsvm_value_item(rows, j), 4);
    }
}

static void print_text(tsvm_value *const *rows) {
    size_t training = 0, modules = tsvm_value_count(rows[MODULES]);
    for (size_t i = 0; i < modules; i++)
        training += int_at(tsvm_value_item(rows[MODULES], i), "training") != 0;
    print_findings(rows[UNSUPPORTED], RED, "Missing, and an error if a call reaches it:");
    print_findings(rows[DERIVATIVES], RED,
                   "No derivative, and an error if a gradient flows through it:");
    print_findings(rows[TRANSFERS], YELLOW, "On a GPU, these copy data or wait for the device:");
    if (training > 0)
        print_heading(YELLOW, "Saved in training mode: %zu of %zu module%s. --eval switches that.",
                      training, modules, plural(modules));
    print_findings(rows[TRAINING], YELLOW,
                   training > 0
                       ? "These run in training mode. Any that --eval leaves were traced in it:"
                       : "Traced or written in training mode, which --eval can't switch; "
                         "export again after model.eval():");
    if (tsvm_value_count(rows[UNSUPPORTED]) == 0)
        puts("tsvm has every operator that the model uses.");
}

static tsvm_status *print_all(const session *opened, tsvm_value *const *rows) {
    if (opened->asked->flags[FLAG_JSON]) {
        document d = document_new();
        add_topics(&d, topics, rows);
        TRY(document_print(&d, stdout));
    } else {
        print_text(rows);
    }
    size_t missing = count_findings(rows[UNSUPPORTED]);
    return missing == 0
               ? NULL
               : failure(TSVM_ERR_UNSUPPORTED, "the model needs %zu thing%s that tsvm lacks",
                         missing, plural(missing));
}

static tsvm_status *add_transfers(const tsvm_value *rows, bool copies, values *out) {
    for (size_t i = 0; i < tsvm_value_count(rows); i++)
        if ((strcmp(text_at(tsvm_value_item(rows, i), "kind"), "copy") == 0) == copies)
            TRY(values_add_shared(out, tsvm_value_item(rows, i)));
    return NULL;
}

/* On the CPU the optimiser removes a copy to the CPU, so the copies come from a load without it. */
static tsvm_status *find_all_transfers(const session *opened, const tsvm_value *optimised,
                                       tsvm_value **out) {
    tsvm_module *module = NULL;
    tsvm_value *rows = NULL;
    values all = {0};
    tsvm_status *status = session_open(opened, "optimise=false", &module);
    if (!status)
        status = tsvm_module_inspect(module, "transfers", &rows);
    if (!status)
        status = add_transfers(rows, true, &all);
    if (!status)
        status = add_transfers(optimised, false, &all);
    tsvm_value_free(rows);
    tsvm_module_free(module);
    return values_to_list(status, &all, out);
}

static tsvm_status *report(const session *opened, tsvm_value *const *rows) {
    tsvm_value *transfers;
    TRY(find_all_transfers(opened, rows[TRANSFERS], &transfers));
    tsvm_status *status =
        print_all(opened, (tsvm_value *[]){rows[UNSUPPORTED], transfers, rows[TRAINING],
                                           rows[MODULES], rows[DERIVATIVES]});
    tsvm_value_free(transfers);
    return status;
}

static tsvm_status *check(session *opened) {
    return with_topics(opened, topics, report);
}

tsvm_status *command_check(const request *asked) {
    return with_session(asked, check);
}
