/* GIF files, through giflib. */
#include <gif_lib.h>
#include <string.h>

#include "tools/image/picture.h"

static int read_bytes(GifFileType *gif, GifByteType *target, int wanted) {
    buffer *rest = gif->UserData;
    size_t size = (size_t)wanted < rest->size ? (size_t)wanted : rest->size;
    memcpy(target, rest->bytes, size);
    *rest = (buffer){(char *)rest->bytes + size, rest->size - size};
    return (int)size;
}

static tsvm_status *damaged(int code) {
    const char *reason = GifErrorString(code);
    return failure(TSVM_ERR_FORMAT, "the GIF file is damaged: %s", reason ? reason : "no frames");
}

static GifColorType colour_at(const ColorMapObject *palette, int index) {
    return palette && index < palette->ColorCount ? palette->Colors[index] : (GifColorType){0};
}

/* As in torchvision, a frame starts from the background where it says so of itself. */
static void draw_frame(GifFileType *gif, int number, const picture *image) {
    const GifImageDesc *place = &gif->SavedImages[number].ImageDesc;
    const GifByteType *indices = gif->SavedImages[number].RasterBits;
    const ColorMapObject *palette = place->ColorMap ? place->ColorMap : gif->SColorMap;
    int64_t pixels = image->width * image->height;
    GifColorType *frame = (GifColorType *)image->samples + number * pixels;
    GraphicsControlBlock control;
    DGifSavedExtensionToGCB(gif, number, &control);
    bool continues = number > 0 && control.DisposalMode != DISPOSE_BACKGROUND;
    for (int64_t i = 0; i < pixels; i++)
        frame[i] = continues ? frame[i - pixels] : colour_at(gif->SColorMap, gif->SBackGroundColor);
    for (int64_t y = 0; y < place->Height && place->Top + y < image->height; y++) {
        for (int64_t x = 0; x < place->Width && place->Left + x < image->width; x++) {
            int index = indices[y * place->Width + x];
            if (index != control.TransparentColor)
                frame[(place->Top + y) * image->width + place->Left + x] =
                    colour_at(palette, index);
        }
    }
}

static tsvm_status *read_frames(GifFileType *gif, colours wanted, picture *out) {
    if (DGifSlurp(gif) != GIF_OK || gif->ImageCount < 1)
        return damaged(gif->Error);
    const GifImageDesc *first = &gif->SavedImages[0].ImageDesc;
    *out = (picture){gif->SWidth > first->Width ? gif->SWidth : first->Width,
                     gif->SHeight > first->Height ? gif->SHeight : first->Height, .channels = 3,
                     .frames = wanted == AS_SHOWN ? 1 : gif->ImageCount};
    TRY(picture_allocate(out));
    for (int number = 0; number < out->frames; number++)
        draw_frame(gif, number, out);
    return NULL;
}

tsvm_status *gif_decode(buffer content, colours wanted, picture *out) {
    int code = 0;
    GifFileType *gif = DGifOpen(&content, read_bytes, &code);
    if (!gif)
        return damaged(code);
    tsvm_status *status = read_frames(gif, wanted, out);
    DGifCloseFile(gif, &code);
    return status;
}
