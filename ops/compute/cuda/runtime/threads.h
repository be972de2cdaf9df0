/* How threads are grouped, for kernels and launchers alike. */
#pragma once

enum { TSVM_WARP_THREADS = 32, TSVM_BLOCK_THREADS = 256 };
