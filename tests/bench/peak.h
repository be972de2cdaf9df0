/* The most that one core can multiply and add. */
#pragma once

/* Runs for some 20 microseconds. */
double measure_peak_gflops(void);
