/* The first page of a TIFF file, through libtiff. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>
#include <unistd.h>

#include "tools/image/picture.h"
#include "tools/support/lazy_library.h"
#include "tools/support/memory_file.h"

/* clang-format off */
#define FUNCTIONS(F)                                                                               \
    F(TIFFSetErrorHandler) F(TIFFSetWarningHandler) F(TIFFFdOpen) F(TIFFClose) F(TIFFIsTiled)      \
    F(TIFFGetFieldDefaulted) F(TIFFComputeStrip) F(TIFFReadEncodedStrip) F(TIFFReadTile)           \
    F(TIFFReadRGBAImageOriented)
LAZY_LIBRARY(libtiff, TIFF_SONAME, FUNCTIONS)
/* clang-format on */

/* Before version 4.5, libtiff has one handler of errors for all files. */
static _Thread_local char complaint[256];

__attribute__((format(printf, 2, 0))) static void keep_complaint(const char *module,
                                                                 const char *format, va_list args) {
    (void)module;
    vsnprintf(complaint, sizeof complaint, format, args);
}

static void set_handlers(void) {
    libtiff.TIFFSetErrorHandler(keep_complaint);
    libtiff.TIFFSetWarningHandler(NULL);
}

static tsvm_status *unreadable(void) {
    return failure(TSVM_ERR_FORMAT, "cannot read the TIFF file: %s",
                   *complaint ? complaint : "it is damaged");
}

static uint16_t short_field(TIFF *file, uint32_t tag) {
    uint16_t value = 0;
    libtiff.TIFFGetFieldDefaulted(file, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *file, uint32_t tag) {
    uint32_t value = 0;
    libtiff.TIFFGetFieldDefaulted(file, tag, &value);
    return value;
}

/* How samples lie in the file's blocks, which are strips or tiles. */
typedef struct {
    int64_t width, height;
    int planes, interleaved; /* one of them is the number of samples in a pixel, and the other 1 */
    int colours;             /* 1 or 3; alpha follows them where the picture has it */
} layout;

static void copy_block(const layout *blocks, const char *block, int64_t left, int64_t top,
                       int plane, picture *image) {
    size_t size = image->deep ? 2 : 1;
    for (int channel = 0; channel < image->channels; channel++) {
        int sample = channel == 3 ? blocks->colours : channel % blocks->colours;
        if (sample / blocks->interleaved != plane)
            continue;
        for (int64_t y = 0; y < blocks->height && top + y < image->height; y++) {
            for (int64_t x = 0; x < blocks->width && left + x < image->width; x++) {
                int64_t to = ((top + y) * image->width + left + x) * image->channels + channel,
                        from = (y * blocks->width + x) * blocks->interleaved +
                               sample % blocks->interleaved;
                memcpy((char *)image->samples + to * size, block + from * size, size);
            }
        }
    }
}

static bool read_blocks(TIFF *file, const layout *blocks, char *block, picture *image) {
    for (int plane = 0; plane < blocks->planes; plane++) {
        for (int64_t y = 0; y < image->height; y += blocks->height) {
            for (int64_t x = 0; x < image->width; x += blocks->width) {
                if ((libtiff.TIFFIsTiled(file)
                         ? libtiff.TIFFReadTile(file, block, x, y, 0, plane)
                         : libtiff.TIFFReadEncodedStrip(
                               file, libtiff.TIFFComputeStrip(file, y, plane), block, -1)) < 0)
                    return false;
                copy_block(blocks, block, x, y, plane, image);
            }
        }
    }
    return true;
}

static void divide_by_alpha(const picture *image) {
    uint8_t *bytes = image->samples;
    uint16_t *words = image->samples;
    for (int64_t i = 0; i < 4 * image->width * image->height; i++) {
        if (i % 4 == 3)
            continue;
        if (image->deep && words[i | 3])
            words[i] = words[i] < words[i | 3] ? words[i] * 65535U / words[i | 3] : 65535;
        if (!image->deep && bytes[i | 3])
            bytes[i] = bytes[i] < bytes[i | 3] ? bytes[i] * 255U / bytes[i | 3] : 255;
    }
}

/* Grey and RGB are read as they are stored, since libtiff's conversion would cut 16 bits to 8, and
 * multiply by alpha. */
static tsvm_status *read_stored(TIFF *file, int colour_count, picture *out) {
    int samples = short_field(file, TIFFTAG_SAMPLESPERPIXEL);
    if (samples != colour_count && samples != colour_count + 1)
        return failure(TSVM_ERR_UNSUPPORTED,
                       "a TIFF file with %d bands is not supported; save it as .npy", samples);
    uint16_t extra_count = 0, *extras = NULL;
    libtiff.TIFFGetFieldDefaulted(file, TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
    int extra = samples > colour_count && extra_count > 0 ? extras[0] : EXTRASAMPLE_UNSPECIFIED;
    out->channels = extra == EXTRASAMPLE_UNSPECIFIED ? 3 : 4;
    TRY(picture_allocate(out));
    int planes = short_field(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE ? samples : 1;
    layout blocks = {out->width, long_field(file, TIFFTAG_ROWSPERSTRIP), planes, samples / planes,
                     colour_count};
    blocks.height = blocks.height < out->height ? blocks.height : out->height;
    if (libtiff.TIFFIsTiled(file)) {
        blocks.width = long_field(file, TIFFTAG_TILEWIDTH);
        blocks.height = long_field(file, TIFFTAG_TILELENGTH);
    }
    picture block = {blocks.width, blocks.height, blocks.interleaved, out->deep};
    TRY(picture_allocate(&block));
    bool whole = read_blocks(file, &blocks, block.samples, out);
    free(block.samples);
    if (extra == EXTRASAMPLE_ASSOCALPHA)
        divide_by_alpha(out);
    return whole ? NULL : unreadable();
}

static tsvm_status *read_page(TIFF *file, picture *out) {
    int bits = short_field(file, TIFFTAG_BITSPERSAMPLE),
        format = short_field(file, TIFFTAG_SAMPLEFORMAT),
        model = short_field(file, TIFFTAG_PHOTOMETRIC),
        orientation = short_field(file, TIFFTAG_ORIENTATION);
    if (bits > 16 || (format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID))
        return failure(TSVM_ERR_UNSUPPORTED,
                       "a TIFF file of floats, or of signed or 32-bit integers, has no level for "
                       "white; save it as .npy");
    if (long_field(file, TIFFTAG_TILEDEPTH) > 1)
        return failure(TSVM_ERR_UNSUPPORTED, "a TIFF file of a volume is not supported");
    *out = (picture){long_field(file, TIFFTAG_IMAGEWIDTH), long_field(file, TIFFTAG_IMAGELENGTH),
                     .channels = 4, .orientation = orientation};
    if ((bits == 8 || bits == 16) &&
        (model == PHOTOMETRIC_MINISBLACK || model == PHOTOMETRIC_RGB)) {
        out->deep = bits == 16;
        return read_stored(file, model == PHOTOMETRIC_RGB ? 3 : 1, out);
    }
    TRY(picture_allocate(out));
    /* Asking for the file's own orientation leaves the turning to picture_turn_upright. */
    return libtiff.TIFFReadRGBAImageOriented(file, out->width, out->height, out->samples,
                                             orientation, true)
               ? NULL
               : unreadable();
}

bool is_tiff(buffer content) {
    static const char marks[][4] = {"II*", {'M', 'M', 0, '*'}, "II+", {'M', 'M', 0, '+'}};
    for (size_t i = 0; content.size >= 4 && i < COUNT_OF(marks); i++)
        if (memcmp(content.bytes, marks[i], 4) == 0)
            return true;
    return false;
}

tsvm_status *tiff_decode(buffer content, colours wanted, picture *out) {
    (void)wanted;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int descriptor;
    TRY(libtiff_open());
    pthread_once(&once, set_handlers);
    TRY(open_memory_file(content, &descriptor));
    *complaint = 0;
    TIFF *file = libtiff.TIFFFdOpen(descriptor, "TIFF", "r");
    if (!file) {
        close(descriptor);
        return unreadable();
    }
    tsvm_status *status = read_page(file, out);
    libtiff.TIFFClose(file);
    return status;
}
