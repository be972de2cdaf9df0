/* Finds the author's own Python lines in an archive's debug records. */
#pragma once

#include "serialize/zip.h"
#include "vm/ir/program.h"

/* A site's file is the position of its printed source in `zip`, which the map retains. Nothing is
 * read until a site is asked for, and a damaged record only makes its sites unknown. */
tsvm_status *tsvm_debug_map_new(tsvm_zip *zip, tsvm_source_map **out);
