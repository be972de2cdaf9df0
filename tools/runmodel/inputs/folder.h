/* The files in a folder. */
#pragma once

#include "tools/runmodel/inputs/input.h"

/* Visits the files in the folder and below it, by name, through links. Leaves out hidden ones, and
 * those that a file manager drops. An empty folder is an error. */
tsvm_status *visit_folder(const char *folder, path_visitor *visit, void *user);
