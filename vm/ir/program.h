/* A whole model: what a front end makes, the passes change, and the interpreter runs. */
#pragma once

#include "vm/base/map.h"
#include "vm/ir/input_spec.h"
#include "vm/ir/ir.h"
#include "vm/value/narrow.h"

typedef struct {
    const char *name;
    const tsvm_type *type;
    bool has_default;
    tsvm_value default_value; /* a reference of its own */
    bool keyword_only;        /* Python takes it by name alone */
    tsvm_input_spec *spec;    /* NULL where the archive says nothing */
} tsvm_parameter;

struct tsvm_function {
    const char *name;
    const tsvm_class *class_of; /* NULL for a free function */
    tsvm_parameter *parameters; /* `self` first, in a method */
    uint32_t parameter_count;
    const tsvm_type *result;
    bool records;        /* it may run in a call that takes gradients */
    bool differentiates; /* a call of this method may, and so has a tape */
    tsvm_graph *graph;   /* freed once the module is finished */
    tsvm_ref *code;      /* its bytecode, once compiled: see vm/bytecode/code.h */
};

/* A place in a file of printed source, or in whatever else the source map understands. */
typedef struct {
    uint32_t file, offset;
    tsvm_site caller;  /* the call that this was inlined into */
    const char *layer; /* the submodule that runs it, as a path from its function's own; or NULL */
} tsvm_site_entry;

/* Turns sites into the author's own lines. It is asked only for errors and reports, perhaps by
 * several threads at once. */
typedef struct tsvm_source_map tsvm_source_map;
struct tsvm_source_map {
    /* Adds the file's name and the line's text, which may be empty, and returns the line's number.
     * 0 means that the place is unknown. */
    int64_t (*locate)(const tsvm_source_map *map, uint32_t file, uint32_t offset,
                      tsvm_text *file_name, tsvm_text *line_text);
    void (*free)(tsvm_source_map *map);
};

typedef struct {
    tsvm_value name, bytes; /* strings */
} tsvm_extra_file;

/* A call that will fail as unsupported if it is reached, given inputs like the archive's examples.
 */
typedef struct {
    const char *message; /* in the arena */
    tsvm_site site;
} tsvm_refusal;

/* All zeros is an empty program. It owns all that it lists. */
typedef struct {
    tsvm_arena arena; /* types, names, classes, functions, operators */
    TSVM_ARRAY(tsvm_class *) classes;
    TSVM_ARRAY(tsvm_function *) functions;
    TSVM_ARRAY(tsvm_operator *) operators;
    TSVM_ARRAY(tsvm_site_entry) sites; /* site N is item N - 1 */
    tsvm_source_map *source_map;       /* may be NULL */

    /* The state that each instance starts from: the root module, and a list of the globals. */
    tsvm_value root, globals;
    /* Parts of that state which nothing ever writes, so that instances may share them. Whatever a
     * CONSTANT node holds is shared without being listed. */
    TSVM_ARRAY(tsvm_value) shared;
    /* What the model or the host may change of that state. Until it is known, anything. */
    struct {
        bool are_known, globals;
        tsvm_map attributes; /* a set of tsvm_attribute, by address */
    } changes;
    /* During a load, the storages of narrow weights (vm/value/narrow.h) that are yet to be packed
     * or widened. Each is retained. */
    TSVM_ARRAY(tsvm_storage *) narrow_storages;

    TSVM_ARRAY(tsvm_function *) methods; /* those of the root, which the host may call */
    TSVM_ARRAY(tsvm_extra_file) extra_files;
    /* The dotted paths of the attributes that the host may set; the text is in the arena. */
    TSVM_ARRAY(const char *) settable;
    TSVM_ARRAY(tsvm_refusal) refusals;
    /* aten::grad, where the host may ask for the gradients of any method; else NULL. */
    const tsvm_operator *host_grad;
} tsvm_program;

void tsvm_program_finish(tsvm_program *program);

/* The storage is borrowed from `narrow_storages`. */
tsvm_status *tsvm_program_add_narrow_storage(tsvm_program *program,
                                             const tsvm_narrow_source *source, tsvm_storage **out);
/* Makes ordinary storages of all that are still listed there. */
tsvm_status *tsvm_program_widen_weights(tsvm_program *program);

/* A class with no attributes. A named tuple gets its type from tsvm_class_finish_named_tuple. */
tsvm_status *tsvm_program_add_class(tsvm_program *program, const char *name, size_t length,
                                    tsvm_class_kind kind, tsvm_class **out);
tsvm_status *tsvm_class_finish_named_tuple(tsvm_program *program, tsvm_class *class_of);
/* NULL where there is none. */
tsvm_function *tsvm_class_find_dynamic_method(const tsvm_class *class_of, const char *name);

/* A function with zeroed parameters and no graph. */
tsvm_status *tsvm_program_add_function(tsvm_program *program, const char *name, size_t length,
                                       size_t parameter_count, tsvm_function **out);
tsvm_status *tsvm_program_add_site(tsvm_program *program, tsvm_site_entry entry, tsvm_site *out);

/* As tsvm_source_map's locate, for the site itself and not its callers. */
int64_t tsvm_program_locate(const tsvm_program *program, tsvm_site site, tsvm_text *file_name,
                            tsvm_text *line_text);
/* The same for the innermost of a site and its callers that is not in PyTorch's own library, or
 * failing that for the site itself. */
int64_t tsvm_program_locate_author(const tsvm_program *program, tsvm_site site,
                                   tsvm_text *file_name, tsvm_text *line_text);
/* These consume `status`. The first notes a site's line and those of the calls it was inlined into.
 */
tsvm_status *tsvm_program_note_lines(const tsvm_program *program, tsvm_site site,
                                     tsvm_status *status);
/* Joins the layers of a stack of sites, innermost first, which is `complete` if it reaches the
 * root. */
tsvm_status *tsvm_program_note_layer(const tsvm_program *program, const tsvm_site *sites,
                                     size_t count, bool complete, tsvm_status *status);
/* Both, for one site. */
tsvm_status *tsvm_program_note_site(const tsvm_program *program, tsvm_site site,
                                    tsvm_status *status);

/* The slot at a dotted path below `root`, and its declared type. */
tsvm_status *tsvm_find_attribute(tsvm_value root, const char *path, tsvm_value **slot,
                                 const tsvm_type **type);

/* Checks scopes, counts and types, so that handlers can read their arguments unchecked. Every graph
 * passes through here on its way to bytecode, whoever made it. */
tsvm_status *tsvm_function_verify(const tsvm_program *program, const tsvm_function *function);
/* A listing, for tests and for debugging. */
void tsvm_text_add_graph(tsvm_text *text, const tsvm_graph *graph);
