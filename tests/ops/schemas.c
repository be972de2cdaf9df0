/* Our schemas are PyTorch's, as tests/fixtures/make_schemas.py recorded them. Exported programs
 * name each operator by its overload, and pass arguments by name. */
#include "ops/registry.h"
#include "tests/support/recorded.h"
#include "tests/support/scratch.h"

static tsvm_program program;
static tsvm_registry *registry;
static tsvm_text recorded;
static tsvm_map theirs; /* from a full name to its line */

static void begin(void) {
    OK(tsvm_registry_new(&program, NULL, 0, &registry));
    recorded = file_bytes(TSVM_SOURCE_DIR "/tests/fixtures/schemas.txt");
    char *rest = recorded.bytes;
    for (char *line; (line = strsep(&rest, "\n")) && *line;)
        OK(tsvm_map_put(&theirs, line, strcspn(line, "("), line));
}

static void finish(void) {
    tsvm_map_free(&theirs);
    tsvm_text_free(&recorded);
    tsvm_registry_free(registry);
    tsvm_program_finish(&program);
}

TestSuite(schemas, .init = begin, .fini = finish);

static bool same_default(tsvm_value a, tsvm_value b) {
    if (a.kind != TSVM_LIST || b.kind != TSVM_LIST)
        return a.kind == b.kind && (a.kind == TSVM_NONE || tsvm_key_equal(a, b));
    bool same = a.list->count == b.list->count;
    for (size_t i = 0; same && i < a.list->count; i++)
        same = same_default(a.list->items[i], b.list->items[i]);
    return same;
}

static bool same_argument(const tsvm_argument *a, const tsvm_argument *b) {
    const unsigned from_type = TSVM_ARG_DTYPE | TSVM_ARG_LAYOUT;
    return strcmp(tsvm_show_type(a->type).text, tsvm_show_type(b->type).text) == 0 &&
           a->repeat == b->repeat && !a->alias == !b->alias && a->written == b->written &&
           a->keyword_only == b->keyword_only && a->has_default == b->has_default &&
           same_default(a->default_value, b->default_value) &&
           (a->marks & from_type) == (b->marks & from_type);
}

/* The names of results mean nothing to a call. */
static bool is_schema(const tsvm_schema *ours, const char *text) {
    tsvm_schema other;
    OK(tsvm_schema_parse(&program.arena, text, &other));
    bool same = ours->argument_count == other.argument_count &&
                ours->result_count == other.result_count && ours->variadic == other.variadic;
    for (size_t i = 0; same && i < other.argument_count; i++)
        same = strcmp(ours->arguments[i].name, other.arguments[i].name) == 0 &&
               same_argument(&ours->arguments[i], &other.arguments[i]);
    for (size_t i = 0; same && i < other.result_count; i++)
        same = same_argument(&ours->results[i], &other.results[i]);
    tsvm_schema_finish(&other);
    return same;
}

/* Only TorchScript calls these, and it saves no overload's name. */
static bool is_ours_alone(const tsvm_schema *schema) {
    static const char *const names[] = {/* Old files have them. */
                                        "aten::frobenius_norm", "prim::shape",
                                        /* Each stands for several of PyTorch's. */
                                        "aten::Complex.parts", "aten::div.int_float",
                                        "aten::div.float_int",
                                        /* PyTorch gives them no overload's name. */
                                        "aten::frexp.float", "aten::ldexp.float"};
    for (size_t i = 0; i < TSVM_COUNT_OF(names); i++)
        if (strcmp(schema->full_name, names[i]) == 0)
            return true;
    /* One row serves lists or dicts of any type, and every function of a number takes a complex. */
    const tsvm_type *first = schema->argument_count ? schema->arguments[0].type : NULL;
    return strncmp(schema->name, "tsvm::", 6) == 0 ||
           (first && (first->has_variables || first->kind == TSVM_TYPE_COMPLEX));
}

static size_t for_each_row(bool (*visit)(const tsvm_operator *op)) {
    size_t count = 0;
    for (size_t i = 0; tsvm_op_table(i); i++) {
        for (const tsvm_op_def *def = tsvm_op_table(i); def->schema; def++) {
            const tsvm_operator *op;
            char *name = strndup(def->schema, strcspn(def->schema, "("));
            OK(tsvm_registry_find_for_pass(registry, name, &op));
            count += visit(op);
            free(name);
        }
    }
    return count;
}

static bool compare_row(const tsvm_operator *op) {
    const char *name = op->schema.full_name, *line = tsvm_map_get(&theirs, name, strlen(name));
    if (line)
        cr_expect(is_schema(&op->schema, line), "%s differs from %s", op->row->schema, line);
    else
        cr_expect(is_ours_alone(&op->schema), "PyTorch has no %s", name);
    return line;
}

Test(schemas, each_row_has_pytorchs_name_and_arguments) {
    cr_assert_gt(for_each_row(compare_row), 1500);
}

/* We derive more in-place forms than PyTorch has, but those that it has must have its names. */
Test(schemas, each_in_place_form_has_pytorchs_name) {
    size_t count = 0;
    for (const char *line = recorded.bytes; *line; line += strlen(line) + 1) {
        size_t length = strcspn(line, ".(");
        const tsvm_operator *op;
        OK(tsvm_registry_overloads(registry, line, length, &op));
        for (; op; op = op->next_overload) {
            if (!op->functional || !is_schema(&op->schema, line))
                continue;
            const char *name = op->schema.full_name;
            const char *named = tsvm_map_get(&theirs, name, strlen(name));
            cr_expect(named && is_schema(&op->schema, named), "%s should be %s", name, line);
            count++;
        }
    }
    cr_assert_gt(count, 150);
}

Test(schemas, each_kind_of_difference_is_seen) {
    static const char *const others[] = {
        "a::b(Tensor self, Tensor second, *, Scalar alpha=1) -> Tensor",
        "a::b(Tensor self, Scalar other, *, Scalar alpha=1) -> Tensor",
        "a::b(Tensor self, Tensor other, Scalar alpha=1) -> Tensor",
        "a::b(Tensor self, Tensor other, *, Scalar alpha=2) -> Tensor",
        "a::b(Tensor self, Tensor other, *, Scalar alpha=1) -> Tensor(a)",
        "a::b(Tensor self, Tensor other) -> Tensor",
    };
    const tsvm_operator *add;
    OK(tsvm_registry_find(registry, "aten::add.Tensor", &add));
    for (size_t i = 0; i < TSVM_COUNT_OF(others); i++)
        cr_expect(!is_schema(&add->schema, others[i]), "%s", others[i]);
}

static bool check_marks(const tsvm_operator *op) {
    uint64_t training = op->training;
    if (!training)
        return false;
    tsvm_type_kind kind = op->schema.arguments[__builtin_ctzll(training)].type->kind;
    cr_expect(!(training & (training - 1)) && (kind == TSVM_TYPE_BOOL || kind == TSVM_TYPE_FLOAT),
              "%s may mark only one bool or probability as @training", op->schema.full_name);
    return true;
}

Test(schemas, a_training_switch_is_one_argument) {
    cr_assert_gt(for_each_row(check_marks), 0);
}

Test(schemas, version_1_files_keep_their_names_for_in_place_forms) {
    tsvm_module *module;
    OK(tsvm_module_open(FILE_FIXTURE("version1_in_place.tsvm"), NULL, &module));
    recorded_replay_on(module, "in_place_names");
    tsvm_module_free(module);
}
