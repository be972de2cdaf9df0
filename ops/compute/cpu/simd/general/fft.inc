/* Stockham's FFT, which needs no reordering, on a block of interleaved rows.
 *
 * Real and imaginary parts lie in two planes. Before each pass, a plane holds `run` transforms
 * that are still to do, with their elements interleaved. The pass splits each into `radix` shorter
 * ones. The rows of the block are the first such transforms, so even the first pass has whole
 * vectors to work on. An inverse transform is a forward one with the planes exchanged. */

#define lanes REAL(lanes)
#define point REAL(point)
#define LANES ((int)(sizeof(vec) / sizeof(real)))

typedef VEC_OF(real) lanes;
typedef struct {
    lanes re, im;
} point;

/* `im` is the distance from a real part to its imaginary one. */
VEC_INLINE point REAL(load)(const real *from, int64_t im) {
    return (point){(lanes) * (const vec_anywhere *)from,
                   (lanes) * (const vec_anywhere *)(from + im)};
}
VEC_INLINE void REAL(store)(real *to, int64_t im, point z) {
    *(vec_anywhere *)to = (vec)z.re;
    *(vec_anywhere *)(to + im) = (vec)z.im;
}
VEC_INLINE point REAL(sum)(point a, point b) {
    return (point){a.re + b.re, a.im + b.im};
}
VEC_INLINE point REAL(gap)(point a, point b) {
    return (point){a.re - b.re, a.im - b.im};
}
/* Times -i. */
VEC_INLINE point REAL(clockwise)(point z) {
    return (point){z.im, -z.re};
}
VEC_INLINE point REAL(turned)(point z, const real *root) {
    return (point){z.re * root[0] - z.im * root[1], z.re * root[1] + z.im * root[0]};
}

/* The first `count` powers of one power of the root, for a transform with no table of them all. */
__attribute__((noinline)) static void REAL(find_powers)(const tsvm_fft_roots *roots, int64_t step,
                                                        int count, real *out) {
    for (int j = 0; j < count; j++) {
        double root[2];
        tsvm_fft_root(roots, j * step, root);
        out[2 * j] = (real)root[0];
        out[2 * j + 1] = (real)root[1];
    }
}

/* Where the points of one vector of butterflies come from and go to. Output j is turned by the
 * root at turns[j * turn_stride]. Where a run is shorter than a vector, each output spills over
 * later ones, so they are given in order. */
typedef struct {
    const real *from, *turns;
    real *to;
    int64_t from_stride, to_stride, turn_stride, im;
} REAL(wires);

VEC_INLINE point REAL(take)(REAL(wires) w, int k) {
    return REAL(load)(w.from + k * w.from_stride, w.im);
}
VEC_INLINE void REAL(give)(REAL(wires) w, int j, point z) {
    REAL(store)(w.to + j * w.to_stride, w.im, j ? REAL(turned)(z, w.turns + j * w.turn_stride) : z);
}

VEC_INLINE void REAL(four_points)(point *z) {
    point sums[] = {REAL(sum)(z[0], z[2]), REAL(sum)(z[1], z[3])};
    point gaps[] = {REAL(gap)(z[0], z[2]), REAL(clockwise)(REAL(gap)(z[1], z[3]))};
    z[0] = REAL(sum)(sums[0], sums[1]);
    z[1] = REAL(sum)(gaps[0], gaps[1]);
    z[2] = REAL(gap)(sums[0], sums[1]);
    z[3] = REAL(gap)(gaps[0], gaps[1]);
}

/* Of 2, 4 or 8 points. */
VEC_INLINE void REAL(even_butterfly)(int radix, REAL(wires) w) {
    point even[4], odd[4];
    if (radix == 4) {
        VEC_FOR (int k = 0; k < 4; k++)
            even[k] = REAL(take)(w, k);
        REAL(four_points)(even);
        VEC_FOR (int j = 0; j < 4; j++)
            REAL(give)(w, j, even[j]);
        return;
    }
    VEC_FOR (int k = 0; k < radix / 2; k++) {
        point a = REAL(take)(w, k), b = REAL(take)(w, k + radix / 2), gap = REAL(gap)(a, b);
        even[k] = REAL(sum)(a, b);
        if (k % 2)
            gap = (point){(gap.re + gap.im) * (real)M_SQRT1_2, (gap.im - gap.re) * (real)M_SQRT1_2};
        odd[k] = k >= 2 ? REAL(clockwise)(gap) : gap;
    }
    if (radix == 8) {
        REAL(four_points)(even);
        REAL(four_points)(odd);
    }
    VEC_FOR (int j = 0; j < radix; j++)
        REAL(give)(w, j, j % 2 ? odd[j / 2] : even[j / 2]);
}

/* `roots` are those of `radix`. */
VEC_INLINE void REAL(odd_butterfly)(int radix, REAL(wires) w, const real *roots) {
    enum { HALF = TSVM_FFT_LARGEST_FACTOR / 2 + 1 };
    point sums[HALF], gaps[HALF], later[HALF], first = REAL(take)(w, 0), total = first;
    for (int k = 1; k <= radix / 2; k++) {
        point a = REAL(take)(w, k), b = REAL(take)(w, radix - k);
        sums[k] = REAL(sum)(a, b);
        gaps[k] = REAL(gap)(a, b);
        total = REAL(sum)(total, sums[k]);
    }
    REAL(give)(w, 0, total);
    for (int j = 1; j <= radix / 2; j++) {
        point even = first, odd = {0};
        for (int k = 1, power = j; k <= radix / 2; k++) {
            real cosine = roots[2 * power], sine = roots[2 * power + 1];
            even = REAL(sum)(even, (point){cosine * sums[k].re, cosine * sums[k].im});
            odd = REAL(sum)(odd, (point){-sine * gaps[k].im, sine * gaps[k].re});
            power += power + j < radix ? j : j - radix;
        }
        REAL(give)(w, j, REAL(sum)(even, odd));
        later[j] = REAL(gap)(even, odd);
    }
    for (int j = radix / 2; j >= 1; j--)
        REAL(give)(w, radix - j, later[j]);
}

typedef struct {
    const tsvm_fft_plan *plan;
    const real *from;
    real *to;
    int64_t im;
    int64_t run, rest; /* the transforms, and how long each is after this pass */
} REAL(pass);

VEC_INLINE void REAL(run_pass)(REAL(pass) pass, int radix, bool is_even) {
    const tsvm_fft_roots *table = &pass.plan->roots;
    int64_t length = pass.plan->job->length, root_step = length / (pass.rest * radix);
    real roots[2 * TSVM_FFT_LARGEST_FACTOR], turns[2 * TSVM_FFT_LARGEST_FACTOR];
    if (!is_even)
        REAL(find_powers)(table, length / radix, radix, roots);
    REAL(wires) w = {.from_stride = pass.rest * pass.run, .to_stride = pass.run, .im = pass.im};
    for (int64_t p = 0; p < pass.rest; p++) {
        w.turns = table->all ? table->all : turns;
        w.turn_stride = table->all ? 2 * p * root_step : 2;
        if (!table->all)
            REAL(find_powers)(table, p * root_step, radix, turns);
        for (int64_t next = 0; next < pass.run; next += LANES) {
            int64_t q = tsvm_min(next, tsvm_max(pass.run - LANES, 0));
            w.from = pass.from + p * pass.run + q;
            w.to = pass.to + p * radix * pass.run + q;
            if (is_even)
                REAL(even_butterfly)(radix, w);
            else
                REAL(odd_butterfly)(radix, w, roots);
        }
    }
}

/* Apart, since its arrays are large. */
__attribute__((noinline)) static void REAL(run_odd_pass)(const REAL(pass) * pass, int radix) {
    /* The common radices get code of their own, for float above all. */
    if (radix == 3 && sizeof(real) == 4 && !VEC_IS_FALLBACK)
        REAL(run_pass)(*pass, 3, false);
    else if (radix == 5 && sizeof(real) == 4 && !VEC_IS_FALLBACK)
        REAL(run_pass)(*pass, 5, false);
    else
        REAL(run_pass)(*pass, radix, false);
}

/* Returns whichever of the two pairs of planes has the result. */
static real *REAL(run_passes)(const tsvm_fft_plan *plan, real *data, real *spare) {
    int64_t start = plan->job->inverse ? plan->plane : 0;
    REAL(pass)
    pass = {plan, .im = plan->plane - 2 * start, .run = plan->block, .rest = plan->length};
    tsvm_pace pace = {plan->exec};
    while (pass.rest > 1 && !tsvm_pace_stops(&pace, plan->block * plan->length)) {
        int twos = __builtin_ctzll(pass.rest), radix = twos == 4 ? 4 : 1 << tsvm_min(twos, 3);
        while (radix == 1 || pass.rest % radix != 0)
            radix += 2;
        pass.from = data + start;
        pass.to = spare + start;
        pass.rest /= radix;
        if (radix == 8)
            REAL(run_pass)(pass, 8, true);
        else if (radix == 4)
            REAL(run_pass)(pass, 4, true);
        else if (radix == 2)
            REAL(run_pass)(pass, 2, true);
        else
            REAL(run_odd_pass)(&pass, radix);
        pass.run *= radix;
        spare = data;
        data = pass.to - start;
    }
    return data;
}

/* Between the one-sided spectrum of some reals, and the transform of the complex numbers that their
 * pairs make. With S and D as the sum and the gap of element k and the conjugate of its mirror
 * image, the new element is S -+ i w^k D, and is left doubled on the way to the spectrum. */
static void REAL(untangle)(const tsvm_fft_plan *plan, real *data) {
    int64_t half = plan->length, im = plan->plane, rows = plan->block;
    bool to_real = plan->job->kind == TSVM_FFT_TO_REAL;
    for (int64_t row = 0; row < rows; row++) {
        real *first = data + row, *last = first + half * rows;
        if (to_real)
            first[im] = 0;
        *last = to_real ? *last : *first;
        last[im] = first[im];
    }
    for (int64_t k = 0; 2 * k <= half; k++) {
        double wide[2];
        tsvm_fft_root(&plan->roots, k, wide);
        real root[] = {(real)wide[0], (real)wide[1]}, sign = to_real ? -1 : 1;
        real turn[] = {plan->job->inverse ? -sign * root[1] : sign * root[1], -sign * root[0]};
        real *near = data + k * rows, *far = data + (half - k) * rows;
        point a = REAL(load)(near, im), b = REAL(load)(far, im);
        b.im = -b.im;
        point sum = REAL(sum)(a, b), cross = REAL(turned)(REAL(gap)(a, b), turn);
        a = REAL(sum)(sum, cross);
        b = (point){sum.re - cross.re, cross.im - sum.im};
        if (rows == LANES) {
            REAL(store)(far, im, b);
            REAL(store)(near, im, a);
        } else {
            *far = b.re[0], far[im] = b.im[0];
            *near = a.re[0], near[im] = a.im[0];
        }
    }
}

/* Between the planes and rows of `count` complex numbers, which are scaled on their way out. With a
 * row for each lane it transposes squares, and the last row stands in for any that are missing. */
VEC_INLINE void REAL(move_pairs)(const tsvm_fft_plan *plan, bool loads, real *array, int64_t first,
                                 int64_t count, real scale, real *planes) {
    int64_t rows = tsvm_min(plan->block, plan->job->rows - first), im = plan->plane, done = 0;
    real *row_of[LANES];
    for (int r = 0; r < LANES; r++)
        row_of[r] = array + (first + tsvm_min(r, rows - 1)) * 2 * count;
    for (; plan->block == LANES && done + LANES / 2 <= count; done += LANES / 2) {
        vec square[VEC_LANES];
        real *in_planes = planes + done * LANES;
        VEC_FOR (int i = 0; i < LANES; i++)
            square[i] = *(vec_anywhere *)(loads ? row_of[i] + 2 * done
                                                : in_planes + i / 2 * LANES + i % 2 * im);
        vec_transpose_elements(square, sizeof(real));
        VEC_FOR (int i = 0; i < LANES; i++) {
            if (loads)
                *(vec_anywhere *)(in_planes + i / 2 * LANES + i % 2 * im) = square[i];
            else
                *(vec_anywhere *)(row_of[i] + 2 * done) = (vec)((lanes)square[i] * scale);
        }
    }
    for (int64_t r = 0, block = plan->block; r < (loads ? block : rows); r++) {
        for (int64_t i = done; i < count; i++) {
            real *pair = row_of[r] + 2 * i, *in_planes = planes + i * block + r;
            if (loads)
                in_planes[0] = pair[0], in_planes[im] = pair[1];
            else
                pair[0] = in_planes[0] * scale, pair[1] = in_planes[im] * scale;
        }
    }
}

/* A real transform of an odd length is done as a whole complex one. */
static void REAL(transform_odd_reals)(const tsvm_fft_plan *plan, int64_t first, real *planes) {
    const tsvm_fft job = *plan->job;
    int64_t block = plan->block, rows = tsvm_min(block, job.rows - first), im = plan->plane;
    for (int64_t r = 0; r < block; r++)
        for (int64_t at = 0; at < job.length; at++)
            REAL(tsvm_fft_load)
    (&job, first + tsvm_min(r, rows - 1), at, &planes[at * block + r],
     &planes[at * block + r + im]);
    planes = REAL(run_passes)(plan, planes, planes + 2 * im);
    int64_t count = job.kind == TSVM_FFT_FROM_REAL ? job.length / 2 + 1 : job.length;
    for (int64_t r = 0; r < rows; r++)
        for (int64_t at = 0; at < count; at++)
            REAL(tsvm_fft_store)
    (&job, first + r, at, planes[at * block + r], planes[at * block + r + im]);
}

static void REAL(transform)(const void *data, int64_t begin, int64_t end, int worker) {
    const tsvm_fft_plan *plan = data;
    const tsvm_fft *job = plan->job;
    real *planes = (real *)plan->scratch + 4 * plan->plane * worker;
    bool to_real = job->kind == TSVM_FFT_TO_REAL, from_real = job->kind == TSVM_FFT_FROM_REAL;
    for (int64_t first = begin * plan->block; first < end * plan->block; first += plan->block) {
        if ((to_real || from_real) && job->length % 2) {
            REAL(transform_odd_reals)(plan, first, planes);
            continue;
        }
        REAL(move_pairs)(plan, true, (real *)job->input, first, plan->length + to_real, 1, planes);
        if (to_real)
            REAL(untangle)(plan, planes);
        real *done = REAL(run_passes)(plan, planes, planes + 2 * plan->plane);
        if (from_real)
            REAL(untangle)(plan, done);
        REAL(move_pairs)
        (plan, false, job->out, first, plan->length + from_real,
         (real)(from_real ? job->scale / 2 : job->scale), done);
    }
}

#undef lanes
#undef point
#undef LANES
