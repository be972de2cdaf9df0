/* Telling that the process is a forked child, which has its parent's memory but not its threads. */
#pragma once

/* Differs in a child from what it was in each of its ancestors, if they asked. It is quick. */
unsigned tsvm_fork_generation(void);
