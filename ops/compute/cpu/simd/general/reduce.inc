/* The kernels of reduce.c for one `number`. */

#define nvec NUMBER(vector)
typedef VEC_OF(number) nvec;
#define FLOATS ((int)(sizeof(number) / sizeof(float))) /* that a number takes the space of */
#define LANES (VEC_LANES / FLOATS)
#define BY_TYPE(name)                                                                              \
    _Generic((number)0, float : vec_##name, double : dvec_##name, int64_t : lvec_##name)
#define SPLAT(x) ((number)(x) - (nvec){0})
#define LOAD(from) ((nvec)vec_load((const float *)(from)))
#define LOAD_UP_TO(from, left) ((nvec)vec_load_up_to((const float *)(from), (left)*FLOATS))
#define PARTNERS(v, distance) ((nvec)VEC_SHUFFLE((vec)(v), (vec)(v), VEC_PICK_PARTNER, distance))
#define BLEND(a, b, distance) ((nvec)VEC_SHUFFLE((vec)(a), (vec)(b), PICK_BLEND, distance))

VEC_INLINE nvec NUMBER(nothing)(tsvm_reduction kind) {
#if NUMBER_IS_REAL
    const number least = -INFINITY, most = INFINITY;
#else
    const number least = INT64_MIN, most = INT64_MAX;
#endif
    return SPLAT(kind == TSVM_REDUCE_MAX   ? least
                 : kind == TSVM_REDUCE_MIN ? most
                                           : kind == TSVM_REDUCE_PRODUCT);
}

VEC_INLINE nvec NUMBER(merge)(tsvm_reduction kind, nvec a, nvec b) {
    if (kind == TSVM_REDUCE_MAX)
        return BY_TYPE(maximum)(a, b);
    if (kind == TSVM_REDUCE_MIN)
        return BY_TYPE(minimum)(a, b);
    return kind == TSVM_REDUCE_PRODUCT ? a * b : a + b;
}

VEC_INLINE nvec NUMBER(add)(tsvm_reduction kind, nvec total, nvec x, nvec centre) {
    return NUMBER(merge)(kind, kind == TSVM_REDUCE_SQUARES ? (x - centre) * (x - centre) : x,
                         total);
}

/* Of fewer than a vector's elements. */
VEC_INLINE nvec NUMBER(add_last)(tsvm_reduction kind, nvec total, const number *x, int64_t left,
                                 nvec centre) {
    vec last = vec_load_part((const float *)x, left * FLOATS);
    if (kind != TSVM_REDUCE_SUM)
        last = vec_select(vec_first_lanes(left * FLOATS), last,
                          (vec)(kind == TSVM_REDUCE_SQUARES ? centre : NUMBER(nothing)(kind)));
    return NUMBER(add)(kind, total, (nvec)last, centre);
}

VEC_INLINE number NUMBER(one_row)(tsvm_reduction kind, const number *x, int64_t length,
                                  nvec centre) {
    nvec total[WAYS];
    VEC_FOR (int w = 0; w < WAYS; w++)
        total[w] = NUMBER(nothing)(kind);
    int64_t i = 0;
    for (; i + WAYS * LANES <= length; i += WAYS * LANES) {
        VEC_FOR (int w = 0; w < WAYS; w++)
            total[w] = NUMBER(add)(kind, total[w], LOAD(x + i + w * LANES), centre);
    }
    nvec all = total[0];
    VEC_FOR (int w = 1; w < WAYS; w++)
        all = NUMBER(merge)(kind, all, total[w]);
    for (; i + LANES <= length; i += LANES)
        all = NUMBER(add)(kind, all, LOAD(x + i), centre);
    if (i < length)
        all = NUMBER(add_last)(kind, all, x + i, length - i, centre);
#define FOLD(distance)                                                                             \
    if ((distance) >= FLOATS && (distance) < VEC_LANES)                                            \
    all = NUMBER(merge)(kind, all, PARTNERS(all, (distance) % VEC_LANES))
    FOLD(8);
    FOLD(4);
    FOLD(2);
    FOLD(1);
#undef FOLD
    return all[0];
}

/* A vector's worth of rows, which are folded together: each step halves the vectors. */
VEC_INLINE nvec NUMBER(short_rows)(tsvm_reduction kind, const number *x, int64_t stride,
                                   int64_t length) {
    nvec total[LANES];
    int64_t whole = length - length % LANES;
    VEC_FOR (int r = 0; r < LANES; r++)
        total[r] = NUMBER(add_last)(kind, NUMBER(nothing)(kind), x + r * stride + whole,
                                    length - whole, (nvec){0});
    for (int64_t i = 0; i < whole; i += LANES) {
        VEC_FOR (int r = 0; r < LANES; r++)
            total[r] = NUMBER(add)(kind, total[r], LOAD(x + r * stride + i), (nvec){0});
    }
#define FOLD(distance)                                                                             \
    VEC_FOR (int r = 0; (distance) >= FLOATS && r < VEC_LANES / (distance) / 2; r++) {             \
        nvec a = total[2 * r], b = total[2 * r + 1];                                               \
        total[r] = NUMBER(merge)(kind, BLEND(a, b, distance),                                      \
                                 PARTNERS(BLEND(b, a, distance), (distance) % VEC_LANES));         \
    }
    FOLD(1)
    FOLD(2)
    FOLD(4)
    FOLD(8)
#undef FOLD
    return total[0];
}

VEC_INLINE void NUMBER(along_as)(tsvm_reduction kind, tsvm_reduce_runs runs) {
    const number *x = runs.x.data, *centres = runs.centres;
    number *results = runs.results;
    int64_t r = 0, stride = runs.x.row_stride;
    if (!VEC_IS_FALLBACK && runs.length <= SHORT_ROW * LANES && !centres)
        for (; r + LANES <= runs.count; r += LANES)
            vec_store((float *)(results + r),
                      (vec)NUMBER(short_rows)(kind, x + r * stride, stride, runs.length));
    for (; r < runs.count; r++)
        results[r] =
            NUMBER(one_row)(kind, x + r * stride, runs.length,
                            SPLAT(kind == TSVM_REDUCE_SQUARES && centres ? centres[r] : 0));
}

/* `ways` vectors of results from `first` on. With one way, the vector may be partial. */
VEC_INLINE void NUMBER(strip)(tsvm_reduction kind, int ways, tsvm_reduce_runs runs, int64_t first) {
    const number *x = (const number *)runs.x.data + first, *centres = runs.centres;
    int64_t left = ways == 1 ? tsvm_min(runs.count - first, LANES) : LANES;
    nvec total[WAYS], centre[WAYS] = {0};
    VEC_FOR (int w = 0; w < ways; w++) {
        total[w] = NUMBER(nothing)(kind);
        if (kind == TSVM_REDUCE_SQUARES && centres)
            centre[w] = LOAD_UP_TO(centres + first + w * LANES, left);
    }
    for (int64_t i = 0; i < runs.length; i++) {
        VEC_FOR (int w = 0; w < ways; w++) {
            const number *from = x + i * runs.x.column_stride + w * LANES;
            nvec next =
                ways == 1 ? (nvec)vec_load_part((const float *)from, left * FLOATS) : LOAD(from);
            total[w] = NUMBER(add)(kind, total[w], next, centre[w]);
        }
    }
    VEC_FOR (int w = 0; w < ways; w++)
        vec_store_up_to((float *)((number *)runs.results + first + w * LANES), (vec)total[w],
                        left * FLOATS);
}

VEC_INLINE void NUMBER(across_as)(tsvm_reduction kind, tsvm_reduce_runs runs) {
    int64_t r = 0;
    for (; !VEC_IS_FALLBACK && r + WAYS * LANES <= runs.count; r += WAYS * LANES)
        NUMBER(strip)(kind, WAYS, runs, r);
    for (; r < runs.count; r += LANES)
        NUMBER(strip)(kind, 1, runs, r);
}

#define DEFINE_FOR_EACH_KIND(name)                                                                 \
    static void NUMBER(name)(tsvm_reduction kind, const tsvm_reduce_runs *runs) {                  \
        if (kind == TSVM_REDUCE_SUM)                                                               \
            NUMBER(name##_as)(TSVM_REDUCE_SUM, *runs);                                             \
        else if (kind == TSVM_REDUCE_SQUARES && NUMBER_IS_REAL)                                    \
            NUMBER(name##_as)(TSVM_REDUCE_SQUARES, *runs);                                         \
        else if (kind == TSVM_REDUCE_PRODUCT && FLOATS > 1)                                        \
            NUMBER(name##_as)(TSVM_REDUCE_PRODUCT, *runs);                                         \
        else if (kind == TSVM_REDUCE_MAX)                                                          \
            NUMBER(name##_as)(TSVM_REDUCE_MAX, *runs);                                             \
        else                                                                                       \
            NUMBER(name##_as)(TSVM_REDUCE_MIN, *runs);                                             \
    }
DEFINE_FOR_EACH_KIND(along)
DEFINE_FOR_EACH_KIND(across)

/* NOLINTBEGIN(misc-redundant-expression): only a NaN differs from itself. */
#if NUMBER_IS_REAL
#define IS_FOUND(x, wanted) (((x) == (wanted)) | ((x) != (x)))
#else
#define IS_FOUND(x, wanted) ((x) == (wanted))
#endif

static int64_t NUMBER(find_along)(const tsvm_reduce_runs *runs, int64_t run) {
    const number *x = (const number *)runs->x.data + run * runs->x.row_stride;
    number wanted = ((const number *)runs->results)[run];
    int64_t i = 0;
    while (i + LANES < runs->length && !vec_any((ivec)IS_FOUND(LOAD(x + i), wanted)))
        i += LANES;
    int64_t first = tsvm_min(i + LANES, runs->length) - 1;
    for (int64_t at = first; at >= i; at--)
        first = IS_FOUND(x[at], wanted) ? at : first;
    return first;
}

static void NUMBER(find_across)(const tsvm_reduce_runs *runs, int32_t *indices) {
    for (int64_t r = 0; r < runs->count; r += LANES) {
        int64_t left = tsvm_min(runs->count - r, LANES);
        nvec wanted = LOAD_UP_TO((const number *)runs->results + r, left);
        ivec first = {0};
        for (int32_t i = (int32_t)runs->length - 1; i >= 0; i--) {
            nvec next =
                LOAD_UP_TO((const number *)runs->x.data + i * runs->x.column_stride + r, left);
            ivec found = (ivec)IS_FOUND(next, wanted);
            first = (found & i) | (~found & first);
        }
        vec_store_up_to((float *)(indices + r),
                        FLOATS == 1 ? (vec)first : vec_evens((vec)first, (vec)first), left);
    }
}
/* NOLINTEND(misc-redundant-expression) */

#undef nvec
#undef FLOATS
#undef LANES
#undef BY_TYPE
#undef SPLAT
#undef LOAD
#undef LOAD_UP_TO
#undef PARTNERS
#undef BLEND
#undef DEFINE_FOR_EACH_KIND
#undef IS_FOUND
