/* Shows values and reports to a program, as JSON, through json-c. */
#pragma once

#include <json-c/json_object.h>
#include <stdio.h>

#include "tools/runmodel/errors.h"

/* A JSON object in the making. The first failure is kept, and nothing is added after it. */
typedef struct {
    json_object *root;
    tsvm_status *status;
    size_t text_size; /* of its tensors; json-c counts in ints */
} document;

document document_new(void);
/* On one line, with its newline. Frees the document, and returns its failure if it had one. */
tsvm_status *document_print(document *d, FILE *stream);

/* Each adds a member to an object, or with a NULL `key` an item to an array. */
json_object *add_object(document *d, json_object *parent, const char *key);
json_object *add_array(document *d, json_object *parent, const char *key);
void add_text(document *d, json_object *parent, const char *key, const char *text);
void add_int(document *d, json_object *parent, const char *key, int64_t number);
void add_bool(document *d, json_object *parent, const char *key, bool flag);
/* The numbers that JSON lacks are the strings "NaN", "Infinity" and "-Infinity". */
void add_double(document *d, json_object *parent, const char *key, double number);
void add_float(document *d, json_object *parent, const char *key, double number);
/* A tensor is {"dtype", "shape", "data"}, and a complex number is a pair. */
void add_value(document *d, json_object *parent, const char *key, const tsvm_value *value);
