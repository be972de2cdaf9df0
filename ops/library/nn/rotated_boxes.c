/* The overlap of rotated boxes: a centre, a width, a height and an angle in degrees. */
#include "ops/tensor/copy.h"
#include "vm/device/pace.h"

/* Each of four cuts adds a corner to a convex shape, or with rounding at most doubles them. */
enum { BOX_NUMBERS = 5, MOST_CORNERS = 4 << 4 };

typedef struct {
    double at[MOST_CORNERS][2];
    int count;
} polygon;

/* The corners of box `b`, where box `a` is upright and has its centre at the origin. Angles turn
 * anticlockwise in a picture, whose y runs downwards. */
static void place_corners(const double *a, const double *b, polygon *out) {
    double frame = a[4] * M_PI / 180, turn = (b[4] - a[4]) * M_PI / 180;
    double dx = b[0] - a[0], dy = b[1] - a[1], cosine = cos(turn), sine = sin(turn);
    double centre[] = {dx * cos(frame) - dy * sin(frame), dx * sin(frame) + dy * cos(frame)};
    out->count = 4;
    for (int i = 0; i < 4; i++) {
        double x = (i == 0 || i == 3 ? b[2] : -b[2]) / 2, y = (i < 2 ? b[3] : -b[3]) / 2;
        out->at[i][0] = centre[0] + x * cosine + y * sine;
        out->at[i][1] = centre[1] - x * sine + y * cosine;
    }
}

/* Sutherland and Hodgman's step: keeps the part where sign * coordinate <= limit. */
static void cut(const polygon *whole, int axis, double sign, double limit, polygon *out) {
    out->count = 0;
    for (int i = 0; i < whole->count; i++) {
        const double *from = whole->at[i], *to = whole->at[(i + 1) % whole->count];
        double before = limit - sign * from[axis], after = limit - sign * to[axis];
        if (before >= 0)
            memcpy(out->at[out->count++], from, 2 * sizeof *from);
        if ((before >= 0) == (after >= 0))
            continue;
        for (int k = 0; k < 2; k++)
            out->at[out->count][k] = from[k] + (to[k] - from[k]) * before / (before - after);
        out->count++;
    }
}

static double overlap(const double *a, const double *b) {
    const double least_area = 1e-14;
    if (a[2] * a[3] < least_area || b[2] * b[3] < least_area)
        return 0;
    polygon shared, half_cut;
    place_corners(a, b, &shared);
    for (int axis = 0; axis < 2; axis++) {
        cut(&shared, axis, 1, fabs(a[2 + axis]) / 2, &half_cut);
        cut(&half_cut, axis, -1, fabs(a[2 + axis]) / 2, &shared);
    }
    double area = 0;
    for (int i = 0; i < shared.count; i++) {
        const double *from = shared.at[i], *to = shared.at[(i + 1) % shared.count];
        area += (from[0] * to[1] - from[1] * to[0]) / 2;
    }
    return fabs(area) / (a[2] * a[3] + b[2] * b[3] - fabs(area));
}

static tsvm_status *arg_boxes(tsvm_op_call *call, int at, tsvm_tensor **out) {
    const tsvm_tensor *boxes = tsvm_arg_tensor(call, at);
    TSVM_TRY(tsvm_expect_rank(boxes, "boxes", 2, 2));
    TSVM_TRY(tsvm_expect_sizes(boxes, "boxes", 2, (int64_t[]){boxes->size[0], BOX_NUMBERS}));
    TSVM_TRY(tsvm_expect_floating(boxes, "boxes"));
    return tsvm_contiguous_as(call, boxes, TSVM_FLOAT64, out);
}

static tsvm_status *op_box_iou_rotated(tsvm_op_call *call) {
    tsvm_tensor *first, *second, *out;
    TSVM_TRY(arg_boxes(call, 0, &first));
    TSVM_TRY(arg_boxes(call, 1, &second));
    TSVM_TRY(tsvm_empty(call, TSVM_FLOAT32, 2, (int64_t[]){first->size[0], second->size[0]}, &out));
    const double *a = tsvm_data(first), *b = tsvm_data(second);
    float *next = tsvm_data(out);
    for (int64_t i = 0; i < first->size[0]; i++) {
        TSVM_TRY(tsvm_exec_pace(call->exec, 100 * second->size[0]));
        for (int64_t j = 0; j < second->size[0]; j++)
            *next++ = (float)overlap(a + BOX_NUMBERS * i, b + BOX_NUMBERS * j);
    }
    return tsvm_return_tensor(call, out);
}

const tsvm_op_def tsvm_rotated_box_ops[] = {
    {"torchvision::box_iou_rotated(Tensor boxes1, Tensor boxes2) -> Tensor", op_box_iou_rotated,
     TSVM_OP_HOST_ONLY},
    {0},
};
