/* Building, finishing and freeing a module. */
#include "vm/runtime/module.h"

#include "vm/runtime/machine.h"

static void destroy_module(void *payload) {
    tsvm_module *module = payload;
    tsvm_unseal(&module->sealed);
    tsvm_break_cycles(&module->cycles);
    tsvm_program_finish(&module->program);
    tsvm_release(module->settings.backend_settings);
    tsvm_release(module->origin);
}

tsvm_status *tsvm_module_new(tsvm_module **out) {
    static const tsvm_opaque_class module_class = {"module", destroy_module};
    tsvm_value holder;
    TSVM_TRY(tsvm_opaque_new(&module_class, sizeof **out, &holder));
    *out = tsvm_opaque_payload(holder, &module_class);
    (*out)->ref = holder.ref;
    return NULL;
}

void tsvm_module_free(tsvm_module *module) {
    if (module)
        tsvm_ref_release(module->ref);
}

/* Moves `text` into the program's arena. */
static tsvm_status *keep_text(tsvm_program *program, tsvm_text *text, const char **out) {
    tsvm_status *status = tsvm_text_check(text);
    if (!status)
        status = tsvm_arena_string(&program->arena, text->bytes, text->length, out);
    tsvm_text_free(text);
    return status;
}

static tsvm_status *keep_type(tsvm_program *program, const tsvm_type *type, const char **out) {
    tsvm_text text = {0};
    tsvm_text_add_type(&text, type);
    return keep_text(program, &text, out);
}

static tsvm_status *describe_method(tsvm_module *module, const tsvm_function *function,
                                    tsvm_method *method) {
    tsvm_program *program = &module->program;
    if (function->parameter_count == 0 ||
        !tsvm_value_has_type(program->root, function->parameters[0].type))
        return tsvm_error(TSVM_ERR_FORMAT, "%s is not a method of the root module", function->name);
    *method = (tsvm_method){module, function};
    size_t count = function->parameter_count - 1;
    TSVM_TRY(keep_type(program, function->result, &method->result_type));
    TSVM_TRY(tsvm_arena_alloc(&program->arena, count, sizeof(char *), &method->parameter_types));
    for (size_t i = 0; i < count; i++)
        TSVM_TRY(keep_type(program, function->parameters[i + 1].type, &method->parameter_types[i]));

    tsvm_text text = {0};
    tsvm_text_printf(&text, "%s(", function->name);
    for (size_t i = 0; i < count; i++) {
        const tsvm_parameter *parameter = &function->parameters[i + 1];
        bool starts_keywords = parameter->keyword_only && !parameter[-1].keyword_only;
        tsvm_text_printf(&text, "%s%s%s: %s%s", i ? ", " : "", starts_keywords ? "*, " : "",
                         parameter->name, method->parameter_types[i],
                         parameter->has_default ? " = " : "");
        if (parameter->has_default)
            tsvm_text_add_brief(&text, parameter->default_value);
    }
    tsvm_text_printf(&text, ") -> %s", method->result_type);
    return keep_text(program, &text, &method->signature);
}

static tsvm_status *compile_dynamic_methods(const tsvm_program *program) {
    for (size_t i = 0; i < program->classes.count; i++) {
        const tsvm_class *class_of = program->classes.items[i];
        for (size_t m = 0; m < class_of->dynamic_methods.count; m++)
            TSVM_TRY(tsvm_compile(program, class_of->dynamic_methods.items[m]));
    }
    return NULL;
}

static tsvm_status *seal_constants(tsvm_module *module) {
    const tsvm_program *program = &module->program;
    for (size_t i = 0; i < program->shared.count; i++)
        TSVM_TRY(tsvm_seal(program->shared.items[i], &module->sealed));
    for (size_t i = 0; i < program->functions.count; i++) {
        const tsvm_function *function = program->functions.items[i];
        const tsvm_bytecode *code = function->code ? tsvm_code_of(function) : NULL;
        for (size_t k = 0; code && k < code->constants.count; k++)
            TSVM_TRY(tsvm_seal(code->constants.items[k], &module->sealed));
    }
    return NULL;
}

/* Finds whether any code sets an attribute, and whether any sees storages. */
static bool scan_code(tsvm_module *module) {
    bool sets_attribute = false;
    for (size_t i = 0; i < module->program.functions.count; i++) {
        const tsvm_function *function = module->program.functions.items[i];
        const tsvm_bytecode *code = function->code ? tsvm_code_of(function) : NULL;
        for (size_t k = 0; code && k < code->instructions.count; k++) {
            const tsvm_instruction *at = &code->instructions.items[k];
            sets_attribute |= at->opcode == TSVM_BC_SET_ATTR;
            module->sees_storages |= at->opcode == TSVM_BC_CALL_OP &&
                                     code->links.items[at->a].op->flags & TSVM_OP_SEES_STORAGE;
        }
    }
    return sets_attribute;
}

/* Whether an operator could make a part of this state refer to another tensor's memory: a list or a
 * dict by holding it, or a tensor through set_. What is too large to be sure of counts. */
static bool has_holder(const tsvm_module *module, tsvm_value value, int depth, int *budget) {
    if (value.kind < TSVM_TENSOR || value.ref->sealed)
        return false;
    if (value.kind == TSVM_TENSOR)
        return module->sees_storages;
    if ((value.kind != TSVM_OBJECT && value.kind != TSVM_TUPLE) || depth == TSVM_MAX_NESTING ||
        --*budget < 0)
        return true;
    size_t count;
    const tsvm_value *children = tsvm_children(value, &count);
    for (size_t i = 0; i < count; i++)
        if (has_holder(module, children[i], depth + 1, budget))
            return true;
    return false;
}

static void find_whether_state_keeps(tsvm_module *module) {
    const tsvm_program *program = &module->program;
    int budget = 1 << 16;
    bool keeps = scan_code(module) || program->settable.count > 0 ||
                 has_holder(module, program->root, 0, &budget);
    size_t count;
    const tsvm_value *globals = tsvm_children(program->globals, &count);
    for (size_t i = 0; i < count; i++)
        keeps = keeps || has_holder(module, globals[i], 0, &budget);
    module->state_may_keep = keeps;
}

tsvm_status *tsvm_module_finish(tsvm_module *module) {
    tsvm_program *program = &module->program;
    if (program->root.kind != TSVM_OBJECT)
        return tsvm_error(TSVM_ERR_FORMAT, "expected a module at the root of the model, got %s",
                          tsvm_kind_name(program->root.kind));
    /* What ran while loading was compiled before the passes. */
    for (size_t i = 0; i < program->functions.count; i++) {
        tsvm_function *function = program->functions.items[i];
        if (function->code)
            tsvm_ref_release(function->code);
        function->code = NULL;
    }
    TSVM_TRY(tsvm_arena_alloc(&program->arena, program->methods.count, sizeof *module->methods,
                              &module->methods));
    for (size_t i = 0; i < program->methods.count; i++) {
        TSVM_TRY(tsvm_compile(program, program->methods.items[i]));
        TSVM_TRY(describe_method(module, program->methods.items[i], &module->methods[i]));
    }
    TSVM_TRY(compile_dynamic_methods(program));
    for (size_t i = 0; i < program->functions.count; i++) {
        tsvm_graph_free(program->functions.items[i]->graph);
        program->functions.items[i]->graph = NULL;
    }
    TSVM_TRY(seal_constants(module));
    find_whether_state_keeps(module);
    return NULL;
}

struct tsvm_load {
    tsvm_module *module;
    tsvm_machine machine;
    tsvm_heap *heap, *heap_before;
};

static void free_load(tsvm_load *load) {
    tsvm_machine_finish(&load->machine);
    tsvm_heap_close(load->heap);
    tsvm_free(load);
}

static tsvm_status *start_machine(tsvm_machine *machine, const tsvm_module *module, int threads) {
    tsvm_status *status = tsvm_machine_init(machine, &module->program, &module->settings, threads);
    if (!status || threads == 1)
        return status;
    tsvm_status_free(status);
    return start_machine(machine, module, 1);
}

tsvm_status *tsvm_load_begin(tsvm_module *module, const tsvm_load_limits *limits, tsvm_load **out) {
    tsvm_load *load;
    TSVM_TRY(tsvm_alloc_zeroed(1, sizeof *load, &load));
    tsvm_status *status = tsvm_heap_new(false, limits->memory_limit, &load->heap);
    if (!status)
        status = start_machine(&load->machine, module, limits->threads);
    load->machine.module = load->module = module;
    load->machine.exec.time_limit = limits->time_limit;
    load->machine.exec.interrupts = limits->interrupts;
    if (!status)
        status = tsvm_machine_enter(&load->machine);
    if (status) {
        free_load(load);
        return status;
    }
    load->heap_before = tsvm_heap_enter(load->heap);
    *out = load;
    return NULL;
}

tsvm_status *tsvm_load_end(tsvm_load *load, tsvm_status *status) {
    status = tsvm_machine_leave(&load->machine, status);
    if (!status)
        status = tsvm_exec_poll(&load->machine.exec);
    load->module->cycles = load->machine.suspects;
    tsvm_heap_enter(load->heap_before);
    free_load(load);
    return status;
}

tsvm_exec *tsvm_load_exec(tsvm_load *load) {
    return &load->machine.exec;
}

tsvm_status *tsvm_load_call(tsvm_load *load, tsvm_function *function, const tsvm_value *args,
                            tsvm_value *out) {
    TSVM_TRY(tsvm_compile(load->machine.program, function));
    for (size_t i = 0; i < function->parameter_count; i++)
        if (!tsvm_value_has_type(args[i], function->parameters[i].type))
            return tsvm_error(TSVM_ERR_FORMAT, "%s expects %s for '%s', but the file holds %s",
                              function->name, tsvm_show_type(function->parameters[i].type).text,
                              function->parameters[i].name, tsvm_kind_name(args[i].kind));
    /* The saved state may no more keep a custom operator's memory than an instance's may. */
    tsvm_machine *machine = &load->machine;
    tsvm_value result = tsvm_none();
    TSVM_TRY(tsvm_loans_begin(&machine->loans, &machine->suspects));
    tsvm_status *status = tsvm_machine_run(machine, function, args, &result);
    status = tsvm_status_first(status, tsvm_loans_write_back(&machine->loans, NULL));
    tsvm_collect_cycles(&machine->suspects);
    status = tsvm_status_first(
        status, tsvm_loans_end(&machine->loans, &machine->exec, true, TSVM_WHOLE_STORAGES));
    if (status)
        tsvm_release(result);
    else
        *out = result;
    return status;
}
