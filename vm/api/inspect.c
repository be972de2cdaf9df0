/* The public API: describing a module, for tools. */
#include "vm/api/handles.h"
#include "vm/bytecode/code.h"
#include "vm/runtime/module.h"

/* A list of dicts in the making. The first failure is kept, and nothing is added after it. */
typedef struct {
    const tsvm_module *module;
    tsvm_value rows;
    tsvm_status *failure;
    tsvm_text path;
    tsvm_map seen;    /* modules */
    tsvm_map holders; /* from a tensor's extent to the first path that holds it */
    tsvm_arena arena;
} report;

static void add_row(report *r) {
    tsvm_value row;
    if (!r->failure && !(r->failure = tsvm_dict_new(&row)))
        r->failure = tsvm_list_append(r->rows.list, row);
}

/* Takes `item`. */
static void put(report *r, const char *key, tsvm_value item) {
    if (r->failure)
        tsvm_release(item);
    else
        r->failure =
            tsvm_dict_set_named(r->rows.list->items[r->rows.list->count - 1].dict, key, item);
}

static void put_string(report *r, const char *key, const char *string) {
    tsvm_value item;
    if (!r->failure && !(r->failure = tsvm_string_new(string, strlen(string), &item)))
        put(r, key, item);
}

/* Frees `text`. */
static void put_text(report *r, const char *key, tsvm_text *text) {
    if (!r->failure)
        r->failure = tsvm_text_check(text);
    put_string(r, key, tsvm_text_string(text));
    tsvm_text_free(text);
}

static void put_site(report *r, tsvm_site site) {
    tsvm_text file = {0}, source = {0};
    put(r, "line",
        tsvm_of_int(tsvm_program_locate_author(&r->module->program, site, &file, &source)));
    put_text(r, "file", &file);
    put_text(r, "source", &source);
}

/* The earlier path that holds the same elements, as with tied weights, or NULL. */
static const char *find_tie(report *r, const tsvm_tensor *tensor) {
    int64_t extent[] = {(int64_t)(intptr_t)tensor->storage, tensor->offset, tsvm_numel(tensor)};
    const char *key, *path = tsvm_map_get(&r->holders, extent, sizeof extent);
    if (path || r->failure || tsvm_numel(tensor) == 0)
        return path;
    r->failure = tsvm_arena_string(&r->arena, (const char *)extent, sizeof extent, &key);
    if (!r->failure)
        r->failure =
            tsvm_arena_string(&r->arena, tsvm_text_string(&r->path), r->path.length, &path);
    if (!r->failure)
        r->failure = tsvm_map_put(&r->holders, key, sizeof extent, (void *)path);
    return NULL;
}

static void describe_module(report *r, const tsvm_object *module) {
    const tsvm_class *class_of = module->class_of;
    int64_t parameters = 0, tied = 0, training = tsvm_class_find_attribute(class_of, "training", 8);
    for (size_t i = 0; i < module->count; i++) {
        tsvm_value value = module->attributes[i];
        if (class_of->attributes.items[i].role == TSVM_ROLE_PARAMETER && value.kind == TSVM_TENSOR)
            *(find_tie(r, value.tensor) ? &tied : &parameters) += tsvm_numel(value.tensor);
    }
    const char *dot = strrchr(class_of->name, '.');
    add_row(r);
    put_string(r, "path", tsvm_text_string(&r->path));
    put_string(r, "class", dot ? dot + 1 : class_of->name);
    put(r, "parameters", tsvm_of_int(parameters));
    put(r, "tied", tsvm_of_int(tied));
    put(r, "training",
        tsvm_of_bool(training >= 0 && module->attributes[training].kind == TSVM_BOOL &&
                     module->attributes[training].i));
}

static bool can_change(const tsvm_program *program, const tsvm_attribute *attribute) {
    return !program->changes.are_known ||
           tsvm_map_get(&program->changes.attributes, attribute, TSVM_BY_ADDRESS);
}

/* Whether `value` leads to an object that can change. What is too large to be sure of counts. */
static bool holds_state(const tsvm_program *program, tsvm_value value, int depth, int *budget) {
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    if (count > 0 && (depth == TSVM_MAX_NESTING || --*budget < 0))
        return true;
    for (size_t i = 0; i < count; i++)
        if ((value.kind == TSVM_OBJECT &&
             can_change(program, &value.object->class_of->attributes.items[i])) ||
            holds_state(program, children[i], depth + 1, budget))
            return true;
    return false;
}

static void describe_state(report *r, const tsvm_attribute *attribute, tsvm_value value) {
    const tsvm_program *program = &r->module->program;
    if (!can_change(program, attribute) && !holds_state(program, value, 0, &(int){1 << 20}))
        return;
    add_row(r);
    put_string(r, "path", tsvm_text_string(&r->path));
}

static void describe_attribute(report *r, const tsvm_attribute *attribute, tsvm_value value) {
    static const char *const roles[] = {"attribute", "parameter", "buffer"};
    tsvm_text type = {0}, brief = {0};
    tsvm_text_add_type(&type, attribute->type);
    tsvm_text_add_brief(&brief, value);
    add_row(r);
    put_string(r, "path", tsvm_text_string(&r->path));
    put_string(r, "role", roles[attribute->role]);
    put_text(r, "type", &type);
    put_text(r, "value", &brief);
    if (value.kind != TSVM_TENSOR)
        return;
    const tsvm_tensor *tensor = value.tensor;
    tsvm_value sizes;
    put_string(r, "dtype", tsvm_dtype_name(tensor->dtype));
    if (!r->failure &&
        !(r->failure = tsvm_list_of_ints(tensor->size, (size_t)tensor->rank, &sizes)))
        put(r, "sizes", sizes);
    put_string(r, "device", tsvm_device_name(tsvm_device_of(tensor)));
    const char *tie = find_tie(r, tensor);
    if (tie)
        put_string(r, "tied_to", tie);
}

typedef void attribute_fn(report *r, const tsvm_attribute *attribute, tsvm_value value);

/* Describes each attribute, or with NULL each module. One that stands in the tree twice is
 * described once, as in PyTorch. */
static void walk_modules(report *r, const tsvm_object *module, attribute_fn *describe, int depth) {
    if (r->failure || depth > TSVM_MAX_NESTING || tsvm_map_get(&r->seen, module, TSVM_BY_ADDRESS))
        return;
    r->failure = tsvm_map_put(&r->seen, module, TSVM_BY_ADDRESS, r);
    if (!describe)
        describe_module(r, module);
    size_t length = r->path.length;
    for (size_t i = 0; i < module->count; i++) {
        const tsvm_attribute *attribute = &module->class_of->attributes.items[i];
        tsvm_value value = module->attributes[i];
        r->path.length = length;
        tsvm_text_printf(&r->path, "%s%s", length ? "." : "", attribute->name.string->bytes);
        if (tsvm_is_module(value))
            walk_modules(r, value.object, describe, depth + 1);
        else if (describe && value.kind != TSVM_UNSET)
            describe(r, attribute, value);
    }
}

typedef struct {
    const tsvm_function *function;
    const tsvm_bytecode *code;
    size_t at;
} place;

static const tsvm_operator *operator_at(const place *p) {
    const tsvm_instruction *instruction = &p->code->instructions.items[p->at];
    return instruction->opcode == TSVM_BC_CALL_OP ? p->code->links.items[instruction->a].op : NULL;
}

static void add_finding(report *r, const place *p, const char *key, const char *finding) {
    add_row(r);
    put_string(r, key, finding);
    if (operator_at(p))
        put_string(r, "operator", operator_at(p)->schema.name);
    put_site(r, p->code->sites.items[p->at]);
}

static void find_unsupported(report *r, const place *p) {
    const tsvm_instruction *instruction = &p->code->instructions.items[p->at];
    if (instruction->opcode == TSVM_BC_UNSUPPORTED)
        add_finding(r, p, "message", p->code->links.items[instruction->a].text);
}

static void find_transfers(report *r, const place *p) {
    const tsvm_operator *op = operator_at(p);
    if (op && op->row->role == TSVM_IS_TRANSFER)
        add_finding(r, p, "kind", "copy");
    if (op && op->flags & (TSVM_OP_HOST_ONLY | TSVM_OP_SYNCHRONISES))
        add_finding(r, p, "kind",
                    op->flags & TSVM_OP_HOST_ONLY ? "host fallback" : "synchronisation");
}

/* Whether argument `index` of the operator at `p` is a true constant. Each instruction just
 * before it pushes one of its last arguments, unless that argument was computed there. */
static bool is_given_true(const place *p, size_t index) {
    size_t back = p->code->instructions.items[p->at].b - index;
    for (size_t i = 1; i <= back; i++)
        if (i > p->at || tsvm_opcodes[p->code->instructions.items[p->at - i].opcode].pops != 0)
            return false;
    const tsvm_instruction *push = &p->code->instructions.items[p->at - back];
    return push->opcode == TSVM_BC_CONSTANT && p->code->constants.items[push->a].i;
}

static void find_training(report *r, const place *p) {
    const tsvm_operator *op = operator_at(p);
    if (!op || !op->training)
        return;
    size_t at = (size_t)__builtin_ctzll(op->training);
    /* An instance norm with no running statistics uses the input's in eval mode too. */
    if (op->row->role != TSVM_IS_INSTANCE_NORM && is_given_true(p, at))
        add_finding(r, p, "argument", op->schema.arguments[at].name);
}

static void find_missing_derivatives(report *r, const place *p) {
    const tsvm_operator *op = operator_at(p);
    if (op && p->function->records && op->flags & TSVM_OP_NO_DERIVATIVE) {
        add_row(r);
        put_string(r, "operator", op->schema.name);
        put_site(r, p->code->sites.items[p->at]);
    }
}

static void describe_instruction(report *r, const place *p) {
    tsvm_text name = {0}, text = {0};
    const tsvm_class *class_of = p->function->class_of;
    const char *dot = class_of ? strrchr(class_of->name, '.') : NULL;
    tsvm_text_printf(&name, "%s%s%s", dot ? dot + 1 : "", dot ? "." : "", p->function->name);
    tsvm_text_add_instruction(&text, p->code, p->at);
    add_row(r);
    put_text(r, "function", &name);
    put(r, "position", tsvm_of_int((int64_t)p->at));
    put_text(r, "instruction", &text);
    put_site(r, p->code->sites.items[p->at]);
}

static void walk_code(report *r, void (*visit)(report *, const place *)) {
    const tsvm_program *program = &r->module->program;
    for (size_t i = 0; i < program->functions.count; i++) {
        const tsvm_function *function = program->functions.items[i];
        if (!function->code)
            continue;
        place p = {function, tsvm_code_of(function)};
        for (; p.at < p.code->instructions.count && !r->failure; p.at++)
            visit(r, &p);
    }
}

static void list_refusals(report *r) {
    const tsvm_program *program = &r->module->program;
    for (size_t i = 0; i < program->refusals.count; i++) {
        add_row(r);
        put_string(r, "message", program->refusals.items[i].message);
        put_site(r, program->refusals.items[i].site);
    }
}

static tsvm_status *write_report(report *r, const char *topic) {
    static const struct {
        const char *topic;
        void (*visit)(report *, const place *);
    } of_code[] = {
        {"unsupported", find_unsupported},  {"derivatives", find_missing_derivatives},
        {"transfers", find_transfers},      {"training", find_training},
        {"bytecode", describe_instruction},
    };
    static const struct {
        const char *topic;
        attribute_fn *describe;
    } of_tree[] = {
        {"modules", NULL}, {"attributes", describe_attribute}, {"state", describe_state}};
    const tsvm_program *program = &r->module->program;
    for (size_t i = 0; i < TSVM_COUNT_OF(of_tree); i++) {
        if (strcmp(topic, of_tree[i].topic) != 0)
            continue;
        walk_modules(r, program->root.object, of_tree[i].describe, 0);
        if (of_tree[i].describe == describe_state && program->changes.globals)
            add_row(r);
        return r->failure ? r->failure : tsvm_text_check(&r->path);
    }
    for (size_t i = 0; i < TSVM_COUNT_OF(of_code); i++) {
        if (strcmp(topic, of_code[i].topic) == 0) {
            walk_code(r, of_code[i].visit);
            if (of_code[i].visit == find_unsupported)
                list_refusals(r);
            return r->failure;
        }
    }
    return tsvm_error(TSVM_ERR_NOT_FOUND,
                      "unknown topic '%s'; the topics are modules, attributes, state, unsupported, "
                      "derivatives, transfers, training and bytecode",
                      topic);
}

tsvm_status *tsvm_module_inspect(const tsvm_module *module, const char *topic, tsvm_value **out) {
    report r = {.module = module};
    TSVM_TRY(tsvm_clear_out(out));
    TSVM_TRY(tsvm_check_given(module, "module"));
    TSVM_TRY(tsvm_check_given(topic, "topic"));
    TSVM_TRY(tsvm_list_new(0, &r.rows));
    tsvm_status *status = write_report(&r, topic);
    tsvm_text_free(&r.path);
    tsvm_map_free(&r.seen);
    tsvm_map_free(&r.holders);
    tsvm_arena_free(&r.arena);
    if (!status)
        return tsvm_handle_new(r.rows, out);
    tsvm_release(r.rows);
    return status;
}
