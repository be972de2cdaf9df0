/* What the commands that describe a model share. */
#include "tools/runmodel/commands/report.h"

#include <inttypes.h>
#include <string.h>

#include "tools/runmodel/text.h"

tsvm_status *with_topics(const session *opened, const char *const *topics, reporter *report) {
    values all = {0};
    tsvm_status *status = NULL;
    for (; *topics && !status; topics++) {
        tsvm_value *rows;
        status = tsvm_module_inspect(opened->module, *topics, &rows);
        if (!status)
            status = values_add(&all, rows);
    }
    if (!status)
        status = report(opened, all.items);
    values_free(&all);
    return status;
}

void add_topics(document *d, const char *const *topics, tsvm_value *const *rows) {
    for (size_t i = 0; topics[i]; i++)
        add_value(d, d->root, topics[i], rows[i]);
}

bool same_line(const tsvm_value *row, const tsvm_value *other) {
    return int_at(row, "line") == int_at(other, "line") &&
           strcmp(text_at(row, "file"), text_at(other, "file")) == 0;
}

void print_position(const tsvm_value *row, int indent) {
    if (int_at(row, "line") == 0)
        return;
    const char *source = text_at(row, "source");
    printf("%*s", indent, "");
    set_style(stdout, FAINT);
    print_name(stdout, text_at(row, "file"), 0);
    printf(":%" PRId64, int_at(row, "line"));
    set_style(stdout, PLAIN);
    fputs(*source ? "  " : "", stdout);
    print_name(stdout, source + strspn(source, " \t"), 0);
    putchar('\n');
}
