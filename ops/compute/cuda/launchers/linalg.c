/* Launches the linear algebra of small matrices. */
#include "ops/compute/cuda/kernels/linalg.h"

#include "ops/compute/cuda/launchers/teams.h"

tsvm_status *tsvm_cuda_lu(tsvm_queue *queue, const tsvm_lu *job) {
    tsvm_lu_plan plan = {*job, tsvm_team_of(job->rows - 1)};
    return tsvm_launch_lu(queue, tsvm_grid_of_threads(queue, job->count * plan.team), &plan);
}

tsvm_status *tsvm_cuda_substitution(tsvm_queue *queue, const tsvm_substitution *job) {
    return tsvm_launch_substitution(queue, tsvm_grid_of_threads(queue, job->count * job->columns),
                                    job);
}

tsvm_status *tsvm_cuda_determinant(tsvm_queue *queue, const tsvm_determinant *job) {
    return tsvm_launch_determinant(queue, tsvm_grid_of_threads(queue, job->count), job);
}
