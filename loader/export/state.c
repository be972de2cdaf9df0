/* Rebuilds the tree of modules from the dotted names of their tensors. Each module has a class of
 * its own, so the optimiser knows which object a method's `self` is. */
#include "loader/export/translator.h"

static tsvm_status *new_module_class(tsvm_translator *t, tsvm_name path, tsvm_class **out) {
    const char *known = tsvm_map_get(&t->layer_classes, path.bytes, path.length);
    tsvm_name name = known ? (tsvm_name){known, strcspn(known, ";")} : tsvm_name_of("Module");
    return tsvm_build_class(t->package, name, TSVM_CLASS_MODULE, out);
}

tsvm_status *tsvm_make_root_class(tsvm_translator *t) {
    tsvm_package *package = t->package;
    if (package->root)
        return NULL;
    if (package->has_several)
        return tsvm_build_class(package, tsvm_name_of("Package"), TSVM_CLASS_MODULE,
                                &package->root);
    return new_module_class(t, tsvm_name_of(""), &package->root);
}

static tsvm_status *add_attribute(tsvm_package *package, tsvm_class *holder, tsvm_name name,
                                  const tsvm_type *type, tsvm_attribute_role role) {
    TSVM_TRY(TSVM_PUSH(&package->state, (tsvm_state_entry){holder, holder->attributes.count}));
    return tsvm_class_add_attribute(holder, name.bytes, name.length, type, role);
}

static tsvm_status *read_attribute(tsvm_translator *t, size_t slot, tsvm_ssa **object) {
    const tsvm_type *type = (*object)->type->class_of->attributes.items[slot].type;
    TSVM_TRY(tsvm_build_value(t, TSVM_NODE_GET_ATTR, TSVM_VALUES(*object), type, object));
    (*object)->node->index = (uint32_t)slot;
    return NULL;
}

static tsvm_status *named_twice(tsvm_name path) {
    return tsvm_error(TSVM_ERR_FORMAT, "two parts of the state are named '%.*s'",
                      TSVM_SHOW_NAME(path));
}

/* Moves `object` to its submodule, which is added if it is new. */
static tsvm_status *enter_submodule(tsvm_translator *t, tsvm_name name, tsvm_name path,
                                    tsvm_ssa **object) {
    tsvm_class *holder = (tsvm_class *)(*object)->type->class_of, *added; /* it was made here */
    int64_t slot = tsvm_class_find_attribute(holder, name.bytes, name.length);
    if (slot < 0) {
        slot = (int64_t)holder->attributes.count;
        TSVM_TRY(new_module_class(t, path, &added));
        TSVM_TRY(add_attribute(t->package, holder, name, added->type, TSVM_ROLE_PLAIN));
    }
    if (!holder->attributes.items[slot].type->class_of)
        return named_twice(path);
    return read_attribute(t, (size_t)slot, object);
}

/* Leaves the new attribute as the last of the state. */
static tsvm_status *add_tensor_attribute(tsvm_translator *t, const char *path,
                                         tsvm_attribute_role role, tsvm_ssa **object) {
    if (t->package->has_several)
        TSVM_TRY(enter_submodule(t, tsvm_name_of(t->name), tsvm_name_of(""), object));
    const char *name = path;
    for (int depth = 0; strchr(name, '.'); depth++) {
        if (depth == TSVM_MAX_NESTING / 2)
            return tsvm_error(TSVM_ERR_LIMIT, "modules are nested more than %d deep", depth);
        size_t length = strcspn(name, ".");
        TSVM_TRY(enter_submodule(t, (tsvm_name){name, length},
                                 (tsvm_name){path, (size_t)(name - path) + length}, object));
        name += length + 1;
    }
    tsvm_class *holder = (tsvm_class *)(*object)->type->class_of;
    if (tsvm_class_find_attribute(holder, name, strlen(name)) >= 0)
        return named_twice(tsvm_name_of(path));
    TSVM_TRY(add_attribute(t->package, holder, tsvm_name_of(name),
                           tsvm_type_of_kind(TSVM_TYPE_TENSOR), role));
    return read_attribute(t, holder->attributes.count - 1, object);
}

tsvm_status *tsvm_add_state(tsvm_translator *t, const char *path, tsvm_attribute_role role,
                            tsvm_value tensor, tsvm_ssa *self, tsvm_ssa **out) {
    *out = self;
    tsvm_status *status = add_tensor_attribute(t, path, role, out);
    if (status)
        tsvm_release(tensor);
    else
        t->package->state.items[t->package->state.count - 1].tensor = tensor;
    return status;
}

/* A module's entry comes before those of its attributes. */
static tsvm_status *make_modules(tsvm_package *package, tsvm_map *objects) {
    tsvm_value *root = &package->program->root;
    TSVM_TRY(tsvm_object_new(package->root, root));
    TSVM_TRY(tsvm_map_put(objects, package->root, TSVM_BY_ADDRESS, root->object));
    for (size_t at = 0; at < package->state.count; at++) {
        const tsvm_state_entry *entry = &package->state.items[at];
        tsvm_object *holder = tsvm_map_get(objects, entry->holder, TSVM_BY_ADDRESS);
        tsvm_value *slot = &holder->attributes[entry->slot];
        const tsvm_class *submodule = entry->holder->attributes.items[entry->slot].type->class_of;
        if (!submodule) {
            *slot = tsvm_retain(entry->tensor);
            continue;
        }
        TSVM_TRY(tsvm_object_new(submodule, slot));
        TSVM_TRY(tsvm_map_put(objects, submodule, TSVM_BY_ADDRESS, slot->object));
    }
    return NULL;
}

tsvm_status *tsvm_make_modules(tsvm_package *package) {
    tsvm_map objects = {0};
    tsvm_status *status = make_modules(package, &objects);
    tsvm_map_free(&objects);
    return status;
}
