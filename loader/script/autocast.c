/* `with torch.autocast`. Its object does nothing when it runs: PyTorch's executor reads the
 * object's attributes, and casts the arguments of certain operators in the region and in all that
 * it calls. Here the region's state is four values, which those casts take and which calls pass on.
 */
#include "loader/script/lower.h"

/* In the order of the casts' arguments. */
enum { CUDA_ENABLED, CPU_ENABLED, CUDA_DTYPE, CPU_DTYPE };

static const tsvm_type *type_of_part(int part) {
    return tsvm_type_of_kind(part < CUDA_DTYPE ? TSVM_TYPE_BOOL : TSVM_TYPE_INT);
}

bool tsvm_is_autocast_class(const tsvm_class *class_of) {
    tsvm_name owner = tsvm_name_of(class_of->name);
    return tsvm_name_is(tsvm_name_split_last(&owner), "autocast") &&
           tsvm_name_starts(owner, "__torch__.torch.") && strstr(class_of->name, ".autocast_mode.");
}

/* Gives an IF, whose blocks are complete, the one output `then` or `otherwise`. */
static tsvm_status *finish_choice(tsvm_lowering *l, tsvm_node *node, tsvm_ssa *then,
                                  tsvm_ssa *otherwise, tsvm_ssa **out) {
    TSVM_TRY(tsvm_node_set_inputs(l->at.graph, node->blocks[0]->yield, &then, 1));
    TSVM_TRY(tsvm_node_set_inputs(l->at.graph, node->blocks[1]->yield, &otherwise, 1));
    TSVM_TRY(tsvm_node_set_outputs(l->at.graph, node, 1));
    *out = node->outputs;
    return tsvm_lower_join(l, then->type, otherwise->type, &node->outputs->type);
}

static tsvm_status *read_setting(tsvm_lowering *l, tsvm_ssa *object, const char *name,
                                 tsvm_type_kind kind, tsvm_ssa **out) {
    TSVM_TRY(tsvm_lower_attribute(l, object, tsvm_name_of(name), out));
    return tsvm_lower_coerce(l, *out, tsvm_type_of_kind(kind), out);
}

static tsvm_status *start_disabled(tsvm_lowering *l) {
    for (int part = 0; part < TSVM_AUTOCAST_PARTS; part++)
        TSVM_TRY(
            tsvm_lower_plain(l, part < CUDA_DTYPE ? tsvm_of_bool(false) : tsvm_of_int(TSVM_FLOAT32),
                             &l->autocast.parts[part]));
    return NULL;
}

tsvm_status *tsvm_autocast_enter(tsvm_lowering *l, tsvm_ssa *object) {
    tsvm_ssa *enabled, *dtype, *devices[2], *is_meant;
    TSVM_TRY(read_setting(l, object, "_enabled", TSVM_TYPE_BOOL, &enabled));
    TSVM_TRY(read_setting(l, object, "fast_dtype", TSVM_TYPE_INT, &dtype));
    TSVM_TRY(read_setting(l, object, "device", TSVM_TYPE_STRING, &devices[0]));
    if (!tsvm_is_autocasting(l))
        TSVM_TRY(start_disabled(l));
    for (int part = 0; part < TSVM_AUTOCAST_PARTS; part++) {
        const char *device = part == CUDA_ENABLED || part == CUDA_DTYPE ? "cuda" : "cpu";
        tsvm_ssa **value = &l->autocast.parts[part];
        tsvm_value name;
        tsvm_node *node;
        TSVM_TRY(tsvm_string_new(device, strlen(device), &name));
        TSVM_TRY(tsvm_lower_plain(l, name, &devices[1]));
        TSVM_TRY(tsvm_lower_apply(l, "aten::eq", devices, 2, &is_meant));
        TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_IF, &is_meant, 1, 0, &node));
        TSVM_TRY(finish_choice(l, node, part < CUDA_DTYPE ? enabled : dtype, *value, value));
    }
    return NULL;
}

/* ---- Operators ----------------------------------------------------------------------------- */

static tsvm_status *cast_tensor(tsvm_lowering *l, tsvm_autocast_policy policy, tsvm_ssa **value) {
    tsvm_ssa *arguments[1 + TSVM_AUTOCAST_PARTS] = {*value};
    memcpy(arguments + 1, l->autocast.parts, sizeof l->autocast.parts);
    if (policy == TSVM_AUTOCAST_LOWER)
        return tsvm_lower_apply(l, "aten::_autocast_to_reduced_precision", arguments,
                                1 + TSVM_AUTOCAST_PARTS, value);
    if (policy == TSVM_AUTOCAST_FLOAT32_ON_CUDA)
        TSVM_TRY(tsvm_lower_plain(l, tsvm_of_bool(false), &arguments[1 + CPU_ENABLED]));
    return tsvm_lower_apply(l, "aten::_autocast_to_full_precision", arguments, 1 + CUDA_DTYPE,
                            value);
}

/* PyTorch leaves these out, and then fails on a convolution whose bias has the old dtype. */
static tsvm_status *cast_optional(tsvm_lowering *l, tsvm_autocast_policy policy, tsvm_ssa **value) {
    const tsvm_type *tensor = tsvm_type_of_kind(TSVM_TYPE_TENSOR);
    tsvm_ssa *is_tensor, *cast;
    tsvm_node *node, *outside = l->at.before;
    TSVM_TRY(tsvm_lower_value(l, TSVM_NODE_IS_INSTANCE, value, 1, tsvm_type_of_kind(TSVM_TYPE_BOOL),
                              &is_tensor));
    is_tensor->node->tested = tensor;
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_IF, &is_tensor, 1, 0, &node));
    l->at.before = node->blocks[0]->yield;
    TSVM_TRY(tsvm_lower_cast(l, *value, tensor, &cast));
    TSVM_TRY(cast_tensor(l, policy, &cast));
    l->at.before = outside;
    return finish_choice(l, node, cast, *value, value);
}

tsvm_status *tsvm_autocast_operator(tsvm_lowering *l, const tsvm_operator *op, tsvm_ssa **inputs,
                                    size_t count, tsvm_ssa **out) {
    tsvm_op_role role = op->row->role;
    if (role == TSVM_IS_CUDA_AUTOCAST_ON || role == TSVM_IS_CPU_AUTOCAST_ON) {
        *out = l->autocast.parts[role == TSVM_IS_CPU_AUTOCAST_ON ? CPU_ENABLED : CUDA_ENABLED];
        return NULL;
    }
    tsvm_autocast_policy policy = op->row->autocast;
    bool casts =
        policy != TSVM_AUTOCAST_NONE && policy != TSVM_AUTOCAST_LOWER_IN_EAGER && !op->written;
    for (size_t at = 0; casts && at < count; at++) {
        const tsvm_type *type = inputs[at]->type;
        if (type->kind == TSVM_TYPE_TENSOR)
            TSVM_TRY(cast_tensor(l, policy, &inputs[at]));
        else if (type->kind == TSVM_TYPE_OPTIONAL && type->items[0]->kind == TSVM_TYPE_TENSOR)
            TSVM_TRY(cast_optional(l, policy, &inputs[at]));
    }
    return tsvm_lower_operator_node(l, op, inputs, count, out);
}

/* ---- Calls --------------------------------------------------------------------------------- */

static tsvm_status *declare_variant(tsvm_script *script, tsvm_definition *definition) {
    static const char *const names[] = {"<cuda enabled>", "<cpu enabled>", "<cuda dtype>",
                                        "<cpu dtype>"};
    const tsvm_function *plain = definition->function;
    tsvm_function *variant;
    TSVM_TRY(tsvm_program_add_function(script->program, plain->name, strlen(plain->name),
                                       plain->parameter_count + TSVM_AUTOCAST_PARTS, &variant));
    variant->class_of = plain->class_of;
    variant->result = plain->result;
    for (uint32_t at = 0; at < plain->parameter_count; at++)
        variant->parameters[at] =
            (tsvm_parameter){plain->parameters[at].name, plain->parameters[at].type};
    for (int part = 0; part < TSVM_AUTOCAST_PARTS; part++)
        variant->parameters[plain->parameter_count + part] =
            (tsvm_parameter){names[part], type_of_part(part)};
    definition->autocast_variant = variant;
    return TSVM_PUSH(&script->bodies,
                     (tsvm_pending_body){variant, definition->body, .autocasts = true});
}

/* PyTorch refuses it too, as it can't know the method when it compiles. */
static tsvm_status *refuse_interface(tsvm_lowering *l) {
    tsvm_ssa *enabled, *unused;
    tsvm_node *node, *outside = l->at.before;
    TSVM_TRY(tsvm_lower_apply(l, "aten::__or__", l->autocast.parts, CUDA_DTYPE, &enabled));
    TSVM_TRY(tsvm_lower_node(l, TSVM_NODE_IF, &enabled, 1, 0, &node));
    l->at.before = node->blocks[0]->yield;
    TSVM_TRY(tsvm_lower_gap(
        l,
        tsvm_error(TSVM_ERR_UNSUPPORTED,
                   "a call through an interface is not supported under torch.autocast"),
        &unused));
    l->at.before = outside;
    return NULL;
}

tsvm_status *tsvm_autocast_call(tsvm_lowering *l, tsvm_function **callee, tsvm_ssa **inputs) {
    if ((*callee)->class_of && (*callee)->class_of->kind == TSVM_CLASS_INTERFACE)
        return refuse_interface(l);
    tsvm_definition *definition = tsvm_map_get(&l->script->functions, *callee, TSVM_BY_ADDRESS);
    if (!definition)
        return NULL;
    if (!definition->autocast_variant)
        TSVM_TRY(declare_variant(l->script, definition));
    memcpy(inputs + (*callee)->parameter_count, l->autocast.parts, sizeof l->autocast.parts);
    *callee = definition->autocast_variant;
    return NULL;
}

void tsvm_autocast_inherit(tsvm_lowering *l) {
    const tsvm_block *body = l->at.graph->body;
    for (int part = 0; part < TSVM_AUTOCAST_PARTS; part++)
        l->autocast.parts[part] =
            &body->parameters[body->parameter_count - TSVM_AUTOCAST_PARTS + part];
}
