/* Text files as editors and spreadsheets save them. */
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

#include "tools/runmodel/formats/formats.h"

/* Python's csv module ends a line with "\r\r\n" on Windows. */
static void unify_line_ends(char *text, const char *at) {
    for (; *at; at++) {
        at += strncmp(at, "\r\r\n", 3) == 0 ? 2 : strncmp(at, "\r\n", 2) == 0;
        *text++ = *at == '\r' ? (char)'\n' : *at;
    }
    *text = 0;
}

tsvm_status *decode_text(buffer content, char **out) {
    size_t spare = 2 * content.size;
    char *text = *out = calloc(spare + 1, 1), *source = content.bytes, *end = text;
    if (!text)
        return out_of_memory();
    if (starts_with(content, "\xFF\xFE") || starts_with(content, "\xFE\xFF")) {
        iconv_t converter = iconv_open("UTF-8", "UTF-16");
        if (converter == (iconv_t)-1)
            return failure(TSVM_ERR_UNSUPPORTED, "cannot convert UTF-16; save the file as UTF-8");
        iconv(converter, &source, &content.size, &end, &spare);
        iconv_close(converter);
        if (content.size > 0)
            return failure(TSVM_ERR_FORMAT, "the UTF-16 text is damaged or cut short");
    } else {
        end = mempcpy(text, source, content.size);
    }
    if (text + strlen(text) < end)
        return failure(TSVM_ERR_FORMAT,
                       "expected .npy, .npz, .pt, a picture, audio, or text in UTF-8 or in UTF-16 "
                       "with a byte-order mark, but got other binary data");
    unify_line_ends(text, text + (strncmp(text, "\uFEFF", 3) == 0 ? 3 : 0));
    return NULL;
}
