/* Turns an operand of the command line into a value. */
#pragma once

#include "tools/runmodel/formats/formats.h"

/* `text` names a file, or FILE:KEY for an item of one; describes a tensor, as random:1x3 does; or
 * is a literal: None, a bool, a number, quoted text, a JSON object, or a list or tuple of any of
 * these. Text for a str needs no quotes. */
tsvm_status *read_input(const char *text, const reading *how, tsvm_value **out);

typedef tsvm_status *path_visitor(void *user, const char *path);
/* Visits every part of `text` that read_input could take for a path, with or without a NAME= in
 * front. Reads no file. */
tsvm_status *visit_paths(const char *text, path_visitor *visit, void *user);
