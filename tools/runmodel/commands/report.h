/* What the commands that describe a model share. */
#pragma once

#include "tools/runmodel/outputs/json_output.h"
#include "tools/runmodel/session.h"
#include "tools/runmodel/values.h"

/* `rows` holds what tsvm_module_inspect gave for each topic. */
typedef tsvm_status *reporter(const session *opened, tsvm_value *const *rows);

/* `topics` ends with NULL. */
tsvm_status *with_topics(const session *opened, const char *const *topics, reporter *report);
void add_topics(document *d, const char *const *topics, tsvm_value *const *rows);

bool same_line(const tsvm_value *row, const tsvm_value *other);
/* "FILE:LINE  SOURCE" and a newline, or nothing where the row has no line. */
void print_position(const tsvm_value *row, int indent);
