/* The commands, each in a file of its name. main.c has checked their flags and counted operands. */
#pragma once

#include "tools/runmodel/request.h"

tsvm_status *command_run(const request *asked);
tsvm_status *command_replay(const request *asked);
tsvm_status *command_bench(const request *asked);
tsvm_status *command_profile(const request *asked);
tsvm_status *command_info(const request *asked);
tsvm_status *command_check(const request *asked);
tsvm_status *command_dis(const request *asked);
tsvm_status *command_convert(const request *asked);
