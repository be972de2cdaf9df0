/* The kernel of resample.c for one `real`. */

#define lanes REAL(lanes)
#define FLOATS ((int)(sizeof(real) / sizeof(float))) /* that a real takes the space of */
#define LANES (VEC_LANES / FLOATS)
#define LOAD(from, left) ((lanes)vec_load_up_to((const float *)(from), (left)*FLOATS))
#define STORE(to, v, left) vec_store_up_to((float *)(to), (vec)(v), (left)*FLOATS)
typedef VEC_OF(real) lanes;

/* out = a * a_weight + b * b_weight, where `out` may be `a`. */
VEC_INLINE void REAL(blend)(const real *a, real a_weight, const real *b, real b_weight,
                            int64_t count, real *out) {
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        STORE(out + i, LOAD(a + i, LANES) * a_weight + LOAD(b + i, LANES) * b_weight, LANES);
    if (i < count)
        STORE(out + i, LOAD(a + i, count - i) * a_weight + LOAD(b + i, count - i) * b_weight,
              count - i);
}

static void REAL(resize_pixels)(const tsvm_taps *taps, int64_t width, int64_t pixel,
                                const real *row, real *out) {
    const real *weights = taps->weights;
    for (int64_t x = 0; x < width; x++, weights += taps->most, out += pixel) {
        const real *first = row + taps->spans[x].first * pixel;
        int64_t count = taps->spans[x].count;
        if (count == 2) {
            REAL(blend)(first, weights[0], first + pixel, weights[1], pixel, out);
            continue;
        }
        for (int64_t c = 0; c < pixel; c += LANES) {
            lanes sum = LOAD(first + c, pixel - c) * weights[0];
            for (int64_t k = 1; k < count; k++)
                sum += LOAD(first + k * pixel + c, pixel - c) * weights[k];
            STORE(out + c, sum, pixel - c);
        }
    }
}

/* A vector of outputs that each have many taps. Their products are summed together. */
VEC_INLINE lanes REAL(sum_long_spans)(const tsvm_span *spans, const real *weights, int64_t most,
                                      const real *row) {
    vec sums[VEC_LANES];
    VEC_FOR (int i = 0; i < LANES; i++) {
        const real *first = row + spans[i].first;
        lanes sum = {0};
        for (int64_t k = 0; k < most; k += LANES) {
            int64_t left = tsvm_max(tsvm_min(spans[i].count - k, LANES), 0) * FLOATS;
            sum += (lanes)vec_load_part((const float *)(first + (left ? k : 0)), left) *
                   (lanes)vec_load_part((const float *)(weights + i * most + k), left);
        }
        sums[i] = (vec)sum;
    }
    vec_transpose_elements(sums, sizeof(real));
    lanes total = (lanes)sums[0];
    VEC_FOR (int i = 1; i < LANES; i++)
        total += (lanes)sums[i];
    return total;
}

static void REAL(resize_numbers)(const tsvm_taps *taps, int64_t width, const real *row, real *out) {
    const tsvm_span *spans = taps->spans;
    const real *weights = taps->weights;
    int64_t most = taps->most;
    int64_t x = 0;
    for (; most == 1 && x < width; x++)
        out[x] = row[spans[x].first];
    for (; most >= LONG_SPAN && !VEC_IS_FALLBACK && x + LANES <= width; x += LANES)
        STORE(out + x, REAL(sum_long_spans)(spans + x, weights + x * most, most, row), LANES);
    for (weights += x * most; x < width; x++, weights += most) {
        const real *first = row + spans[x].first;
        real sum = first[0] * weights[0];
        if (spans[x].count == 2)
            sum += first[1] * weights[1];
        else
            for (int64_t k = 1; k < spans[x].count; k++)
                sum += first[k] * weights[k];
        out[x] = sum;
    }
}

static void REAL(resize_row)(const tsvm_resample_plan *plan, const real *row, real *out) {
    const tsvm_resample *job = plan->job;
    if (plan->pixel > 1)
        REAL(resize_pixels)(&job->axes[2], job->out.size[4], plan->pixel, row, out);
    else
        REAL(resize_numbers)(&job->axes[2], job->out.size[4], row, out);
}

static const real *REAL(resized)(const tsvm_resample_plan *plan, int64_t slot, const real *row) {
    real *kept = (real *)plan->slots + slot * plan->job->out.size[4] * plan->pixel;
    if (plan->owners[slot] != row)
        REAL(resize_row)(plan, row, kept);
    plan->owners[slot] = row;
    return kept;
}

static void REAL(make_row)(const tsvm_resample_plan *plan, const real *image, int64_t z, int64_t y,
                           int64_t first_slot, real *out) {
    const tsvm_resample *job = plan->job;
    const tsvm_taps *depths = &job->axes[0], *heights = &job->axes[1];
    tsvm_span depth = depths->spans[z], height = heights->spans[y];
    const real *depth_weights = (const real *)depths->weights + z * depths->most;
    const real *height_weights = (const real *)heights->weights + y * heights->most;
    int64_t length = job->out.size[4] * plan->pixel, row_size = job->input.size[4] * plan->pixel;
    const real *sum = NULL;
    real sum_weight = 1;
    for (int64_t i = 0; i < depth.count; i++) {
        for (int64_t j = 0; j < height.count; j++) {
            int64_t source = height.first + j;
            const real *row =
                REAL(resized)(plan, first_slot + i * heights->most + source % heights->most,
                              image + ((depth.first + i) * job->input.size[3] + source) * row_size);
            real weight = depth_weights[i] * height_weights[j];
            if (sum)
                REAL(blend)(sum, sum_weight, row, weight, length, out);
            sum_weight = sum ? 1 : weight;
            sum = sum ? out : row;
        }
    }
    for (int64_t i = 0; sum && sum != out && i < length; i += LANES)
        STORE(out + i, LOAD(sum + i, length - i) * sum_weight, length - i);
}

static void REAL(resample_rows)(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_resample_plan *plan = context;
    const int64_t *from = plan->job->input.size, *to = plan->job->out.size;
    int64_t first_slot = worker * plan->slot_count;
    for (int64_t slot = 0; slot < plan->slot_count; slot++)
        plan->owners[first_slot + slot] = NULL;
    for (int64_t row = begin; row < end;) {
        int64_t layer = row / to[3];
        const real *image = (const real *)plan->job->input.data +
                            layer / to[2] * from[2] * from[3] * from[4] * plan->pixel;
        for (int64_t y = row % to[3], z = layer % to[2]; y < to[3] && row < end; y++, row++)
            REAL(make_row)
        (plan, image, z, y, first_slot, (real *)plan->job->out.data + row * to[4] * plan->pixel);
    }
}

#undef lanes
#undef FLOATS
#undef LANES
#undef LOAD
#undef STORE
