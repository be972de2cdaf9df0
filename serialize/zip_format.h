/* The numbers of the zip format that its reader and its writer share. */
#pragma once

enum {
    ZIP_LOCAL_HEADER = 0x04034B50,
    ZIP_DIRECTORY_ENTRY = 0x02014B50,
    ZIP_END = 0x06054B50,
    ZIP_END64 = 0x06064B50,
    ZIP_END64_LOCATOR = 0x07064B50,

    /* Bytes, without the names and fields that follow. */
    ZIP_LOCAL_HEADER_SIZE = 30,
    ZIP_DIRECTORY_ENTRY_SIZE = 46,
    ZIP_END_SIZE = 22,
    ZIP_END64_SIZE = 56,
    ZIP_END64_LOCATOR_SIZE = 20,

    ZIP_STORED = 0,
    ZIP_DEFLATED = 8,
    ZIP_FLAG_ENCRYPTED = 1,
    /* The extra field that holds the sizes and the offset which are all ones in the header. */
    ZIP_FIELD_ZIP64 = 1,
};
