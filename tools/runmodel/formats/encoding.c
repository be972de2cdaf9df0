/* Text files as editors and spreadsheets save them. */
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/formats/formats.h"

/* Two bytes become at most three. */
static tsvm_status *from_utf16(buffer content, char *text, size_t *length) {
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if (converter == (iconv_t)-1)
        return failure(TSVM_ERR_UNSUPPORTED, "cannot convert UTF-16 here; save the file as UTF-8");
    char *source = content.bytes, *target = text;
    size_t room = 2 * content.size;
    size_t result = iconv(converter, &source, &content.size, &target, &room);
    iconv_close(converter);
    *length = (size_t)(target - text);
    return result == (size_t)-1 ? failure(TSVM_ERR_FORMAT, "the UTF-16 text is damaged") : NULL;
}

tsvm_status *decode_text(buffer content, char **out) {
    char *text = *out = calloc(content.size + 1, 2);
    if (!text)
        return out_of_memory();
    size_t length = content.size;
    memcpy(text, content.bytes, length);
    if (strncmp(text, "\xFF\xFE", 2) == 0 || strncmp(text, "\xFE\xFF", 2) == 0)
        TRY(from_utf16(content, text, &length));
    if (memchr(text, 0, length))
        return failure(TSVM_ERR_FORMAT,
                       "expected .npy, .npz, .pt, PNG, JPEG, WAV, or text in UTF-8 or in UTF-16 "
                       "with a byte-order mark, but got other binary data");
    text[length] = 0;
    char *target = text;
    for (const char *at = text + (strncmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            *target++ = *at == '\r' ? '\n' : *at;
    *target = 0;
    return NULL;
}
