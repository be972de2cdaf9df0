/* Takes the place of each format whose library the build did not find. The build then defines
 * LACKS_FORMAT as the name of the package. */
#include "tools/runmodel/formats/formats.h"

#define LACKING(what, package)                                                                     \
    failure(TSVM_ERR_UNSUPPORTED,                                                                  \
            "runmodel was built without " what "; install " package " and run cmake again")

#ifdef LACKS_PNG
tsvm_status *png_decode(buffer content, picture *out) {
    (void)content, (void)out;
    return LACKING("PNG", LACKS_PNG);
}

tsvm_status *png_encode(const picture *image, buffer *out) {
    (void)image, (void)out;
    return LACKING("PNG", LACKS_PNG);
}
#endif

#ifdef LACKS_JPEG
tsvm_status *jpeg_decode(buffer content, picture *out) {
    (void)content, (void)out;
    return LACKING("JPEG", LACKS_JPEG);
}
#endif

#ifdef LACKS_AUDIO
tsvm_status *audio_decode(buffer content, const reading *how, tsvm_value **out) {
    (void)content, (void)how, (void)out;
    return LACKING("audio", LACKS_AUDIO);
}
#endif

#ifdef LACKS_JSON
tsvm_status *json_decode(const char *text, tsvm_value **out) {
    (void)text, (void)out;
    return LACKING("JSON input", LACKS_JSON);
}
#endif

#ifdef LACKS_NPZ
tsvm_status *npz_decode(buffer content, tsvm_value **out) {
    (void)content, (void)out;
    return LACKING(".npz", LACKS_NPZ);
}

tsvm_status *npz_save(const tsvm_value *value, const char *path) {
    (void)value, (void)path;
    return LACKING(".npz", LACKS_NPZ);
}
#endif
