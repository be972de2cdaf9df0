/* Takes the place of this folder in a build without CUDA. */
#include "loader/passes/place/place.h"

tsvm_status *tsvm_mark_boundaries(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec) {
    (void)program, (void)registry, (void)exec;
    return NULL;
}

tsvm_status *tsvm_place_tensors(tsvm_program *program, tsvm_registry *registry, tsvm_exec *exec) {
    (void)program, (void)registry, (void)exec;
    return NULL;
}
