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

/* Where the points of one vector of butterflies come from and go to. Points are read and written
 * one at a time, since arrays of them for the largest radix would not fit the stack. */
typedef struct {
    const real *from;
    real *to;
    int64_t from_stride, to_stride, plane, left;
    const real (*turns)[2];
} REAL(wires);

typedef struct {
    REAL(lanes) re, im;
} REAL(point);

VEC_INLINE REAL(point) REAL(take)(REAL(wires) w, int k) {
    const real *from = w.from + k * w.from_stride;
    return (REAL(point)){REAL(load)(from, w.left), REAL(load)(from + w.plane, w.left)};
}

VEC_INLINE void REAL(give)(REAL(wires) w, int j, REAL(lanes) re, REAL(lanes) im) {
    real *to = w.to + j * w.to_stride, cosine = w.turns[j][0], sine = w.turns[j][1];
    REAL(store)(to, j ? re * cosine - im * sine : re, w.left);
    REAL(store)(to + w.plane, j ? re * sine + im * cosine : im, w.left);
}

VEC_INLINE void REAL(pair)(REAL(wires) w, int k, int other, REAL(point) * sum, REAL(point) * gap) {
    REAL(point) a = REAL(take)(w, k), b = REAL(take)(w, other);
    *sum = (REAL(point)){a.re + b.re, a.im + b.im};
    *gap = (REAL(point)){a.re - b.re, a.im - b.im};
}

/* A transform of 2 or 4 points. `roots` are those of `radix`. */
VEC_INLINE void REAL(even_butterfly)(int radix, REAL(wires) w, const real (*roots)[2]) {
    REAL(point) sum[2], gap[2];
    REAL(pair)(w, 0, radix / 2, &sum[0], &gap[0]);
    if (radix == 2) {
        REAL(give)(w, 0, sum[0].re, sum[0].im);
        REAL(give)(w, 1, gap[0].re, gap[0].im);
        return;
    }
    REAL(pair)(w, 1, 3, &sum[1], &gap[1]);
    real sign = roots[1][1];
    REAL(give)(w, 0, sum[0].re + sum[1].re, sum[0].im + sum[1].im);
    REAL(give)(w, 1, gap[0].re - sign * gap[1].im, gap[0].im + sign * gap[1].re);
    REAL(give)(w, 2, sum[0].re - sum[1].re, sum[0].im - sum[1].im);
    REAL(give)(w, 3, gap[0].re + sign * gap[1].im, gap[0].im - sign * gap[1].re);
}

VEC_INLINE void REAL(odd_butterfly)(int radix, REAL(wires) w, const real (*roots)[2]) {
    enum { HALF = TSVM_FFT_LARGEST_FACTOR / 2 + 1 };
    REAL(point) sum[HALF], gap[HALF], first = REAL(take)(w, 0), total = first;
    for (int k = 1; k <= radix / 2; k++) {
        REAL(pair)(w, k, radix - k, &sum[k], &gap[k]);
        total.re += sum[k].re, total.im += sum[k].im;
    }
    REAL(give)(w, 0, total.re, total.im);
    for (int j = 1; j <= radix / 2; j++) {
        REAL(point) even = first, odd = {0};
        for (int k = 1, power = j; k <= radix / 2; k++) {
            even.re += roots[power][0] * sum[k].re, even.im += roots[power][0] * sum[k].im;
            odd.re += roots[power][1] * gap[k].im, odd.im += roots[power][1] * gap[k].re;
            power += power + j < radix ? j : j - radix;
        }
        REAL(give)(w, j, even.re - odd.re, even.im + odd.im);
        REAL(give)(w, radix - j, even.re + odd.re, even.im - odd.im);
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
            REAL(wires)
            w = {.from = pass.from + p * pass.run + q,
                 .to = pass.to + p * radix * pass.run + q,
                 .from_stride = pass.rest * pass.run,
                 .to_stride = pass.run,
                 .plane = pass.plane,
                 .left = pass.run - q,
                 .turns = turns};
            if (radix % 2 == 0)
                REAL(even_butterfly)(radix, w, roots);
            else
                REAL(odd_butterfly)(radix, w, roots);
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
