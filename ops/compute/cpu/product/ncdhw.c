/* Copies between the layouts of a convolution's operands. */
#include "ops/compute/cpu/product/conv.h"
#include "vm/device/pace.h"
#include "vm/value/dtype.h"

bool tsvm_ncdhw_normalise(tsvm_ncdhw *image) {
    static const int order[] = {TSVM_WIDTH, TSVM_HEIGHT, TSVM_DEPTH, TSVM_BATCH};
    if (image->size[TSVM_CHANNEL] > 1 && image->stride[TSVM_CHANNEL] != 1)
        return false;
    int64_t stride = image->size[TSVM_CHANNEL];
    for (int i = 3; i >= 0; i--)
        if (image->size[order[i]] > 1)
            stride = image->stride[order[i]];
    tsvm_ncdhw normal = *image;
    normal.stride[TSVM_CHANNEL] = 1;
    for (int i = 0; i < 4; stride *= image->size[order[i++]]) {
        if (image->size[order[i]] > 1 && image->stride[order[i]] != stride)
            return false;
        normal.stride[order[i]] = stride;
    }
    *image = normal;
    return true;
}

tsvm_status *tsvm_ncdhw_scratch(tsvm_exec *exec, tsvm_dtype dtype, tsvm_ncdhw *image) {
    static const int order[] = {TSVM_CHANNEL, TSVM_WIDTH, TSVM_HEIGHT, TSVM_DEPTH, TSVM_BATCH};
    int64_t count = 1;
    for (int i = 0; i < 5; i++) {
        image->stride[order[i]] = count;
        if (__builtin_mul_overflow(count, image->size[order[i]], &count))
            return tsvm_out_of_memory();
    }
    return tsvm_scratch(exec, (size_t)count, tsvm_element_size(dtype), &image->data);
}

typedef struct {
    int64_t size, to, from;
} axis;

typedef struct {
    const tsvm_layout_kernels *kernels;
    char *to;
    const char *from;
    int64_t element_size;
    axis columns, rows, outer[5];
    int outer_count;
} copy_plan;

/* An item is one row of one block. */
static void copy_rows(const void *job, int64_t begin, int64_t end, int worker) {
    (void)worker;
    const copy_plan *p = job;
    for (int64_t rows; begin < end; begin += rows) {
        int64_t row = begin % p->rows.size, block = begin / p->rows.size;
        int64_t to = row * p->rows.to, from = row * p->rows.from;
        for (int i = 0; block; block /= p->outer[i++].size) {
            to += block % p->outer[i].size * p->outer[i].to;
            from += block % p->outer[i].size * p->outer[i].from;
        }
        rows = tsvm_min(p->rows.size - row, end - begin);
        p->kernels->copy_block(
            &(tsvm_block_copy){p->to + to * p->element_size, p->from + from * p->element_size, rows,
                               p->columns.size, p->rows.to, p->rows.from, p->columns.from});
    }
}

static axis take_axis(copy_plan *p, int index) {
    if (index >= p->outer_count)
        return (axis){1, 1, 1};
    axis taken = p->outer[index];
    memmove(p->outer + index, p->outer + index + 1, (--p->outer_count - index) * sizeof taken);
    return taken;
}

void tsvm_ncdhw_copy(tsvm_exec *exec, tsvm_dtype dtype, const tsvm_ncdhw *to,
                     const tsvm_ncdhw *from) {
    copy_plan p = {tsvm_layouts_for(exec->settings->isa, dtype), to->data, from->data,
                   (int64_t)tsvm_element_size(dtype)};
    int64_t count = 1;
    for (int d = 0; d < 5; d++) { /* sorts the axes by their strides in `to` */
        count *= to->size[d];
        if (to->size[d] == 1)
            continue;
        int at = p.outer_count++;
        for (; at > 0 && p.outer[at - 1].to > to->stride[d]; at--)
            p.outer[at] = p.outer[at - 1];
        p.outer[at] = (axis){to->size[d], to->stride[d], from->stride[d]};
    }
    if (count == 0)
        return;
    for (int i = p.outer_count - 1; i > 0; i--) {
        axis *inner = &p.outer[i - 1];
        if (p.outer[i].to == inner->size * inner->to &&
            p.outer[i].from == inner->size * inner->from)
            inner->size *= take_axis(&p, i).size;
    }
    p.columns = take_axis(&p, p.outer_count && p.outer[0].to == 1 ? 0 : p.outer_count);
    int rows = 0;
    for (int i = 0; i < p.outer_count; i++)
        if (p.outer[i].from == 1)
            rows = i;
    p.rows = take_axis(&p, rows);
    tsvm_stoppable_for(exec, count / p.columns.size,
                       tsvm_max(tsvm_dense_grain(16.0 * (double)p.columns.size), 16), copy_rows,
                       &p);
}
