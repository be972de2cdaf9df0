/* The commands. main.c has checked their flags and counted their operands. */
#pragma once

#include "tools/runmodel/request.h"

#define COMMAND(name, ...) tsvm_status *command_##name(const request *asked);
#include "tools/runmodel/commands/commands.def"
#undef COMMAND
