/* runmodel info: says what a model is. */
#include <inttypes.h>
#include <string.h>

#include "tools/runmodel/commands/commands.h"
#include "tools/runmodel/commands/methods.h"
#include "tools/runmodel/commands/report.h"
#include "tools/runmodel/text.h"

enum { MODULES, ATTRIBUTES };
static const char *const topics[] = {"modules", "attributes", NULL};

enum { NAME_WIDTH = 34, MOST_STATE = 24 };

static int depth_of(const tsvm_value *module) {
    const char *path = text_at(module, "path");
    int depth = *path != 0;
    for (; *path; path++)
        depth += *path == '.';
    return depth;
}

/* A module's descendants follow it, so its total is of the rows up to the next that is no deeper.
 */
static void print_tree(const tsvm_value *modules) {
    print_heading(BOLD, "\n%-*s %-24s %12s", NAME_WIDTH + 2, "Modules", "class", "parameters");
    for (size_t i = 0, count = tsvm_value_count(modules); i < count; i++) {
        const tsvm_value *module = tsvm_value_item(modules, i);
        int depth = depth_of(module);
        int64_t total = int_at(module, "parameters");
        for (size_t j = i + 1; j < count && depth_of(tsvm_value_item(modules, j)) > depth; j++)
            total += int_at(tsvm_value_item(modules, j), "parameters");
        const char *path = text_at(module, "path"), *dot = strrchr(path, '.');
        printf("%*s", 2 * depth + 2, "");
        print_name(stdout, dot ? dot + 1 : *path ? path : "(root)", NAME_WIDTH - 2 * depth);
        putchar(' ');
        print_name(stdout, text_at(module, "class"), 24);
        printf(" %12" PRId64, total);
        if (int_at(module, "tied") > 0)
            printf("  and %" PRId64 " tied", int_at(module, "tied"));
        puts(int_at(module, "training") ? "  training" : "");
    }
}

static void print_dtypes(const tsvm_value *attributes) {
    bool started = false;
    for (tsvm_dtype dtype = 0; dtype <= LAST_DTYPE; dtype++) {
        size_t tensors = 0;
        double total = 0;
        for (size_t i = 0; tsvm_dtype_name(dtype) && i < tsvm_value_count(attributes); i++) {
            const tsvm_value *row = tsvm_value_item(attributes, i);
            if (strcmp(text_at(row, "dtype"), tsvm_dtype_name(dtype)) != 0 ||
                tsvm_value_find(row, "tied_to"))
                continue;
            const tsvm_value *sizes = tsvm_value_find(row, "sizes");
            double product = 1;
            for (size_t d = 0; d < tsvm_value_count(sizes); d++)
                product *= as_float(tsvm_value_item(sizes, d));
            tensors++;
            total += product;
        }
        if (tensors == 0)
            continue;
        if (!started)
            print_heading(BOLD, "\nTensors");
        started = true;
        printf("  %-10s %zu tensor%s, %.0f elements, %.2f MB\n", tsvm_dtype_name(dtype), tensors,
               plural(tensors), total, total * (double)tsvm_dtype_size(dtype) / 1e6);
    }
}

/* PyTorch gives every module a few attributes that say nothing about it. */
static bool is_state(const tsvm_value *row) {
    const char *path = text_at(row, "path"), *dot = strrchr(path, '.'),
               *name = dot ? dot + 1 : path;
    return strcmp(text_at(row, "role"), "parameter") != 0 && strcmp(name, "training") != 0 &&
           strcmp(text_at(row, "type"), "NoneType") != 0 &&
           strcmp(name, "_is_full_backward_hook") != 0;
}

static void print_state(const tsvm_value *attributes) {
    size_t count = 0;
    for (size_t i = 0; i < tsvm_value_count(attributes); i++) {
        const tsvm_value *row = tsvm_value_item(attributes, i);
        if (!is_state(row) || count++ >= MOST_STATE)
            continue;
        if (count == 1)
            print_heading(BOLD, "\nState: buffers and other attributes");
        fputs("  ", stdout);
        print_name(stdout, text_at(row, "path"), NAME_WIDTH);
        printf(" %-10s ", text_at(row, "role"));
        print_name(stdout, text_at(row, "value"), 0);
        putchar('\n');
    }
    if (count > MOST_STATE)
        printf("  ... and %zu more, which --json lists\n", count - MOST_STATE);
}

static size_t extra_file_size(const tsvm_module *module, const char *name) {
    const char *bytes;
    size_t size = 0;
    tsvm_status_free(tsvm_module_extra_file(module, name, &bytes, &size));
    return size;
}

static void print_extra_files(const tsvm_module *module) {
    const char *name;
    for (size_t i = 0; (name = tsvm_module_extra_file_name(module, i)); i++) {
        if (i == 0)
            print_heading(BOLD, "\nExtra files");
        fputs("  ", stdout);
        print_name(stdout, name, NAME_WIDTH);
        size_t size = extra_file_size(module, name);
        printf(" %zu byte%s\n", size, plural(size));
    }
}

static tsvm_status *report_json(const session *opened, tsvm_value *const *rows) {
    document d = document_new();
    add_methods(&d, opened->module);
    add_topics(&d, topics, rows);
    json_object *list = add_array(&d, d.root, "extra_files");
    const char *name;
    for (size_t i = 0; (name = tsvm_module_extra_file_name(opened->module, i)); i++) {
        json_object *object = add_object(&d, list, NULL);
        add_text(&d, object, "name", name);
        add_int(&d, object, "bytes", (int64_t)extra_file_size(opened->module, name));
    }
    return document_print(&d, stdout);
}

static tsvm_status *report_text(const session *opened, tsvm_value *const *rows) {
    TRY(print_methods(opened->module));
    print_tree(rows[MODULES]);
    print_dtypes(rows[ATTRIBUTES]);
    print_state(rows[ATTRIBUTES]);
    print_extra_files(opened->module);
    return NULL;
}

static tsvm_status *info(session *opened) {
    return with_topics(opened, topics, opened->asked->flags[FLAG_JSON] ? report_json : report_text);
}

tsvm_status *command_info(const request *asked) {
    return with_session(asked, info);
}
