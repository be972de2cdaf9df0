/* Turns a picture into a model's input. Each step rounds as it does in torchvision with Pillow, so
 * that a model sees just what it saw in Python. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/formats/formats.h"
#include "tools/runmodel/values.h"

enum { GREY = 4, LARGEST_SIDE = 1 << 15, WEIGHT_BITS = 22 };
enum { HEIGHT, WIDTH };

typedef struct {
    int channels, sources[4];   /* each a channel of the picture, or GREY */
    int64_t resize[2], crop[2]; /* zeros for none; one number leaves the width 0 */
    bool bicubic;
    double mean[4], std[4];
} recipe;

/* One channel, as uint16_t whatever its depth. */
typedef picture plane;

static tsvm_status *parse_channels(const char *text, recipe *out) {
    static const struct {
        const char *name;
        int channels, sources[4];
    } orders[] = {{"rgb", 3, {0, 1, 2}},
                  {"bgr", 3, {2, 1, 0}},
                  {"rgba", 4, {0, 1, 2, 3}},
                  {"grey", 1, {GREY}},
                  {"gray", 1, {GREY}}};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        out->channels = orders[i].channels;
        memcpy(out->sources, orders[i].sources, sizeof out->sources);
        if (strcasecmp(text, orders[i].name) == 0)
            return NULL;
    }
    return bad_flag(FLAG_CHANNELS, text);
}

static tsvm_status *parse_size(flag_id flag, const char *text, int64_t *size) {
    if (!text)
        return NULL;
    char *end;
    size[HEIGHT] = strtoll(text, &end, 10);
    bool pair = *end == 'x';
    size[WIDTH] = pair ? strtoll(end + 1, &end, 10) : 0;
    bool sound = !*end && size[HEIGHT] > 0 && size[HEIGHT] <= LARGEST_SIDE && size[WIDTH] >= pair &&
                 size[WIDTH] <= LARGEST_SIDE;
    return sound ? NULL : bad_flag(flag, text);
}

/* One number for all the channels, or one for each. */
static tsvm_status *parse_levels(flag_id flag, const char *text, int channels, double *levels) {
    const char *at = text;
    for (int i = 0; i < channels; i++) {
        char *end;
        levels[i] = strtod(at, &end);
        bool more = strchr(text, ',') && i + 1 < channels;
        if (end == at || *end != (more ? ',' : 0) || !isfinite(levels[i]) ||
            (flag == FLAG_STD && levels[i] == 0))
            return failure(ERR_USAGE,
                           "%s takes one number, or one for each of %d channels, not \"%s\"",
                           flag_table[flag].name, channels, text);
        at = more ? end + 1 : at;
    }
    return NULL;
}

static const char *flag_or(const request *asked, flag_id flag, const char *plain,
                           const char *imagenet) {
    return asked->flags[flag] ? asked->flags[flag] : asked->flags[FLAG_IMAGENET] ? imagenet : plain;
}

static tsvm_status *parse_recipe(const request *asked, recipe *out) {
    const char *filter = flag_or(asked, FLAG_INTERPOLATION, "bilinear", "bilinear");
    out->bicubic = strcmp(filter, "bicubic") == 0;
    if (!out->bicubic && strcmp(filter, "bilinear") != 0)
        return bad_flag(FLAG_INTERPOLATION, filter);
    TRY(parse_channels(flag_or(asked, FLAG_CHANNELS, "rgb", "rgb"), out));
    TRY(parse_size(FLAG_RESIZE, flag_or(asked, FLAG_RESIZE, NULL, "256"), out->resize));
    TRY(parse_size(FLAG_CROP, flag_or(asked, FLAG_CROP, NULL, "224"), out->crop));
    TRY(parse_levels(FLAG_MEAN, flag_or(asked, FLAG_MEAN, "0", "0.485,0.456,0.406"), out->channels,
                     out->mean));
    return parse_levels(FLAG_STD, flag_or(asked, FLAG_STD, "1", "0.229,0.224,0.225"), out->channels,
                        out->std);
}

static uint32_t white_of(const picture *image) {
    return image->deep ? 0xFFFF : 0xFF;
}

static uint32_t sample(const picture *image, int64_t pixel, int source) {
    if (source == GREY)
        return luma(sample(image, pixel, 0), sample(image, pixel, 1), sample(image, pixel, 2));
    if (source >= image->channels)
        return white_of(image);
    int64_t at = pixel * image->channels + source;
    return image->deep ? ((const uint16_t *)image->samples)[at]
                       : ((const uint8_t *)image->samples)[at];
}

/* One channel of the picture. */
static tsvm_status *extract(const picture *image, int source, plane *out) {
    *out = (plane){image->width, image->height, 1, true};
    TRY(picture_allocate(out));
    for (int64_t pixel = 0; pixel < image->width * image->height; pixel++)
        ((uint16_t *)out->samples)[pixel] = (uint16_t)sample(image, pixel, source);
    return NULL;
}

/* The triangle, or Keys's cubic with a = -1/2. */
static double filter_at(double distance, bool bicubic) {
    double x = fabs(distance);
    if (!bicubic)
        return fmax(1 - x, 0);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

/* The source pixels of one target pixel. Shrinking widens the filter, which is the antialiasing. */
typedef struct {
    int64_t first, count;
    int64_t *weights; /* in fixed point */
} window;

static void place_window(window *w, int64_t at, int64_t from, int64_t to, bool bicubic) {
    double scale = (double)from / (double)to, spread = fmax(scale, 1);
    double centre = ((double)at + 0.5) * scale, reach = (bicubic ? 2 : 1) * spread, sum = 0;
    w->first = (int64_t)fmax(centre - reach + 0.5, 0);
    w->count = (int64_t)fmin(centre + reach + 0.5, (double)from) - w->first;
    double start = (double)w->first - centre + 0.5;
    for (int64_t i = 0; i < w->count; i++)
        sum += filter_at((start + (double)i) / spread, bicubic);
    for (int64_t i = 0; i < w->count; i++)
        w->weights[i] =
            llround(ldexp(filter_at((start + (double)i) / spread, bicubic) / sum, WEIGHT_BITS));
}

/* Resizes the rows to `length` and transposes the plane, so that twice resizes both ways. */
static tsvm_status *resize_rows(plane *p, int64_t length, bool bicubic, int64_t white) {
    plane turned = {p->height, length, 1, true};
    window w = {.weights = calloc((size_t)p->width, sizeof *w.weights)};
    tsvm_status *status = w.weights ? picture_allocate(&turned) : out_of_memory();
    uint16_t *target = turned.samples;
    for (int64_t x = 0; x < length && !status; x++) {
        place_window(&w, x, p->width, length, bicubic);
        for (int64_t y = 0; y < p->height; y++) {
            const uint16_t *source = (const uint16_t *)p->samples + y * p->width + w.first;
            int64_t sum = 1 << (WEIGHT_BITS - 1);
            for (int64_t i = 0; i < w.count; i++)
                sum += w.weights[i] * source[i];
            sum >>= WEIGHT_BITS;
            *target++ = (uint16_t)(sum < 0 ? 0 : sum > white ? white : sum);
        }
    }
    free(w.weights);
    free(p->samples);
    *p = turned;
    return status;
}

/* One number is for the shorter side. */
static void resized_size(const picture *image, const int64_t *resize, int64_t *size) {
    int64_t height = image->height, width = image->width;
    int64_t shorter = height < width ? height : width,
            wanted = resize[HEIGHT] ? resize[HEIGHT] : shorter;
    size[HEIGHT] = resize[WIDTH] ? resize[HEIGHT] : wanted * height / shorter;
    size[WIDTH] = resize[WIDTH] ? resize[WIDTH] : wanted * width / shorter;
}

/* Negative where the crop is the larger, and pads with black. */
static int64_t crop_start(int64_t size, int64_t crop) {
    return crop > size ? -((crop - size) / 2) : llrint((double)(size - crop) / 2);
}

static void crop_and_scale(const plane *p, const int64_t *crop, float white, float mean, float std,
                           float *target) {
    int64_t top = crop_start(p->height, crop[HEIGHT]), left = crop_start(p->width, crop[WIDTH]);
    for (int64_t y = top; y < top + crop[HEIGHT]; y++) {
        for (int64_t x = left; x < left + crop[WIDTH]; x++) {
            bool inside = y >= 0 && y < p->height && x >= 0 && x < p->width;
            float level = inside ? (float)((const uint16_t *)p->samples)[y * p->width + x] : 0;
            *target++ = (level / white - mean) / std;
        }
    }
}

static tsvm_status *resize(plane *p, const int64_t *size, bool bicubic, int64_t white) {
    if (size[HEIGHT] == p->height && size[WIDTH] == p->width)
        return NULL;
    TRY(resize_rows(p, size[WIDTH], bicubic, white));
    return resize_rows(p, size[HEIGHT], bicubic, white);
}

tsvm_status *picture_to_tensor(const picture *image, const reading *how, tsvm_value **out) {
    recipe r = {0};
    TRY(parse_recipe(how->asked, &r));
    int64_t size[2], shape[4] = {1, r.channels}, *crop = shape + 2;
    resized_size(image, r.resize, size);
    crop[HEIGHT] = r.crop[HEIGHT] ? r.crop[HEIGHT] : size[HEIGHT];
    crop[WIDTH] = r.crop[WIDTH] ? r.crop[WIDTH] : r.crop[HEIGHT] ? r.crop[HEIGHT] : size[WIDTH];
    /* Detectors take a list of pictures in place of a batch, and integers keep the file's levels.
     */
    size_t skipped = is_list_of_tensors(how->type);
    bool levels = how->cast != NO_CAST && widened(how->cast) == TSVM_INT64;
    float white = !levels                                  ? (float)white_of(image)
                  : image->deep && how->cast == TSVM_UINT8 ? 257
                                                           : 1;
    TRY(tsvm_value_new_tensor(TSVM_FLOAT32, shape + skipped, 4 - skipped, NULL, out));
    tsvm_status *status = NULL;
    for (int c = 0; c < r.channels && !status; c++) {
        plane p;
        status = extract(image, r.sources[c], &p);
        if (!status)
            status = resize(&p, size, r.bicubic, white_of(image));
        if (!status)
            crop_and_scale(&p, crop, white, (float)r.mean[c], (float)r.std[c],
                           (float *)tsvm_value_data(*out) + c * crop[HEIGHT] * crop[WIDTH]);
        free(p.samples);
    }
    return drop_on_failure(status, out);
}
