/* Stockham's FFT, which needs no reordering, on a block of interleaved rows.
 *
 * Real and imaginary parts lie in two planes. Before each pass, a plane holds `run` transforms
 * that are still to do, with their elements interleaved. The pass splits each into `radix` shorter
 * ones. The rows of the block are the first such transforms, so even the first pass has whole
 * vectors to work on. */

typedef real REAL(lanes) __attribute__((vector_size(sizeof(vec))));
enum { REAL(floats_wide) = sizeof(real) / 4 };

typedef struct {
    const real *from;
    real *to;
    tsvm_fft_roots roots;
    int64_t plane, length;
    int64_t run, rest; /* the transforms, and how long each is after this pass */
} REAL(pass);

VEC_INLINE REAL(lanes) REAL(load)(const real *from, int64_t left) {
    return (REAL(lanes))vec_load_up_to((const float *)from, left * REAL(floats_wide));
}

VEC_INLINE void REAL(store)(real *to, REAL(lanes) v, int64_t left) {
    vec_store_up_to((float *)to, (vec)v, left * REAL(floats_wide));
}

/* A transform of `radix` points in place: 2, 4 or an odd number. `roots` are those of `radix`. */
VEC_INLINE void REAL(butterfly)(int radix, REAL(lanes) * re, REAL(lanes) * im,
                                const real (*roots)[2]) {
    enum { HALF = TSVM_FFT_LARGEST_FACTOR / 2 + 1 };
    REAL(lanes) sum_re[HALF], sum_im[HALF], gap_re[HALF], gap_im[HALF];
    if (radix % 2 == 0) {
        for (int k = 0; k < radix / 2; k++) {
            sum_re[k] = re[k] + re[k + radix / 2], sum_im[k] = im[k] + im[k + radix / 2];
            gap_re[k] = re[k] - re[k + radix / 2], gap_im[k] = im[k] - im[k + radix / 2];
        }
        if (radix == 2) {
            re[0] = sum_re[0], im[0] = sum_im[0];
            re[1] = gap_re[0], im[1] = gap_im[0];
            return;
        }
        re[0] = sum_re[0] + sum_re[1], im[0] = sum_im[0] + sum_im[1];
        re[2] = sum_re[0] - sum_re[1], im[2] = sum_im[0] - sum_im[1];
        re[1] = gap_re[0] - roots[1][1] * gap_im[1], im[1] = gap_im[0] + roots[1][1] * gap_re[1];
        re[3] = gap_re[0] + roots[1][1] * gap_im[1], im[3] = gap_im[0] - roots[1][1] * gap_re[1];
        return;
    }
    REAL(lanes) first_re = re[0], first_im = im[0];
    for (int k = 1; k <= radix / 2; k++) {
        sum_re[k] = re[k] + re[radix - k], sum_im[k] = im[k] + im[radix - k];
        gap_re[k] = re[k] - re[radix - k], gap_im[k] = im[k] - im[radix - k];
        re[0] += sum_re[k], im[0] += sum_im[k];
    }
    for (int j = 1; j <= radix / 2; j++) {
        REAL(lanes) even_re = first_re, even_im = first_im, odd_re = {0}, odd_im = {0};
        for (int k = 1, power = j; k <= radix / 2; k++) {
            even_re += roots[power][0] * sum_re[k], even_im += roots[power][0] * sum_im[k];
            odd_re += roots[power][1] * gap_im[k], odd_im += roots[power][1] * gap_re[k];
            power += power + j < radix ? j : j - radix;
        }
        re[j] = even_re - odd_re, im[j] = even_im + odd_im;
        re[radix - j] = even_re + odd_re, im[radix - j] = even_im - odd_im;
    }
}

VEC_INLINE void REAL(powers)(tsvm_fft_roots roots, int64_t step, int count, real (*out)[2]) {
    for (int j = 0; j < count; j++) {
        double product[2];
        if (roots.high)
            tsvm_fft_root(&roots, j * step, product);
        out[j][0] = (real)(roots.high ? product[0] : roots.low[2 * j * step]);
        out[j][1] = (real)(roots.high ? product[1] : roots.low[2 * j * step + 1]);
    }
}

VEC_INLINE void REAL(run_pass)(REAL(pass) pass, int radix) {
    enum { MOST = TSVM_FFT_LARGEST_FACTOR, LANES = sizeof(vec) / sizeof(real) };
    real roots[MOST][2], turns[MOST][2];
    REAL(powers)(pass.roots, pass.length / radix, radix, roots);
    int64_t root_step = pass.length / (pass.rest * radix);
    for (int64_t p = 0; p < pass.rest; p++) {
        REAL(powers)(pass.roots, p * root_step, radix, turns);
        for (int64_t q = 0; q < pass.run; q += LANES) {
            REAL(lanes) re[MOST], im[MOST];
            int64_t left = pass.run - q;
            for (int k = 0; k < radix; k++) {
                const real *from = pass.from + (p + k * pass.rest) * pass.run + q;
                re[k] = REAL(load)(from, left);
                im[k] = REAL(load)(from + pass.plane, left);
            }
            REAL(butterfly)(radix, re, im, roots);
            for (int j = 0; j < radix; j++) {
                real *to = pass.to + (p * radix + j) * pass.run + q;
                REAL(store)(to, j ? re[j] * turns[j][0] - im[j] * turns[j][1] : re[0], left);
                to += pass.plane;
                REAL(store)(to, j ? re[j] * turns[j][1] + im[j] * turns[j][0] : im[0], left);
            }
        }
    }
}

/* Returns whichever of the two pairs of planes has the result. */
static real *REAL(run_passes)(const tsvm_fft_plan *plan, int64_t rows, real *data, real *spare) {
    int64_t length = plan->job->length;
    REAL(pass) pass = {.roots = plan->roots, .plane = plan->plane, .length = length};
    tsvm_pace pace = {plan->exec};
    for (pass.run = rows, pass.rest = length;
         pass.rest > 1 && !tsvm_pace_stops(&pace, rows * length);) {
        int radix = pass.rest % 4 == 0 ? 4 : 2;
        while (pass.rest % radix != 0)
            radix++;
        pass.from = data;
        pass.to = spare;
        pass.rest /= radix;
        /* The common radices get code of their own, for float above all. */
        if (radix == 4)
            REAL(run_pass)(pass, 4);
        else if (radix == 5 && REAL(floats_wide) == 1)
            REAL(run_pass)(pass, 5);
        else if (radix == 2 && REAL(floats_wide) == 1)
            REAL(run_pass)(pass, 2);
        else
            REAL(run_pass)(pass, radix);
        pass.run *= radix;
        spare = data;
        data = pass.to;
    }
    return data;
}

/* Between some rows of the job and the planes, in tiles that stay in the cache. The kind is a
 * constant, so that no element tests it. */
VEC_INLINE void REAL(move_rows)(tsvm_fft job, tsvm_fft_kind kind, bool loads, int64_t first,
                                int64_t rows, real *re, real *im) {
    enum { TILE = 32 };
    job.kind = kind;
    int64_t count = kind == TSVM_FFT_FROM_REAL && !loads ? job.length / 2 + 1 : job.length;
    for (int64_t start = 0; start < count; start += TILE) {
        for (int64_t row = 0, end = tsvm_min(start + TILE, count); row < rows; row++) {
            for (int64_t at = start, i = start * rows + row; at < end; at++, i += rows) {
                if (loads)
                    REAL(tsvm_fft_load)(&job, first + row, at, &re[i], &im[i]);
                else
                    REAL(tsvm_fft_store)(&job, first + row, at, re[i], im[i]);
            }
        }
    }
}

VEC_INLINE void REAL(move_block)(const tsvm_fft_plan *plan, bool loads, int64_t first, int64_t rows,
                                 real *planes) {
    real *im = planes + plan->plane;
    if (plan->job->kind == TSVM_FFT_FROM_REAL)
        REAL(move_rows)(*plan->job, TSVM_FFT_FROM_REAL, loads, first, rows, planes, im);
    else if (plan->job->kind == TSVM_FFT_TO_REAL)
        REAL(move_rows)(*plan->job, TSVM_FFT_TO_REAL, loads, first, rows, planes, im);
    else
        REAL(move_rows)(*plan->job, TSVM_FFT_COMPLEX, loads, first, rows, planes, im);
}

static void REAL(transform)(const void *data, int64_t begin, int64_t end, int worker) {
    const tsvm_fft_plan *plan = data;
    real *planes = (real *)plan->scratch + 4 * plan->plane * worker;
    for (int64_t block = begin; block < end; block++) {
        int64_t first = block * plan->block, rows = tsvm_min(plan->block, plan->job->rows - first);
        REAL(move_block)(plan, true, first, rows, planes);
        real *done = REAL(run_passes)(plan, rows, planes, planes + 2 * plan->plane);
        REAL(move_block)(plan, false, first, rows, done);
    }
}
