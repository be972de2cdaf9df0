/* Elimination, triangular systems and determinants, for batches of small matrices. */
#include "ops/compute/cuda/kernels/linalg.h"

#include "ops/compute/cuda/kernels/teams.cuh"

/* Every lane finds the pivot. Then they share the columns to swap, and the rows to update. */
KERNEL(lu, tsvm_lu_plan) {
    int rows = job.lu.rows, columns = job.lu.columns, steps = min(rows, columns), team = job.team;
    FOR_TEAMS(thread, job.lu.count, team) {
        team_member me(thread, job.lu.count, team);
        bool works = thread < job.lu.count * team;
        double *a = job.lu.matrices + me.task * rows * columns;
        int failure = 0;
        for (int k = 0; k < steps; k++) {
            const double *column = a + k * rows;
            int best = k;
            double pivot = works ? column[k] : 0;
            for (int i = k + 1; works && i < rows; i++)
                if (fabs(column[i]) > fabs(pivot))
                    best = i, pivot = column[i];
            failure = failure || pivot != 0 ? failure : k + 1;
            if (me.leads)
                job.lu.pivots[me.task * steps + k] = best + 1;
            __syncwarp();
            for (int j = me.rank; best != k && j < columns; j += team)
                tsvm_swap_elements(a + j * rows, k, best);
            __syncwarp();
            for (int i = k + 1 + me.rank; pivot != 0 && i < rows; i += team) {
                double factor = a[k * rows + i] /= pivot;
                for (int j = k + 1; j < columns; j++)
                    a[j * rows + i] -= a[j * rows + k] * factor;
            }
            __syncwarp();
        }
        if (me.leads)
            job.lu.failures[me.task] = failure;
    }
}

KERNEL(substitution, tsvm_substitution) {
    FOR_THREAD(side, job.count * job.columns)
        tsvm_substitute(&job, side / job.columns, side % job.columns);
}

KERNEL(determinant, tsvm_determinant) {
    int n = job.order;
    FOR_THREAD(at, job.count) {
        double product = 1, logarithm = 0;
#pragma unroll 1
        for (int k = 0; k < n; k++) {
            double pivot = ((const double *)job.factors)[(at * n + k) * n + k];
            if (job.form != TSVM_DETERMINANT) {
                logarithm += log(fabs(pivot));
                pivot /= pivot == 0 ? 1 : fabs(pivot);
            }
            product *= job.pivots[at * n + k] == k + 1 ? pivot : -pivot;
        }
        if (job.form == TSVM_SIGN_AND_LOGARITHM)
            job.logarithms[at] = logarithm;
        else if (job.form == TSVM_LOG_DETERMINANT)
            product = product < 0 ? NAN : logarithm;
        if (job.out_dtype == TSVM_FLOAT32)
            ((float *)job.out)[at] = (float)product;
        else
            ((double *)job.out)[at] = product;
    }
}
