/* Static types and classes. Types are immutable, and are compared by structure. */
#pragma once

#include "vm/base/arena.h"
#include "vm/base/map.h"
#include "vm/value/containers.h"

typedef enum {
    /* These have no parts: see tsvm_type_of_kind. */
    TSVM_TYPE_NEVER, /* of code that is never reached; a subtype of every type */
    TSVM_TYPE_ANY,
    TSVM_TYPE_NONE,
    TSVM_TYPE_BOOL,
    TSVM_TYPE_INT, /* dtypes, layouts and memory formats too */
    TSVM_TYPE_FLOAT,
    TSVM_TYPE_COMPLEX,
    TSVM_TYPE_NUMBER, /* an int, float or complex, or at run time a bool; `Scalar` in schemas */
    TSVM_TYPE_STRING,
    TSVM_TYPE_DEVICE,
    TSVM_TYPE_TENSOR,
    TSVM_TYPE_OPAQUE,   /* `Opaque` in tsvm's own schemas; also `Generator` */
    TSVM_TYPE_ANY_ENUM, /* `AnyEnumType` in schemas */
    /* These have items. */
    TSVM_TYPE_OPTIONAL,
    TSVM_TYPE_UNION, /* of two or more, none of them None: that would be an Optional of a Union */
    TSVM_TYPE_LIST,
    TSVM_TYPE_DICT,
    TSVM_TYPE_TUPLE, /* a named tuple also has a class */
    TSVM_TYPE_FUTURE,
    TSVM_TYPE_AWAIT,
    /* These have a class, or a name. */
    TSVM_TYPE_CLASS,    /* a module, class, enum or interface */
    TSVM_TYPE_VARIABLE, /* `t` and the like, in schemas only */
} tsvm_type_kind;

struct tsvm_type {
    tsvm_type_kind kind;
    uint32_t count;
    const tsvm_type *const *items;
    const tsvm_class *class_of;
    const char *name;
    uint32_t hash, weight; /* weight counts its parts, written out in full */
    uint16_t depth;
    bool has_variables;
};

const tsvm_type *tsvm_type_of_kind(tsvm_type_kind kind);
/* Any kind that has items. Unions and optionals are flattened and lose their duplicates, so the
 * result may be of another kind. */
tsvm_status *tsvm_type_new(tsvm_arena *arena, tsvm_type_kind kind, const tsvm_type *const *items,
                           size_t count, const tsvm_type **out);
bool tsvm_type_equal(const tsvm_type *a, const tsvm_type *b);
/* Lists and dicts are invariant, and tuples covariant. Any class passes for an interface: a call
 * through one checks the method that it finds. */
bool tsvm_is_subtype(const tsvm_type *sub, const tsvm_type *super);
/* The narrowest type that holds both, as after the two branches of an `if`. */
tsvm_status *tsvm_type_join(tsvm_arena *arena, const tsvm_type *a, const tsvm_type *b,
                            const tsvm_type **out);
/* Whether a value of the type might lead back to itself, or to what holds it. That takes Any, an
 * interface, a future or a class that contains itself. */
bool tsvm_type_may_cycle(const tsvm_type *type);
/* As the printed source writes it: "Dict[str, List[Tensor]]". */
void tsvm_text_add_type(tsvm_text *text, const tsvm_type *type);
/* The same for messages, cut short where it is long. */
typedef struct {
    char text[200];
} tsvm_shown_type;
tsvm_shown_type tsvm_show_type(const tsvm_type *type);

/* Looks at every item of a container, but not at an object's attributes. */
bool tsvm_value_has_type(tsvm_value value, const tsvm_type *type);
/* The same for a value from the host, whose lists and dicts are judged by their items alone. */
bool tsvm_value_fits_type(tsvm_value value, const tsvm_type *type);
/* Marks the lists and dicts in a value that has `type` as being of that type, so that none can
 * later pass for another and be filled with what this one's readers don't expect. */
void tsvm_mark_type(tsvm_value value, const tsvm_type *type);
/* Some harmless value of the type, to stand for `uninitialized(T)`. */
tsvm_status *tsvm_placeholder(const tsvm_type *type, tsvm_value *out);

typedef enum {
    TSVM_CLASS_PLAIN,
    TSVM_CLASS_MODULE,
    TSVM_CLASS_ENUM,
    TSVM_CLASS_NAMED_TUPLE,
    TSVM_CLASS_INTERFACE,
} tsvm_class_kind;

typedef enum { TSVM_ROLE_PLAIN, TSVM_ROLE_PARAMETER, TSVM_ROLE_BUFFER } tsvm_attribute_role;

typedef struct {
    tsvm_value name; /* a string */
    const tsvm_type *type;
    tsvm_attribute_role role;
} tsvm_attribute;

typedef struct tsvm_function tsvm_function;

/* A program owns its classes: see vm/ir/program.h. */
struct tsvm_class {
    const char *name; /* qualified */
    tsvm_class_kind kind;
    /* A named tuple's is a TSVM_TYPE_TUPLE with this class; the others' are TSVM_TYPE_CLASS. */
    const tsvm_type *type;
    /* All are added before the first object is made. */
    TSVM_ARRAY(tsvm_attribute) attributes;
    tsvm_map attribute_slots;
    /* The methods that may be looked up by name while the model runs: those that an interface
     * names, and __lt__ for sorting. Calls that are known at load need no entry. */
    TSVM_ARRAY(tsvm_function *) dynamic_methods;
};

static inline bool tsvm_is_module(tsvm_value value) {
    return value.kind == TSVM_OBJECT && value.object->class_of->kind == TSVM_CLASS_MODULE;
}

tsvm_status *tsvm_class_add_attribute(tsvm_class *class_of, const char *name, size_t length,
                                      const tsvm_type *type, tsvm_attribute_role role);
/* The attribute's position, or -1. */
int64_t tsvm_class_find_attribute(const tsvm_class *class_of, const char *name, size_t length);
