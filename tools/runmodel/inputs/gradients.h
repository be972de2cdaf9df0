/* --grad: calls a method for the gradients of its result. */
#pragma once

#include "tools/runmodel/inputs/call.h"

/* Marks the inputs that --grad names, if it was given, and has the call take their gradients. */
tsvm_status *ask_for_gradients(const request *asked, call *prepared);

/* Gives {"result": what the method gave, "gradients": a dict by input}. */
tsvm_status *call_for_gradients(tsvm_context *context, const call *prepared, tsvm_value **out);
