/* Writes values as torch.save does, for torch.load(weights_only=True) to read. */
#pragma once

#include "serialize/zip_writer.h"
#include "vm/value/value.h"

/* Adds every record of the file. An object is written as a dict of its attributes, and a string
 * that is not UTF-8 as bytes. */
tsvm_status *tsvm_pickle_records(tsvm_zip_writer *zip, tsvm_value value);
