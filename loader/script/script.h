/* The state of one load, and what the source declares: files, classes, functions, types and
 * constants. Each is read when it is first named; lower.h turns functions' bodies into graphs. */
#pragma once

#include "loader/frontend/prelude.h"
#include "loader/script/syntax/outline.h"
#include "loader/script/syntax/syntax.h"
#include "ops/registry.h"
#include "serialize/zip.h"
#include "vm/runtime/module.h"

typedef struct tsvm_definition tsvm_definition;

/* What the front end knows of a class, beyond what the program keeps. */
typedef struct {
    tsvm_class *class_of;
    tsvm_map members; /* names to definitions: methods, Final constants, an enum's members */
    tsvm_definition *first_member, *last_member;
    const tsvm_function *declarer; /* an __init__ whose assignments declare the attributes */
    tsvm_value by_value;           /* an enum's: a dict from values to members */
    tsvm_value pre_hooks, hooks;   /* lists of the names of methods, or None */
} tsvm_declared_class;

/* A def or a class at the top of a file, or a member of a class. */
struct tsvm_definition {
    tsvm_clause clause;
    tsvm_declared_class *owner; /* a member's class */
    tsvm_definition *next_member;
    tsvm_definition *next_of_name; /* a method of that name in another class */

    /* These are filled in when it is first used. */
    bool started, is_hook;
    const tsvm_type *type; /* of a class or a constant */
    tsvm_value value;      /* of a constant; borrowed from the script */
    tsvm_function *function, *autocast_variant;
    tsvm_source_span body; /* of a def */
};

/* A function that has its signature and awaits its graph. */
typedef struct {
    tsvm_function *function;
    tsvm_source_span body;
    bool autocasts; /* its last parameters are the caller's autocast state */
} tsvm_pending_body;

typedef struct {
    tsvm_zip *zip;
    tsvm_load *load;
    tsvm_registry *registry;
    tsvm_program *program;
    int version;

    /* What is being read, for sites and errors. After a failure it is where that arose. */
    tsvm_source_location location;
    int depth; /* of types, classes and constants within each other */
    /* How much more may be built. It grows with the source that is read, which keeps a load linear
     * where a short line can stand for many nodes. */
    int64_t allowance;
    size_t values_visited;

    tsvm_map files;     /* by dotted name */
    tsvm_map classes;   /* a tsvm_class's address to its tsvm_declared_class */
    tsvm_map functions; /* a tsvm_function's address to its def */
    tsvm_map methods;   /* by name alone: see functions.c */
    tsvm_map operators; /* by name: see operators.c */
    tsvm_prelude prelude;
    const tsvm_type *int_list;
    const tsvm_type **constant_types; /* of each global that has been named */

    TSVM_ARRAY(tsvm_pending_body) bodies;
    TSVM_ARRAY(tsvm_definition *) dynamic_methods; /* still to be added to their classes */

    /* These last until the load ends. */
    tsvm_arena arena;
    TSVM_ARRAY(tsvm_value) held;
    TSVM_ARRAY(tsvm_map *) maps;
    TSVM_ARRAY(tsvm_schema *) schemas;
} tsvm_script;

/* ---- script.c ------------------------------------------------------------------------------ */

/* The load, registry and program must be set, and the archive if there is one. Finish it, even
 * after a failure. */
tsvm_status *tsvm_script_start(tsvm_script *script);
void tsvm_script_finish(tsvm_script *script);

/* Takes `value`, and keeps it until the load ends. */
tsvm_status *tsvm_script_hold(tsvm_script *script, tsvm_value value);
/* Counts work against the allowance, and asks now and then whether the load must stop. */
tsvm_status *tsvm_script_spend(tsvm_script *script, size_t work);
/* Counts saved values against a limit, since a short pickle can name one container many times. */
tsvm_status *tsvm_script_visit(tsvm_script *script, size_t count);
/* Adds one to the depth, within its limit. The caller takes it off again. */
tsvm_status *tsvm_script_descend(tsvm_script *script);
/* Consumes `status`, and notes the author's line and the printed line of the script's location. */
tsvm_status *tsvm_script_note_location(tsvm_script *script, tsvm_status *status);

/* The text of a record such as "code/name.py". */
tsvm_status *tsvm_script_source(tsvm_script *script, const char *record, const tsvm_source **out);
/* The def or class of a qualified name, or NULL. PyTorch 1.1 has bare names too, from libs.py. */
tsvm_status *tsvm_script_find(tsvm_script *script, tsvm_name name, tsvm_definition **out);

/* ---- annotations.c ------------------------------------------------------------------------- */

tsvm_status *tsvm_script_type(tsvm_script *script, const tsvm_syntax *annotation,
                              const tsvm_type **out);
/* A List, Optional, Future or Await. */
tsvm_status *tsvm_script_type_around(tsvm_script *script, tsvm_type_kind kind,
                                     const tsvm_type *item, const tsvm_type **out);

/* ---- classes.c ----------------------------------------------------------------------------- */

/* A class with no members, and the defs of `source` as its methods. */
tsvm_status *tsvm_script_new_class(tsvm_script *script, tsvm_name name, tsvm_class_kind kind,
                                   tsvm_declared_class **out);
tsvm_status *tsvm_script_add_methods(tsvm_script *script, tsvm_declared_class *declared,
                                     tsvm_source_span source);
/* The type of the class with a qualified name. */
tsvm_status *tsvm_script_class_type(tsvm_script *script, tsvm_name name, const tsvm_type **out);
/* Whether it is a module or a plain class, whose objects can be made and changed. */
static inline bool tsvm_type_has_objects(const tsvm_type *type) {
    return type->class_of &&
           (type->class_of->kind == TSVM_CLASS_MODULE || type->class_of->kind == TSVM_CLASS_PLAIN);
}
/* Both give NULL where there is none. */
tsvm_declared_class *tsvm_script_class(const tsvm_script *script, const tsvm_type *type);
tsvm_definition *tsvm_script_member(const tsvm_script *script, const tsvm_type *type,
                                    tsvm_name name);

/* ---- functions.c --------------------------------------------------------------------------- */

/* A def's function, with its signature. Its graph is made by the next tsvm_script_compile, unless
 * it belongs to an interface. */
tsvm_status *tsvm_script_function(tsvm_script *script, tsvm_definition *definition,
                                  tsvm_function **out);
/* The same for a method, which must exist. */
tsvm_status *tsvm_script_method(tsvm_script *script, const tsvm_type *type, tsvm_name name,
                                tsvm_function **out);
tsvm_status *tsvm_script_declare_method(tsvm_script *script, tsvm_definition *method);
/* Makes every method of this name a dynamic one, in the classes that are read later too. */
tsvm_status *tsvm_script_want_dynamic(tsvm_script *script, tsvm_name name);
/* Makes the graphs of the functions that have been asked for, and of all that they reach. */
tsvm_status *tsvm_script_compile(tsvm_script *script);

/* ---- constants.c --------------------------------------------------------------------------- */

/* The value of a literal, such as a default. */
tsvm_status *tsvm_script_evaluate(tsvm_script *script, const tsvm_syntax *syntax, tsvm_value *out);
/* Fills in the type and the value of a Final constant or of an enum's member. */
tsvm_status *tsvm_script_constant(tsvm_script *script, tsvm_definition *member);
/* The enum's member with a qualified name. */
tsvm_status *tsvm_script_enum_member(tsvm_script *script, tsvm_name name, tsvm_definition **out);

/* Whether this is CONSTANTS.cN, and its N and type. */
bool tsvm_syntax_is_global(const tsvm_syntax *syntax);
tsvm_status *tsvm_script_global(tsvm_script *script, const tsvm_syntax *syntax, uint32_t *index,
                                const tsvm_type **type);
/* The narrowest type of a value; an empty container's items are Never. */
tsvm_status *tsvm_script_type_of(tsvm_script *script, tsvm_value value, const tsvm_type **out);
/* Whether a value has a type; if so, its containers are marked as made for that type. */
tsvm_status *tsvm_script_give_type(tsvm_script *script, tsvm_value value, const tsvm_type *type,
                                   bool *out);

/* ---- objects.c ----------------------------------------------------------------------------- */

/* An object with the dict `attributes`, and then with __setstate__ run on `state`. Both are
 * borrowed, and may be NULL. */
tsvm_status *tsvm_script_new_object(tsvm_script *script, const tsvm_class *class_of,
                                    const tsvm_value *attributes, const tsvm_value *state,
                                    tsvm_value *out);
/* An object from its pickled state. `user` is the script. */
tsvm_status *tsvm_script_build_object(void *user, const char *class_name, tsvm_value state,
                                      tsvm_value *out);
/* Reads NAME.pkl, making its objects and enums from the classes in the source. */
tsvm_status *tsvm_script_unpickle(tsvm_script *script, const char *name, tsvm_value *out);
