/* The kernels of small_product.c for one `real`. */

#define lanes REAL(lanes)
#define FLOATS ((int)(sizeof(real) / sizeof(float))) /* that a real takes the space of */
#define LANES (VEC_LANES / FLOATS)
typedef VEC_OF(real) lanes;

/* Some rows and columns of each product in a batch. */
typedef struct {
    const tsvm_gemm *job;
    int64_t count, row, column, first, depth;
    bool adds; /* to what the output has */
} REAL(tile);

/* The last vector may be partial. The last row stands in for any that are missing. */
VEC_INLINE void REAL(run_tile)(const REAL(tile) * tile, int rows, int vectors) {
    const tsvm_gemm *job = tile->job;
    const tsvm_matrix a = job->a, b = job->b, out = job->out;
    int64_t last_row = tsvm_min(rows, job->m - tile->row) - 1, depth = tile->depth;
    int64_t left = tsvm_min(job->n - tile->column - (vectors - 1) * LANES, LANES) * FLOATS;
    int64_t offsets[TILE_ROWS];
    VEC_FOR (int r = 0; r < rows; r++)
        offsets[r] = tsvm_min(r, last_row) * a.row_stride;
    const real *x = (const real *)a.data + tile->row * a.row_stride + tile->first * a.column_stride;
    const real *y = (const real *)b.data + tile->first * b.row_stride + tile->column;
    real *z = (real *)out.data + tile->row * out.row_stride + tile->column;
    const real *bias = job->epilogue.bias ? (const real *)job->epilogue.bias + tile->column : NULL;
    bool adds = tile->adds;
#define LOAD(from, v)                                                                              \
    ((lanes)((v) == vectors - 1 ? vec_load_part((const float *)((from) + (v)*LANES), left)         \
                                : vec_load((const float *)((from) + (v)*LANES))))
    for (int64_t item = 0, count = tile->count; item < count; item++) {
        lanes sums[TILE_ROWS][TILE_VECTORS] = {0};
        const real *column_of_a = x + item * a.batch_stride[1];
        const real *row_of_b = y + item * b.batch_stride[1];
        for (int64_t k = 0; k < depth; k++) {
            VEC_FOR (int v = 0; v < vectors; v++) {
                lanes right = LOAD(row_of_b + k * b.row_stride, v);
                VEC_FOR (int r = 0; r < rows; r++)
                    sums[r][v] += column_of_a[k * a.column_stride + offsets[r]] * right;
            }
        }
        VEC_FOR (int r = 0; r < rows; r++) {
            if (r > last_row)
                break;
            real *to = z + item * out.batch_stride[1] + r * out.row_stride;
            VEC_FOR (int v = 0; v < vectors; v++) {
                if (adds || bias)
                    sums[r][v] += LOAD(adds ? to : bias, v);
                vec_store_up_to((float *)(to + v * LANES), (vec)sums[r][v],
                                v == vectors - 1 ? left : VEC_LANES);
            }
        }
    }
#undef LOAD
}

/* Each tile runs through as much of the batch as stays in the first-level cache, so that its
 * setting up is shared. */
static void REAL(multiply)(const tsvm_gemm *whole, int64_t count) {
    enum { CACHED_BYTES = 16384 };
    tsvm_gemm job = *whole;
    int64_t elements = (job.m + job.n) * job.k + job.m * job.n;
    int64_t most = count == 1 ? 1 : 1 + CACHED_BYTES / (int64_t)sizeof(real) / elements;
    int64_t depth = job.n * sizeof(real) > WIDE_ROW_BYTES ? WIDE_BLOCK_DEPTH : BLOCK_DEPTH;
    for (int64_t done = 0; done < count; done += most) {
        job.a.data = (real *)whole->a.data + done * job.a.batch_stride[1];
        job.b.data = (real *)whole->b.data + done * job.b.batch_stride[1];
        job.out.data = (real *)whole->out.data + done * job.out.batch_stride[1];
        REAL(tile) tile = {&job, tsvm_min(most, count - done)};
        for (; tile.first < job.k; tile.first += depth, tile.adds = true) {
            tile.depth = tsvm_min(depth, job.k - tile.first);
            for (tile.row = 0; tile.row < job.m; tile.row += TILE_ROWS) {
                bool is_lone = job.m - tile.row == 1 && !VEC_IS_FALLBACK;
                for (tile.column = 0; tile.column < job.n; tile.column += TILE_VECTORS * LANES) {
                    bool is_narrow = job.n - tile.column <= LANES;
                    if (is_lone && is_narrow)
                        REAL(run_tile)(&tile, 1, 1);
                    else if (is_lone)
                        REAL(run_tile)(&tile, 1, TILE_VECTORS);
                    else if (is_narrow)
                        REAL(run_tile)(&tile, TILE_ROWS, 1);
                    else
                        REAL(run_tile)(&tile, TILE_ROWS, TILE_VECTORS);
                }
            }
        }
    }
}

#undef lanes
#undef FLOATS
#undef LANES
