/* The paths by which options place submodules. */
#pragma once

#include "ops/dispatch/replica.h"

/* The dotted path of an attribute of the object at `path`, which is "" for the root. */
static inline tsvm_status *tsvm_attribute_path(tsvm_arena *arena, const char *path,
                                               const tsvm_object *object, size_t index,
                                               const char **out) {
    const tsvm_string *name = object->class_of->attributes.items[index].name.string;
    char *joined;
    TSVM_TRY(tsvm_arena_alloc(arena, strlen(path) + name->length + 2, 1, &joined));
    stpcpy(stpcpy(stpcpy(joined, path), *path ? "." : ""), name->bytes);
    *out = joined;
    return NULL;
}
