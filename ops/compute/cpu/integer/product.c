/* The blocked integer product. A block of rows is gathered once and meets every panel; its sums
 * pass through the L1 cache, a few panels at a time, on their way to the epilogue.
 *
 * With K terms, sum (x - zx)(w - zw) = sum x w - zx sum w - zw (sum x - K zx). The kernels start
 * from the second term, and the third is needed only where a weight's zero point is not 0. */
#include "ops/compute/cpu/integer/conv.h"

/* Tuned with ResNet-50 and MobileNetV2 on Zen 3. Each tile's height divides ROW_UNIT. */
enum { ROW_UNIT = 24, MOST_ROWS = 72, MOST_BLOCK_BYTES = 256 << 10, MOST_SUMS = MOST_ROWS * 64 };

typedef struct {
    const tsvm_finishing *finishing;
    const tsvm_quantised_conv *job;
    tsvm_isa isa;
    const tsvm_integer_kernels *tiles;
    const tsvm_level_kernels *kernels;
    tsvm_integer_panels panels;
    int32_t *raw;

    bool reads_in_place, flips;
    int32_t zero;   /* the input's, after any flip */
    int32_t *start; /* for each column of each panel */

    int64_t rows, block_rows, row_blocks, part_panels, parts;
    char *scratch;
    size_t scratch_each;
} product;

/* One block of rows, in a worker's scratch memory. */
typedef struct {
    int64_t group, row, rows;
    const uint8_t *levels;
    int32_t *sums, *row_sums;
    int16_t *words;
    bool has_words;
    int highest; /* of its levels, or above any where there are no chained kernels */
} row_block;

static void find_rows(const product *p, row_block *b, uint8_t *room) {
    int64_t depth = p->panels.padded_depth, count = b->rows * depth;
    b->levels = room;
    if (p->reads_in_place)
        b->levels = (const uint8_t *)p->job->conv.input.data + b->row * depth;
    else if (count > 0)
        tsvm_gather_windows(p->job, &p->panels, b->group, b->row, b->rows, room);
    if (p->flips) {
        p->kernels->flip_signs(room, b->levels, count);
        b->levels = room;
    }
    b->highest = p->tiles->chained[0] ? p->kernels->highest_level(b->levels, count) : INT16_MAX;
    int flip = p->tiles->form == TSVM_SIGNED_BYTES ? 0x80 : 0;
    for (int64_t r = 0; r < b->rows && p->job->weight_zero; r++) {
        int32_t sum = 0;
        for (int64_t k = 0; k < p->panels.depth; k++)
            sum += b->levels[r * depth + k] ^ flip;
        b->row_sums[r] = sum - (int32_t)p->panels.depth * (p->zero + flip);
    }
}

/* How many quads may share an int16. The limits fall as the chains grow. */
static int longest_chain(const tsvm_panel_limits *limits, int highest) {
    int quads = 0;
    for (int i = 0; i < TSVM_LONGEST_CHAIN; i++)
        quads += highest <= limits->level[i];
    return quads;
}

/* Panels count from the first group's first. */
static void multiply(const product *p, row_block *b, int64_t panel, int64_t end, int64_t stride) {
    int64_t width = p->panels.width, depth = p->panels.padded_depth;
    for (int32_t *sums = b->sums; panel < end;) {
        /* A single row waits for its weights anyway, so the choice would cost more than it gains.
         */
        bool chooses = b->rows > 1 || longest_chain(p->panels.strictest, b->highest) == 0;
        int quads =
            longest_chain(chooses ? &p->panels.limits[panel] : p->panels.strictest, b->highest);
        int64_t first = panel++;
        while (chooses && panel < end &&
               longest_chain(&p->panels.limits[panel], b->highest) == quads)
            panel++;
        if (!chooses)
            panel = end;
        tsvm_integer_block block = {.a = b->levels,
                                    .rows = b->rows,
                                    .a_stride = depth,
                                    .b = p->panels.data + first * width * depth,
                                    .panels = panel - first,
                                    .depth = depth,
                                    .start = p->start + first * width,
                                    .sums = sums,
                                    .sums_stride = stride};
        if (quads == 0 && p->tiles->form == TSVM_WORDS) {
            if (!b->has_words)
                p->kernels->widen_quads(b->words, b->levels, b->rows * depth);
            b->has_words = true;
            block.a = b->words;
            block.a_stride *= sizeof *b->words;
        }
        (quads > 0 ? p->tiles->chained[quads - 1] : p->tiles->multiply)(&block);
        sums += block.panels * width;
    }
}

/* sums->channel is the first column, counted over all groups. */
static void finish(const product *p, const row_block *b, const tsvm_sums *sums) {
    int64_t channels = p->job->conv.out.size[TSVM_CHANNEL] / p->panels.groups;
    for (int64_t i = 0; i < sums->columns && p->job->weight_zero; i++) {
        int64_t channel = b->group * channels + (sums->channel + i) % channels;
        int32_t zero = tsvm_weight_zero(p->job, channel);
        for (int64_t r = 0; r < b->rows; r++)
            b->sums[r * sums->stride + i] -= zero * b->row_sums[r];
    }
    for (int64_t r = 0; r < b->rows && p->raw; r++)
        memcpy(p->raw + (b->row + r) * p->panels.groups * p->panels.columns + sums->channel,
               b->sums + r * sums->stride, sums->columns * sizeof *b->sums);
    if (!p->raw)
        tsvm_finish_sums(p->isa, p->finishing, sums);
}

/* An item is a part of one group's panels, for one block of rows. */
static void multiply_blocks(const void *job, int64_t begin, int64_t end, int worker) {
    const product *p = job;
    const tsvm_integer_panels *panels = &p->panels;
    for (int64_t item = begin; item < end; item++) {
        int64_t block = item / p->parts, index = block / panels->groups;
        row_block b = {block % panels->groups, index * p->block_rows};
        b.rows = index == p->row_blocks - 1 ? p->rows - b.row : p->block_rows;
        b.sums = (int32_t *)(p->scratch + worker * p->scratch_each);
        b.row_sums = b.sums + MOST_SUMS;
        b.words = (int16_t *)(b.row_sums + tsvm_round_up(MOST_ROWS, TSVM_COLUMN_UNIT));
        find_rows(p, &b, (uint8_t *)(b.words + b.rows * panels->padded_depth));

        int64_t most = MOST_SUMS / b.rows / TSVM_COLUMN_UNIT * TSVM_COLUMN_UNIT / panels->width;
        int64_t first = item % p->parts * p->part_panels;
        int64_t last = tsvm_min(first + p->part_panels, panels->panels);
        for (int64_t count; first < last; first += count) {
            count = tsvm_min(most, last - first);
            int64_t column = first * panels->width, at = b.group * panels->panels + first;
            tsvm_sums sums = {b.sums,
                              b.rows,
                              tsvm_min(count * panels->width, panels->columns - column),
                              tsvm_round_up(count * panels->width, TSVM_COLUMN_UNIT),
                              b.row,
                              b.group * panels->columns + column};
            multiply(p, &b, at, at + count, sums.stride);
            finish(p, &b, &sums);
        }
    }
}

/* Whether the input is already the matrix of its windows. */
static bool is_own_matrix(const tsvm_conv *conv, const tsvm_integer_panels *panels) {
    tsvm_ncdhw input = conv->input;
    for (int d = 0; d < 3; d++)
        if (conv->weight.size[2 + d] != 1 || conv->geometry.padding[d] != 0 ||
            conv->out.size[2 + d] != input.size[2 + d] ||
            (conv->geometry.stride[d] != 1 && input.size[2 + d] != 1))
            return false;
    return input.size[TSVM_CHANNEL] == panels->padded_depth && panels->groups == 1 &&
           panels->depth > 0 && tsvm_ncdhw_normalise(&input) &&
           input.stride[TSVM_WIDTH] == panels->padded_depth;
}

/* The last block takes the few rows that are left over. */
static void choose_blocks(product *p, int threads) {
    const tsvm_integer_panels *panels = &p->panels;
    p->block_rows =
        panels->padded_depth * 2 * ROW_UNIT > MOST_BLOCK_BYTES ? ROW_UNIT : 2 * ROW_UNIT;
    p->row_blocks = tsvm_max(tsvm_ceil_div(p->rows - (MOST_ROWS - 2 * ROW_UNIT), p->block_rows), 1);
    int64_t blocks = p->row_blocks * panels->groups;
    int64_t parts = threads > 1 ? tsvm_ceil_div(4 * (int64_t)threads, blocks) : 1;
    p->part_panels = tsvm_round_up(tsvm_ceil_div(panels->panels, parts), 64 / panels->width);
    /* So that the host can stop it between items. */
    double panel_work = (double)p->block_rows * (double)(panels->width * (panels->depth + 1));
    p->part_panels = tsvm_min(p->part_panels, 8 + (int64_t)(8 * TSVM_DENSE_STRETCH / panel_work));
    p->parts = tsvm_ceil_div(panels->panels, p->part_panels);
}

tsvm_status *tsvm_integer_product(tsvm_exec *exec, const tsvm_finishing *finishing,
                                  const tsvm_integer_panels *panels, int32_t *raw) {
    tsvm_isa isa = exec->settings->isa;
    product p = {finishing,
                 finishing->job,
                 isa,
                 tsvm_integer_kernels_for(isa),
                 TSVM_SIMD_FOR(isa, tsvm_level_rows),
                 *panels,
                 raw};
    tsvm_quantised_conv pointwise;
    if (raw) {
        pointwise = *p.job;
        tsvm_conv *conv = &pointwise.conv;
        conv->geometry = (tsvm_conv_geometry){{1, 1, 1}, {1, 1, 1}, .groups = panels->groups};
        for (int d = 2; d < 5; d++)
            conv->weight.size[d] = 1, conv->out.size[d] = conv->input.size[d];
        p.job = &pointwise;
    }
    bool is_signed = p.job->conv.dtypes.input == TSVM_INT8;
    p.reads_in_place = is_own_matrix(&p.job->conv, panels);
    p.flips = is_signed != (p.tiles->form == TSVM_SIGNED_BYTES);
    p.zero = p.job->levels.input.zero + (!p.flips ? 0 : is_signed ? 128 : -128);
    p.rows = tsvm_ncdhw_pixels(&p.job->conv.out);
    choose_blocks(&p, exec->thread_count);

    int64_t columns = panels->groups * panels->panels * panels->width;
    TSVM_TRY(tsvm_scratch(exec, columns, sizeof *p.start, &p.start));
    p.kernels->start_sums(p.start, panels->column_sums, -p.zero, columns);
    int64_t rows = tsvm_min(p.rows, p.block_rows + MOST_ROWS - 2 * ROW_UNIT);
    p.scratch_each = tsvm_round_up((MOST_SUMS + 2 * MOST_ROWS) * sizeof(int32_t) +
                                       3 * rows * panels->padded_depth,
                                   TSVM_CACHE_LINE);
    TSVM_TRY(tsvm_scratch(exec, exec->thread_count, p.scratch_each, &p.scratch));
    double work = (double)(tsvm_max(rows, 4) * p.part_panels * panels->width) *
                  (double)(panels->depth + 16) / 4;
    return tsvm_dense_for(exec, p.row_blocks * panels->groups * p.parts, work, 1, multiply_blocks,
                          &p);
}
