/* Loads and stores of one `number`: see element.h. */

#if NUMBER_IS_REAL
#define FROM_REAL(x) ((number)(x))
#define TO_INT64(x) tsvm_float_to_int(x)
#define TO_UINT64(x) tsvm_float_to_unsigned(x)
#define TO_INT32(x) ((x) >= (number)-0x1p31 && (x) < (number)0x1p31 ? (int32_t)(x) : INT32_MIN)
#else
#define FROM_REAL(x) tsvm_float_to_int(x)
#define TO_INT64(x) (x)
#define TO_UINT64(x) ((uint64_t)(x))
#define TO_INT32(x) ((int32_t)(x))
#endif

TSVM_PORTABLE number NUMBER(tsvm_load)(tsvm_dtype dtype, const void *data, int64_t at) {
    switch (dtype) {
    case TSVM_BOOL8:
        return ((const uint8_t *)data)[at] != 0;
    case TSVM_UINT8:
        return ((const uint8_t *)data)[at];
    case TSVM_INT8:
        return (number)((const int8_t *)data)[at];
    case TSVM_INT16:
        return ((const int16_t *)data)[at];
    case TSVM_INT32:
        return (number)((const int32_t *)data)[at];
    case TSVM_INT64:
        return (number)((const int64_t *)data)[at];
    case TSVM_UINT16:
        return (number)((const uint16_t *)data)[at];
    case TSVM_UINT32:
        return (number)((const uint32_t *)data)[at];
    case TSVM_UINT64:
        return (number)((const uint64_t *)data)[at];
    case TSVM_FLOAT16:
        return FROM_REAL(tsvm_float16_to_float(((const uint16_t *)data)[at]));
    case TSVM_BFLOAT16:
        return FROM_REAL(tsvm_bfloat16_to_float(((const uint16_t *)data)[at]));
    case TSVM_FLOAT32:
        return FROM_REAL(((const float *)data)[at]);
    case TSVM_FLOAT64:
        return FROM_REAL(((const double *)data)[at]);
    case TSVM_COMPLEX64:
        return FROM_REAL(((const float *)data)[2 * at]);
    default:
        return FROM_REAL(((const double *)data)[2 * at]);
    }
}

TSVM_PORTABLE void NUMBER(tsvm_store)(tsvm_dtype dtype, void *data, int64_t at, number x) {
    switch (dtype) {
    case TSVM_BOOL8:
        ((uint8_t *)data)[at] = x != 0;
        break;
    case TSVM_UINT8:
    case TSVM_INT8:
        ((uint8_t *)data)[at] = (uint8_t)TO_INT32(x);
        break;
    case TSVM_UINT16:
    case TSVM_INT16:
        ((int16_t *)data)[at] = (int16_t)TO_INT32(x);
        break;
    case TSVM_INT32:
        ((int32_t *)data)[at] = TO_INT32(x);
        break;
    case TSVM_INT64:
        ((int64_t *)data)[at] = TO_INT64(x);
        break;
    case TSVM_UINT32:
        ((uint32_t *)data)[at] = (uint32_t)TO_INT64(x);
        break;
    case TSVM_UINT64:
        ((uint64_t *)data)[at] = TO_UINT64(x);
        break;
    case TSVM_FLOAT16:
        ((uint16_t *)data)[at] = tsvm_float_to_float16((float)x);
        break;
    case TSVM_BFLOAT16:
        ((uint16_t *)data)[at] = tsvm_float_to_bfloat16((float)x);
        break;
    case TSVM_FLOAT32:
        ((float *)data)[at] = (float)x;
        break;
    case TSVM_FLOAT64:
        ((double *)data)[at] = (double)x;
        break;
    case TSVM_COMPLEX64:
        ((float *)data)[2 * at] = (float)x;
        ((float *)data)[2 * at + 1] = 0;
        break;
    default:
        ((double *)data)[2 * at] = (double)x;
        ((double *)data)[2 * at + 1] = 0;
    }
}

#undef FROM_REAL
#undef TO_INT64
#undef TO_UINT64
#undef TO_INT32
