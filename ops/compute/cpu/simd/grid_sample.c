/* Float32 grid sampling, with a point in each lane. */
#include "ops/compute/cpu/nn/grid_sample.h"

#include "ops/compute/cpu/simd/vector_bytes.h"

/* A pixel for each point. One that is outside is masked, and has an offset that is safe to read. */
typedef struct {
    ivec offsets, inside;
    vec weights;
} tap;
_Static_assert(sizeof(tap) == VEC_LANES * TSVM_GRID_TAP_BYTES, "the driver allocates by it");

/* Floats from 2^23 on are whole already. */
VEC_INLINE vec nearest_whole(vec x) {
    vec size = vec_abs(x);
    return vec_select(size < 0x1p23f, vec_copy_sign(size + 0x1p23f - 0x1p23f, x), x);
}
VEC_INLINE vec whole_below(vec x) {
    vec nearest = nearest_whole(x);
    return vec_select(nearest > x, nearest - 1, nearest);
}

/* As tsvm_grid_pad. */
VEC_INLINE vec padded(const tsvm_grid_sample *job, vec at, float size) {
    if (job->padding == TSVM_GRID_ZEROS)
        return at;
    float low = job->align_corners ? 0 : -0.5f, span = size - (float)job->align_corners;
    if (job->padding == TSVM_GRID_REFLECTION && span > 0) {
        vec turned = vec_abs(at - low);
        turned -= whole_below(turned / (2 * span)) * (2 * span);
        at = low + vec_min(2 * span - turned, turned);
    }
    return vec_min(vec_max(at, vec_zero()), vec_splat(size - 1));
}

/* As tsvm_cubic, with a slope of -0.75. */
VEC_INLINE vec cubic(vec distance) {
    vec near = (1.25f * distance - 2.25f) * distance * distance + 1;
    vec far = (((distance - 5) * distance + 8) * distance - 4) * -0.75f;
    return vec_select(distance <= 1, near, vec_select(distance < 2, far, vec_zero()));
}

VEC_INLINE tap tap_at(vec pixel, float size, int64_t stride, ivec counts, vec weights) {
    ivec inside = counts & (pixel >= 0) & (pixel < size);
    return (tap){vec_to_ints((vec)((ivec)pixel & inside)) * (int32_t)stride, inside,
                 (vec)((ivec)weights & inside)};
}

/* Gives their count. With `pairs`, the two of a linear filter are neighbours even at an edge. */
VEC_INLINE int taps_along(const tsvm_grid_sample *job, int dim, vec coordinate, bool pairs,
                          tap *out) {
    float size = (float)job->input.size[dim];
    int64_t stride = job->input.size[dim] > 1 ? job->input.stride[dim] : 0;
    const ivec all = ~(ivec){0};
    vec at = job->align_corners ? (coordinate + 1) * ((size - 1) / 2)
                                : (coordinate + 1) * (size / 2) - 0.5f;
    if (job->filter == TSVM_GRID_CUBIC) {
        vec base = whole_below(at);
        VEC_ROLLED_FOR (int i = 0; i < 4; i++)
            out[i] = tap_at(padded(job, base + (float)(i - 1), size), size, stride, all,
                            cubic(vec_abs((float)(i - 1) - (at - base))));
        return 4;
    }
    at = padded(job, at, size);
    if (job->filter == TSVM_GRID_NEAREST) {
        out[0] = tap_at(nearest_whole(at), size, stride, all, vec_splat(1));
        return 1;
    }
    vec base = whole_below(at), part = at - base;
    vec first = pairs ? vec_min(vec_max(base, vec_zero()), vec_splat(size - 2)) : base;
    VEC_FOR (int i = 0; i < 2; i++) {
        vec pixel = first + (float)i;
        out[i] = tap_at(pixel, size, stride, (pixel == base) | (pixel == base + 1),
                        vec_select(pixel == base, 1 - part, part));
    }
    if (pairs)
        out[0].offsets = vec_to_ints(first);
    return 2;
}

VEC_INLINE tap crossed(tap a, tap b) {
    return (tap){a.offsets + b.offsets, a.inside & b.inside, a.weights * b.weights};
}

/* The taps of a vector of points, with the width varying fastest. Gives their count. */
static int find_taps(const tsvm_grid_sample *job, int64_t point, int64_t left, bool pairs,
                     tap *out) {
    const float *grid = (const float *)job->grid + job->rank * point;
    vec coordinates[3] = {0};
    if (job->rank == 2 && left >= VEC_LANES) {
        coordinates[0] = vec_evens(vec_load(grid), vec_load(grid + VEC_LANES));
        coordinates[1] = vec_odds(vec_load(grid), vec_load(grid + VEC_LANES));
    } else {
        VEC_ROLLED_FOR (int64_t i = 0; i < tsvm_min(left, VEC_LANES) * job->rank; i++)
            coordinates[i % job->rank][i / job->rank] = grid[i];
    }
    if (job->rank == 2 && job->filter == TSVM_GRID_LINEAR) {
        tap columns[4], rows[4];
        taps_along(job, 4, coordinates[0], pairs, columns);
        taps_along(job, 3, coordinates[1], false, rows);
        VEC_FOR (int i = 0; i < 4; i++)
            out[i] = crossed(columns[i % 2], rows[i / 2]);
        return 4;
    }
    int count = 1;
    out[0] = (tap){{0}, ~(ivec){0}, vec_splat(1)};
    VEC_ROLLED_FOR (int axis = 0; axis < job->rank; axis++) {
        tap along[4];
        int more = taps_along(job, 4 - axis, coordinates[axis], pairs && axis == 0, along);
        VEC_ROLLED_FOR (int i = more - 1; i >= 0; i--) {
            VEC_ROLLED_FOR (int j = 0; j < count; j++)
                out[i * count + j] = crossed(out[j], along[i]);
        }
        count *= more;
    }
    return count;
}

VEC_INLINE vec weighted(const tap *t, vec pixels) {
    return (vec)((ivec)pixels & t->inside) * t->weights;
}

/* Reading an offset from memory costs less than taking it out of a vector. */
typedef const int32_t __attribute__((may_alias)) volatile offset_in_memory;

VEC_INLINE vec sample_singly(const float *plane, const tap *taps, int count) {
    vec sum = vec_zero();
    VEC_ROLLED_FOR (int i = 0; i < count; i++) {
#define PIXEL(offsets, lane) plane[((offset_in_memory *)&(offsets))[lane]]
        sum += weighted(&taps[i], (vec){VEC_EACH_LANE(PIXEL, taps[i].offsets)});
    }
    return sum;
}

/* One load serves a tap and the next. */
VEC_INLINE vec sample_in_pairs(const float *plane, const tap *taps, int count) {
    vec sum = vec_zero();
    VEC_ROLLED_FOR (int i = 0; i < count; i += 2) {
        typedef double pair __attribute__((aligned(4), may_alias));
        dvec halves[2];
        VEC_FOR (int half = 0; half < 2; half++) {
            offset_in_memory *offsets = (offset_in_memory *)&taps[i].offsets + half * DVEC_LANES;
#define PAIR(lane) *(const pair *)(plane + offsets[lane])
            halves[half] = (dvec) {
                PAIR(0), PAIR(1),
#if DVEC_LANES > 2
                    PAIR(2), PAIR(3),
#endif
#if DVEC_LANES > 4
                    PAIR(4), PAIR(5), PAIR(6), PAIR(7)
#endif
            };
        }
        sum += weighted(&taps[i], vec_evens((vec)halves[0], (vec)halves[1])) +
               weighted(&taps[i + 1], vec_odds((vec)halves[0], (vec)halves[1]));
    }
    return sum;
}

static void sample_points(const void *context, int64_t begin, int64_t end, int worker) {
    const tsvm_grid_plan *plan = context;
    const tsvm_grid_sample *job = plan->job;
    int64_t channels = job->input.size[1];
    bool pairs =
        job->filter == TSVM_GRID_LINEAR && job->input.stride[4] == 1 && job->input.size[4] > 1;
    int each = plan->taps;
    tap *taps = (tap *)plan->scratch + worker * (plan->run / VEC_LANES * each);
    for (int64_t count; begin < end; begin += count) {
        int64_t sample = begin / job->points, first = begin - sample * job->points;
        count = tsvm_min(plan->run, tsvm_min(end - begin, job->points - first));
        for (int64_t i = 0, at = 0; i < count; i += VEC_LANES)
            at += find_taps(job, begin + i, count - i, pairs, taps + at);
        for (int64_t channel = 0; channel < channels; channel++) {
            const float *plane = (const float *)job->input.data + sample * job->input.stride[0] +
                                 channel * job->input.stride[1];
            float *out = (float *)job->out + (sample * channels + channel) * job->points + first;
            for (int64_t i = 0, at = 0; i < count; i += VEC_LANES, at += each)
                vec_store_up_to(out + i,
                                pairs ? sample_in_pairs(plane, taps + at, each)
                                      : sample_singly(plane, taps + at, each),
                                count - i);
        }
    }
}

const tsvm_grid_sample_kernels TSVM_SIMD(tsvm_grid_sampling) = {sample_points};
