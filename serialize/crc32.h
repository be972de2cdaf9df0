/* The checksum of zip files and of tsvm's own archive. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* As zlib's crc32: start from 0, and pass the result back to go on with more bytes. */
uint32_t tsvm_crc32(uint32_t crc, const void *bytes, size_t size);
