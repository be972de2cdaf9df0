/* tsvm runs PyTorch models from C: TorchScript files, and those of torch.export.
 *
 * Errors.    A function that can fail returns a tsvm_status *. NULL is success; any other status
 *            belongs to the caller. On failure every `out` handle is NULL.
 * Ownership. Arguments are borrowed. Whatever arrives through a `T **out` belongs to the caller,
 *            who frees it with the matching _free function; these accept NULL, and may be called
 *            in any order and on any thread. A `const` result is borrowed from the handle that
 *            gave it, and lives as long as that handle.
 * Threads.   A module is immutable, and any number of threads may share it. A context or an
 *            instance serves one call at a time, and may move between threads. Threads may share
 *            a value as long as none of them, and no model, writes to it. A forked child may use
 *            or free any handle that was not serving a call, unless it is on a GPU.
 * Options.   `options` is NULL or a NULL-terminated array of "key=value" strings, listed in
 *            docs/embedding.md. An unknown key is an error.
 *
 * The library never prints, exits or aborts, and does not depend on the locale. */
#ifndef TSVM_H
#define TSVM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#if defined(__GNUC__)
#define TSVM_API __attribute__((visibility("default")))
#else
#define TSVM_API
#endif

#define TSVM_VERSION "0.1.0"

/* The version of the library in use, in the form of TSVM_VERSION. */
TSVM_API const char *tsvm_version(void);

/* ---- Statuses ------------------------------------------------------------------------------ */

typedef struct tsvm_status tsvm_status;

/* Later versions may add codes, kinds and dtypes, and never renumber one. */
typedef int32_t tsvm_code;
enum {
    TSVM_OK = 0,
    TSVM_ERR_ARGUMENT = 1,     /* the host passed a wrong option, count or handle */
    TSVM_ERR_NOT_FOUND = 2,    /* no method, attribute or extra file has that name */
    TSVM_ERR_IO = 3,           /* a file could not be read or written */
    TSVM_ERR_FORMAT = 4,       /* a file is damaged, or not of the kind asked for */
    TSVM_ERR_UNSUPPORTED = 5,  /* the model needs an operator or a feature that tsvm lacks */
    TSVM_ERR_TYPE = 6,         /* a value has the wrong type, or a tensor the wrong dtype */
    TSVM_ERR_SHAPE = 7,        /* a tensor has the wrong rank or sizes */
    TSVM_ERR_INDEX = 8,        /* an index, a dimension or a key is out of range */
    TSVM_ERR_VALUE = 9,        /* an operator was given a value that it can't take */
    TSVM_ERR_RAISED = 10,      /* the model's own `raise` or `assert` */
    TSVM_ERR_MEMORY = 11,      /* out of memory, or past the memory limit */
    TSVM_ERR_LIMIT = 12,       /* past a fixed limit, such as rank, nesting or call depth */
    TSVM_ERR_TIMEOUT = 13,     /* past the time limit */
    TSVM_ERR_INTERRUPTED = 14, /* the host interrupted the call or the load */
    TSVM_ERR_BUSY = 15,        /* the context or instance is serving another call */
    TSVM_ERR_DEVICE = 16,      /* a device is missing, failed, or is not the one expected */
    TSVM_ERR_INTERNAL = 17,    /* a fault in tsvm itself */
};

/* Makes a status for a custom operator to return. Never NULL. */
TSVM_API tsvm_status *tsvm_status_new(tsvm_code code, const char *message);
TSVM_API void tsvm_status_free(tsvm_status *status);
/* TSVM_OK for NULL. */
TSVM_API tsvm_code tsvm_status_code(const tsvm_status *status);
/* The cause on the first line, then where it arose. Holds no control character but newline. */
TSVM_API const char *tsvm_status_message(const tsvm_status *status);

/* ---- Values -------------------------------------------------------------------------------- */

/* A reference to anything that a model can take or return. It may outlive every other handle. */
typedef struct tsvm_value tsvm_value;

typedef int32_t tsvm_kind;
enum {
    TSVM_NONE = 0,
    TSVM_BOOL = 1,
    TSVM_INT = 2,
    TSVM_FLOAT = 3,
    TSVM_DEVICE = 4,
    TSVM_COMPLEX = 5,
    TSVM_STRING = 6,
    TSVM_TENSOR = 7,
    TSVM_TUPLE = 8,
    TSVM_LIST = 9,
    TSVM_DICT = 10,
    TSVM_OBJECT = 11, /* an instance of a class, or a member of an enum */
    TSVM_OPAQUE = 12, /* a future, or the like: it can only be passed back to the model */
};

/* Numbered as in PyTorch. */
typedef int32_t tsvm_dtype;
enum {
    TSVM_UINT8 = 0,
    TSVM_INT8 = 1,
    TSVM_INT16 = 2,
    TSVM_INT32 = 3,
    TSVM_INT64 = 4,
    TSVM_FLOAT16 = 5,
    TSVM_FLOAT32 = 6,
    TSVM_FLOAT64 = 7,
    TSVM_COMPLEX64 = 9,
    TSVM_COMPLEX128 = 10,
    TSVM_BOOL8 = 11,
    /* The levels of quantised tensors, as int8, uint8 and int32. */
    TSVM_QINT8 = 12,
    TSVM_QUINT8 = 13,
    TSVM_QINT32 = 14,
    TSVM_BFLOAT16 = 15,
    TSVM_FLOAT8_E5M2 = 23,
    TSVM_FLOAT8_E4M3FN = 24,
    TSVM_FLOAT8_E5M2FNUZ = 25,
    TSVM_FLOAT8_E4M3FNUZ = 26,
    TSVM_UINT16 = 27,
    TSVM_UINT32 = 28,
    TSVM_UINT64 = 29,
    TSVM_FLOAT8_E8M0FNU = 44,
};

/* PyTorch's name for the dtype, such as "float32", and its bytes; NULL and 0 for an unknown one. */
TSVM_API const char *tsvm_dtype_name(tsvm_dtype dtype);
TSVM_API size_t tsvm_dtype_size(tsvm_dtype dtype);

TSVM_API tsvm_status *tsvm_value_new_none(tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_bool(bool flag, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_int(int64_t number, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_float(double number, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_complex(double real, double imaginary, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_string(const char *bytes, size_t length, tsvm_value **out);
/* `name` is "cpu", "cuda" or "cuda:N". */
TSVM_API tsvm_status *tsvm_value_new_device(const char *name, tsvm_value **out);

/* Containers refer to their items, and the caller still frees the handles it passed. */
TSVM_API tsvm_status *tsvm_value_new_tuple(tsvm_value *const *items, size_t count,
                                           tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_list(tsvm_value *const *items, size_t count, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_new_dict(tsvm_value *const *keys, tsvm_value *const *items,
                                          size_t count, tsvm_value **out);

/* A contiguous CPU tensor that holds a copy of `data`, or zeros where `data` is NULL. */
TSVM_API tsvm_status *tsvm_value_new_tensor(tsvm_dtype dtype, const int64_t *sizes, size_t rank,
                                            const void *data, tsvm_value **out);

typedef void tsvm_release_fn(void *user);

/* A tensor over the caller's memory, with no copy. `strides` count elements, and NULL means
 * contiguous; `data` is aligned for `dtype`. The model may write to the memory or return a view of
 * it, but can't make it larger. `release`, unless NULL, is called once nothing refers to the
 * memory, on the thread that lets go last; it is not called on failure. */
TSVM_API tsvm_status *tsvm_value_wrap_tensor(tsvm_dtype dtype, const int64_t *sizes,
                                             const int64_t *strides, size_t rank, void *data,
                                             tsvm_release_fn *release, void *user,
                                             tsvm_value **out);

/* A level q of a quantised tensor stands for (q - zero_point) * scale. There is one such pair where
 * `axis` is -1, and else one for each index of that dimension. The tensor views `levels`, which is
 * uint8, int8 or int32, and copies the `count` pairs. */
TSVM_API tsvm_status *tsvm_value_new_quantised(const tsvm_value *levels, int axis,
                                               const double *scales, const double *zero_points,
                                               size_t count, tsvm_value **out);
/* Gives those back, borrowed; TSVM_ERR_TYPE for any other value. */
TSVM_API tsvm_status *tsvm_value_get_quantisation(const tsvm_value *value, int *axis,
                                                  const double **scales, const double **zero_points,
                                                  size_t *count);

/* Another handle to the same value: this is how to keep a borrowed one. */
TSVM_API tsvm_status *tsvm_value_share(const tsvm_value *value, tsvm_value **out);
/* A deep copy that shares no memory with `value`, and keeps its strides and its aliasing. */
TSVM_API tsvm_status *tsvm_value_clone(const tsvm_value *value, tsvm_value **out);
TSVM_API void tsvm_value_free(tsvm_value *value);

TSVM_API tsvm_kind tsvm_value_kind(const tsvm_value *value);

/* Each gives TSVM_ERR_TYPE for a value of another kind. A string is followed by a zero byte, and
 * its `length` may be NULL. */
TSVM_API tsvm_status *tsvm_value_get_bool(const tsvm_value *value, bool *out);
TSVM_API tsvm_status *tsvm_value_get_int(const tsvm_value *value, int64_t *out);
TSVM_API tsvm_status *tsvm_value_get_float(const tsvm_value *value, double *out);
TSVM_API tsvm_status *tsvm_value_get_complex(const tsvm_value *value, double *real,
                                             double *imaginary);
TSVM_API tsvm_status *tsvm_value_get_string(const tsvm_value *value, const char **bytes,
                                            size_t *length);

/* The items of a tuple, list or dict, the attributes of an object, or the elements of a tensor;
 * 0 for other kinds. */
TSVM_API size_t tsvm_value_count(const tsvm_value *value);
/* Item `index` of a tuple, list, dict or object, or NULL where there is none. It is borrowed until
 * the container is changed or freed. */
TSVM_API const tsvm_value *tsvm_value_item(const tsvm_value *value, size_t index);
/* The key of that item in a dict, or its name in an object; else NULL. */
TSVM_API const tsvm_value *tsvm_value_key(const tsvm_value *value, size_t index);
/* The item of a dict or an object that has this string for a key, or NULL. */
TSVM_API const tsvm_value *tsvm_value_find(const tsvm_value *value, const char *key);

/* A tensor's layout. For other kinds: -1, 0, or NULL. Strides count elements, and are PyTorch's,
 * so a result need not be contiguous. `tsvm_value_data` points at the first element, until
 * a model that is given the tensor resizes it. */
TSVM_API tsvm_dtype tsvm_value_dtype(const tsvm_value *value);
TSVM_API size_t tsvm_value_rank(const tsvm_value *value);
TSVM_API const int64_t *tsvm_value_sizes(const tsvm_value *value);
TSVM_API const int64_t *tsvm_value_strides(const tsvm_value *value);
TSVM_API void *tsvm_value_data(const tsvm_value *value);
/* The name of a device value, or of a tensor's device; else NULL. The text is static. */
TSVM_API const char *tsvm_value_device(const tsvm_value *value);

/* Copies a tensor of any layout and device into `buffer` in row-major order, converted to `dtype`.
 * `count` must be its number of elements. A quantised tensor gives its levels as integers or as its
 * own dtype, and its real values as any other. */
TSVM_API tsvm_status *tsvm_value_read(const tsvm_value *value, tsvm_dtype dtype, void *buffer,
                                      size_t count);

/* A sparse tensor in the COO layout, with copies of two CPU tensors: `indices`, of [sparse
 * dimensions, entries], and a value or a slice for each entry. A sparse tensor has no data and no
 * strides, and tsvm_value_read gives it whole. */
TSVM_API tsvm_status *tsvm_value_new_sparse(const tsvm_value *indices, const tsvm_value *values,
                                            const int64_t *sizes, size_t rank, tsvm_value **out);
/* The same two for a sparse tensor of any layout: a copy on the CPU, and a view. */
TSVM_API tsvm_status *tsvm_value_get_sparse(const tsvm_value *value, tsvm_value **indices,
                                            tsvm_value **values);

/* Read and write tensors, numbers, strings and containers in the format of torch.save. What
 * libtorch's torch::save wrote is read too: a tensor, a list of them, or a dict for an archive. */
TSVM_API tsvm_status *tsvm_value_load(const char *path, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_load_memory(const void *bytes, size_t size, tsvm_value **out);
TSVM_API tsvm_status *tsvm_value_save(const tsvm_value *value, const char *path);

/* Writes a file as each _save function does. A failure leaves the old file whole, and success
 * changes only its content: links, owner and permissions stay. The change is atomic unless keeping
 * those takes a write in place, as with hard links. A pipe or a device is written directly. */
TSVM_API tsvm_status *tsvm_write_file(const char *path, const void *bytes, size_t size);

/* ---- Types --------------------------------------------------------------------------------- */

/* The type of a parameter or a result, or a part of one. It is borrowed from its module. */
typedef struct tsvm_type tsvm_type;

/* Kinds that only types have. */
enum {
    TSVM_ANY = 64,
    TSVM_NUMBER = 65,   /* a bool, an int, a float or a complex number */
    TSVM_OPTIONAL = 66, /* None, or its one item */
    TSVM_UNION = 67,    /* any one of its items */
};

/* The kind of the type's values, or one of those above. NULL counts as Any. */
TSVM_API tsvm_kind tsvm_type_kind_of(const tsvm_type *type);
/* A type's items are a list's one element type, a dict's key and value types, a tuple's or a
 * union's members, and an object's attributes. An item is NULL past the end. */
TSVM_API size_t tsvm_type_count(const tsvm_type *type);
TSVM_API const tsvm_type *tsvm_type_item(const tsvm_type *type, size_t index);
/* For a named tuple or an object: the name of an item, and the qualified name of the class. Else
 * NULL. */
TSVM_API const char *tsvm_type_field_name(const tsvm_type *type, size_t index);
TSVM_API const char *tsvm_type_class_name(const tsvm_type *type);

/* ---- Modules ------------------------------------------------------------------------------- */

/* A loaded model: its code and its weights. */
typedef struct tsvm_module tsvm_module;
typedef struct tsvm_method tsvm_method;

/* Opens a TorchScript, torch.export or .tsvm file. The module owns what it needs of the file, which
 * may then be written over, unless the option "mmap=true" was given. */
TSVM_API tsvm_status *tsvm_module_open(const char *path, const char *const *options,
                                       tsvm_module **out);
/* The same from memory. The bytes are copied. */
TSVM_API tsvm_status *tsvm_module_open_memory(const void *bytes, size_t size,
                                              const char *const *options, tsvm_module **out);
/* Contexts and instances keep the module alive for as long as they need it. */
TSVM_API void tsvm_module_free(tsvm_module *module);

/* Writes the model as it was opened, in tsvm's own format. */
TSVM_API tsvm_status *tsvm_module_save(const tsvm_module *module, const char *path,
                                       const char *const *options);

/* The root module's methods. A model with forward hooks also has "__call__", which runs them
 * around "forward". A NULL `name` finds what calling the model in Python would run. */
TSVM_API tsvm_status *tsvm_module_method(const tsvm_module *module, const char *name,
                                         const tsvm_method **out);
TSVM_API size_t tsvm_module_method_count(const tsvm_module *module);
/* NULL past the end. */
TSVM_API const tsvm_method *tsvm_module_method_at(const tsvm_module *module, size_t index);

TSVM_API const char *tsvm_method_name(const tsvm_method *method);
/* As in "forward(x: Tensor, scale: float = 2.) -> Tensor". */
TSVM_API const char *tsvm_method_signature(const tsvm_method *method);
TSVM_API const char *tsvm_method_result_type(const tsvm_method *method);
/* Parameters, without `self`. The name and the type are NULL past the end. */
TSVM_API size_t tsvm_method_parameter_count(const tsvm_method *method);
TSVM_API const char *tsvm_method_parameter_name(const tsvm_method *method, size_t index);
TSVM_API const char *tsvm_method_parameter_type(const tsvm_method *method, size_t index);
TSVM_API bool tsvm_method_parameter_has_default(const tsvm_method *method, size_t index);
/* Whether Python takes it by name alone. tsvm_call still takes it at its index. */
TSVM_API bool tsvm_method_parameter_is_keyword_only(const tsvm_method *method, size_t index);
/* The input's dtypes and sizes as a dict, or None where the archive does not know them.
 * docs/embedding.md lists the keys. */
TSVM_API tsvm_status *tsvm_method_parameter_spec(const tsvm_method *method, size_t index,
                                                 tsvm_value **out);
/* A copy of the default; TSVM_ERR_NOT_FOUND where there is none. */
TSVM_API tsvm_status *tsvm_method_parameter_default(const tsvm_method *method, size_t index,
                                                    tsvm_value **out);
/* The same types as handles. */
TSVM_API const tsvm_type *tsvm_method_type_of_parameter(const tsvm_method *method, size_t index);
TSVM_API const tsvm_type *tsvm_method_type_of_result(const tsvm_method *method);

/* The files that were saved with `_extra_files`. The bytes are followed by a zero byte. */
TSVM_API size_t tsvm_module_extra_file_count(const tsvm_module *module);
TSVM_API const char *tsvm_module_extra_file_name(const tsvm_module *module, size_t index);
TSVM_API tsvm_status *tsvm_module_extra_file(const tsvm_module *module, const char *name,
                                             const char **bytes, size_t *size);

/* A copy of an attribute as it was saved. `path` is dotted, as in "encoder.0.weight". */
TSVM_API tsvm_status *tsvm_module_attribute(const tsvm_module *module, const char *path,
                                            tsvm_value **out);

/* Describes the module as a list of dicts. docs/embedding.md lists the topics and their keys. */
TSVM_API tsvm_status *tsvm_module_inspect(const tsvm_module *module, const char *topic,
                                          tsvm_value **out);

/* ---- Instances ----------------------------------------------------------------------------- */

/* A private copy of the attributes that a model can change; weights stay shared. Make one for
 * each logical stream. Any use while a call is running on it gives TSVM_ERR_BUSY. */
typedef struct tsvm_instance tsvm_instance;

TSVM_API tsvm_status *tsvm_instance_new(tsvm_module *module, tsvm_instance **out);
/* A new instance in the state that `instance` has now. */
TSVM_API tsvm_status *tsvm_instance_clone(tsvm_instance *instance, tsvm_instance **out);
/* Returns to the state that was saved in the file. On failure the state is unchanged. */
TSVM_API tsvm_status *tsvm_instance_reset(tsvm_instance *instance);
TSVM_API void tsvm_instance_free(tsvm_instance *instance);

/* A copy of an attribute as it is now, or with a NULL `path` a dict of all that can change. */
TSVM_API tsvm_status *tsvm_instance_get(tsvm_instance *instance, const char *path,
                                        tsvm_value **out);
/* Sets an attribute to a copy of `value`. The module must have been opened with "settable=PATH",
 * because other attributes may have been folded into its code. A NULL `path` takes a dict. */
TSVM_API tsvm_status *tsvm_instance_set(tsvm_instance *instance, const char *path,
                                        const tsvm_value *value);

/* ---- Contexts ------------------------------------------------------------------------------ */

/* What one thread needs to run a module: stack, buffers, workers, random numbers, CUDA stream. */
typedef struct tsvm_context tsvm_context;

TSVM_API tsvm_status *tsvm_context_new(tsvm_module *module, const char *const *options,
                                       tsvm_context **out);
TSVM_API void tsvm_context_free(tsvm_context *context);

/* Calls a method. A NULL `instance` is the context's own. An argument that is NULL, or beyond
 * `count`, takes its default. As in Python, lists and dicts are copied on the way in and out
 * but tensors are not: the model may write to them, and a result may alias an argument. Once the
 * call has returned, the instance's state shares no memory with any argument or result. The context
 * stays usable after an error. */
TSVM_API tsvm_status *tsvm_call(tsvm_context *context, tsvm_instance *instance,
                                const tsvm_method *method, tsvm_value *const *args, size_t count,
                                tsvm_value **out);
/* The same with arguments by name, as in Python: `names` has the parameter's name for each
 * argument, or NULL for one that goes by position. Those come first. */
TSVM_API tsvm_status *tsvm_call_with_keywords(tsvm_context *context, tsvm_instance *instance,
                                              const tsvm_method *method, tsvm_value *const *args,
                                              const char *const *names, size_t count,
                                              tsvm_value **out);

/* Marks a float32 or float64 tensor as one whose gradient is wanted, by tsvm_call_with_gradients or
 * by the model itself. Every handle to the tensor sees the mark, so no call may be using it. */
TSVM_API tsvm_status *tsvm_value_set_requires_grad(const tsvm_value *value, bool requires_grad);
/* tsvm_call, for a module that was opened with "gradients=true". `of` is the dotted path of a
 * tensor in the result, such as "energy" or "0", or NULL where there is one floating tensor. What
 * is differentiated is its sum, after a product with `weights` of the same sizes unless that is
 * NULL. `gradients` is a dict from the path of each marked argument, such as "positions" or
 * "data.cell", to its gradient, or to None where the result does not depend on it. */
TSVM_API tsvm_status *tsvm_call_with_gradients(tsvm_context *context, tsvm_instance *instance,
                                               const tsvm_method *method, tsvm_value *const *args,
                                               size_t count, const char *of,
                                               const tsvm_value *weights, tsvm_value **out,
                                               tsvm_value **gradients);
/* Ends the running call with TSVM_ERR_INTERRUPTED; has no effect between calls. Safe from any
 * thread, and from a signal handler. */
TSVM_API void tsvm_context_interrupt(tsvm_context *context);

/* A running figure by name, such as "bytes_in_use"; docs/embedding.md lists them. Any thread may
 * ask, during a call too. */
TSVM_API tsvm_status *tsvm_context_statistic(const tsvm_context *context, const char *name,
                                             int64_t *out);
/* Gives the buffers that the context keeps for reuse back to the system. */
TSVM_API tsvm_status *tsvm_context_trim(tsvm_context *context);

/* Told of each operator that a context has run. `file` is NULL and `line` 0 where the archive has
 * no source positions; `flops` is 0 where it isn't counted. The texts last for the callback. */
typedef void tsvm_trace_fn(void *user, const char *name, const char *file, int64_t line,
                           int64_t start_ns, int64_t duration_ns, int64_t flops);
/* A NULL `trace` ends tracing. */
TSVM_API tsvm_status *tsvm_context_set_trace(tsvm_context *context, tsvm_trace_fn *trace,
                                             void *user);

/* ---- Loaders ------------------------------------------------------------------------------- */

/* Opens modules with the host's own operators and log. Set it up on one thread; after that any
 * number may open through it. Modules copy what they need, but `user` pointers must outlive them
 * and their contexts. */
typedef struct tsvm_loader tsvm_loader;

TSVM_API tsvm_status *tsvm_loader_new(tsvm_loader **out);
TSVM_API void tsvm_loader_free(tsvm_loader *loader);

typedef int32_t tsvm_log_kind;
enum {
    TSVM_LOG_PRINT = 0,   /* the model's print() */
    TSVM_LOG_WARNING = 1, /* the model's warnings.warn(), or a warning of tsvm's */
    TSVM_LOG_TRACE = 2,   /* a report that an option asked for */
};
/* Runs on the thread that makes the call. Without one, messages are dropped. */
typedef void tsvm_log_fn(void *user, tsvm_log_kind kind, const char *message);
TSVM_API void tsvm_loader_set_log(tsvm_loader *loader, tsvm_log_fn *log, void *user);

/* One use of a custom operator. */
typedef struct tsvm_custom_call tsvm_custom_call;
/* Gets the arguments that its schema lists, and hands over one new value: a tuple where the schema
 * has several results, and NULL where it has none. Contexts may run it at the same time. */
typedef tsvm_status *tsvm_operator_fn(void *user, tsvm_custom_call *call,
                                      const tsvm_value *const *args, size_t count,
                                      tsvm_value **out);
/* `schema` is in PyTorch's notation, as in "my::add_one(Tensor x) -> Tensor". It must mark each
 * argument that the function writes to, as in "Tensor(a!) x". */
TSVM_API tsvm_status *tsvm_loader_add_operator(tsvm_loader *loader, const char *schema,
                                               tsvm_operator_fn *function, void *user);
/* A contiguous tensor, not yet filled, from the context's pool on the arguments' device. */
TSVM_API tsvm_status *tsvm_custom_call_new_tensor(tsvm_custom_call *call, tsvm_dtype dtype,
                                                  const int64_t *sizes, size_t rank,
                                                  tsvm_value **out);

/* A tensor that the operator has made on the CPU, on the arguments' device. */
TSVM_API tsvm_status *tsvm_custom_call_move(tsvm_custom_call *call, const tsvm_value *tensor,
                                            tsvm_value **out);

/* As tsvm_module_open and tsvm_module_open_memory. */
TSVM_API tsvm_status *tsvm_loader_open(tsvm_loader *loader, const char *path,
                                       const char *const *options, tsvm_module **out);
TSVM_API tsvm_status *tsvm_loader_open_memory(tsvm_loader *loader, const void *bytes, size_t size,
                                              const char *const *options, tsvm_module **out);
/* Ends the loads now running with TSVM_ERR_INTERRUPTED. Safe from any thread, and from a signal
 * handler. */
TSVM_API void tsvm_loader_interrupt(tsvm_loader *loader);

/* ---- GPUs ---------------------------------------------------------------------------------- */

/* A module that is opened with "device=cuda:N" or "place.PATH=cuda:N" runs on GPUs. tsvm_call
 * copies CPU arguments to the module's device, and back if the model writes to them. Results stay
 * where they were made, and are complete when the call returns. No function leaves the thread with
 * another CUDA context than it had. A `stream` is a CUstream or a cudaStream_t.
 *
 * The host may use a tensor's memory from the default stream or from the context's, and a call
 * follows that work, even where the tensor has since been freed. Work on any other stream must have
 * finished before the tensor is passed or freed. */

/* The device of the attribute or submodule at a dotted path, or with NULL the module's own. The
 * text is static. */
TSVM_API tsvm_status *tsvm_module_device(const tsvm_module *module, const char *path,
                                         const char **out);

/* Stands for the non-blocking stream that a context starts with. */
#define TSVM_OWN_STREAM ((void *)-1)

/* Puts the context's work for `device` on the caller's stream, behind whatever is there. As in
 * CUDA, NULL is the default stream. The stream must last until it is replaced or the context is
 * freed. */
TSVM_API tsvm_status *tsvm_context_set_stream(tsvm_context *context, const char *device,
                                              void *stream);
/* The stream that the context's work for `device` goes on. The default one is CU_STREAM_LEGACY. */
TSVM_API tsvm_status *tsvm_context_stream(tsvm_context *context, const char *device, void **out);

/* As tsvm_call, but it returns once the work is queued, unless the model needs a number from the
 * GPU. The result is complete for later work on the context's stream, and for any function of
 * tsvm's. Until the work is done, nothing on another stream may write to an argument.
 *
 * `into`, unless NULL, mirrors the result. Each tensor in it gets the elements of the result's,
 * whose dtype and sizes it must have; None passes a part over. `out` may be NULL.
 *
 * An error that the GPU finds later is returned once: by tsvm_context_wait, or by the next call
 * that sees it, which is then not made. One that is left when the context is freed goes to the log.
 */
TSVM_API tsvm_status *tsvm_call_async(tsvm_context *context, tsvm_instance *instance,
                                      const tsvm_method *method, tsvm_value *const *args,
                                      size_t count, const tsvm_value *into, tsvm_value **out);
/* Waits for the context's asynchronous calls, and gives the first error that has not been returned.
 * Several that failed take as many waits. */
TSVM_API tsvm_status *tsvm_context_wait(tsvm_context *context);

/* `value` with all its tensors on `device`. Those that are there already are shared. */
TSVM_API tsvm_status *tsvm_context_move(tsvm_context *context, const tsvm_value *value,
                                        const char *device, tsvm_value **out);
/* As tsvm_value_wrap_tensor, for memory on a GPU. `release` runs with the device bound. */
TSVM_API tsvm_status *tsvm_context_wrap_tensor(tsvm_context *context, const char *device,
                                               tsvm_dtype dtype, const int64_t *sizes,
                                               const int64_t *strides, size_t rank, void *data,
                                               tsvm_release_fn *release, void *user,
                                               tsvm_value **out);

/* The stream that a custom operator must queue its work on. Its arguments' device is bound. */
TSVM_API tsvm_status *tsvm_custom_call_stream(tsvm_custom_call *call, void **out);

#ifdef __cplusplus
}
#endif

#endif
