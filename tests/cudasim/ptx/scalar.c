/* Instructions that run one lane at a time: conversions, carries, packing and shuffles. */
#include <fenv.h>
#include <float.h>
#include <math.h>

#include "tests/cudasim/ptx/machine.h"

static double half_to_real(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double magnitude = exponent == 31 ? (fraction ? NAN : INFINITY)
                       : exponent     ? ldexp(fraction + 1024, exponent - 25)
                                      : ldexp(fraction, -24);
    return bits >> 15 ? -magnitude : magnitude;
}

static uint16_t real_to_half(double real) {
    uint16_t sign = signbit(real) ? 0x8000 : 0;
    double magnitude = fabs(real);
    if (!(magnitude < 65520))
        return isnan(real) ? 0x7FFF : sign | 0x7C00;
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    return sign | (((exponent + 14) << 10) + (int)nearbyint(ldexp(magnitude, 10 - exponent)));
}

typedef union {
    uint64_t u64;
    uint32_t u32;
    double f64;
    float f32;
} word;

double ptx_bits_to_real(ptx_type type, uint64_t bits) {
    if (type.bytes == 2)
        return half_to_real((uint16_t)bits);
    return type.bytes == 4 ? (word){.u32 = (uint32_t)bits}.f32 : (word){.u64 = bits}.f64;
}

uint64_t ptx_real_to_bits(ptx_type type, double real) {
    if (type.bytes == 2)
        return real_to_half(real);
    return type.bytes == 4 ? (word){.f32 = (float)real}.u32 : (word){.f64 = real}.u64;
}

static void set_rounding(ptx_rounding rounding) {
    static const int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    fesetround(modes[rounding]);
}

static double flushed(double real) {
    return fabs(real) < FLT_MIN ? copysign(0, real) : real;
}

/* NaN becomes 0. */
static double saturated(double real) {
    return real > 1 ? 1 : real > 0 ? real : 0;
}

void ptx_compute_adjusted(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_row inputs[3], result;
    for (int i = 0; i < 3; i++) {
        inputs[i] = *ptx_row_of(warp, op->in[i]);
        for (int lane = 0; op->flush && lane < LANES; lane++)
            inputs[i].f32[lane] = (float)flushed(inputs[i].f32[lane]);
    }
    if (op->rounding)
        set_rounding(op->rounding);
    op->compute(&result, &inputs[0], &inputs[1], &inputs[2], &inputs[2]);
    if (op->rounding)
        set_rounding(ROUND_NEAREST);
    bool is_test = !strncmp(op->text, "set", 3);
    FOR_LANES(lane, lanes) {
        if (op->flush && !is_test)
            result.f32[lane] = (float)flushed(result.f32[lane]);
        if (op->saturate)
            result.f32[lane] = (float)saturated(result.f32[lane]);
        ptx_put(warp, op->out[0], lane, op->out[0].wide ? result.u64[lane] : result.u32[lane]);
    }
}

static __int128 clamp_to(ptx_type type, __int128 number) {
    __int128 limit = (__int128)1 << (8 * type.bytes - (type.kind == 's'));
    __int128 least = type.kind == 's' ? -limit : 0;
    return number < least ? least : number >= limit ? limit - 1 : number;
}

/* Out of range saturates. NaN gives 0 from a float to 32 bits or fewer, and else the top bit. */
static uint64_t real_to_integer(const ptx_instruction *op, double real) {
    if (isnan(real))
        return op->source_type.bytes == 8 || op->type.bytes == 8
                   ? (uint64_t)1 << (8 * op->type.bytes - 1)
                   : 0;
    return (uint64_t)clamp_to(op->type, (__int128)fmin(fmax(real, -0x1p65), 0x1p65));
}

static uint64_t convert_real(const ptx_instruction *op, double real) {
    if (op->flush && op->source_type.bytes == 4)
        real = flushed(real);
    if (op->integral)
        real = nearbyint(real);
    if (op->type.kind != 'f')
        return real_to_integer(op, real);
    if (op->flush && op->type.bytes == 4)
        real = flushed(real);
    return ptx_real_to_bits(op->type, op->saturate ? saturated(real) : real);
}

static uint64_t convert_integer(const ptx_instruction *op, uint64_t bits) {
    bool is_signed = op->source_type.kind == 's';
    if (op->type.kind != 'f')
        return op->saturate
                   ? (uint64_t)clamp_to(op->type, is_signed ? (int64_t)bits : (__int128)bits)
                   : bits;
    /* Going through double would round twice. */
    if (op->type.bytes == 4)
        return ptx_real_to_bits(op->type, is_signed ? (float)(int64_t)bits : (float)bits);
    return ptx_real_to_bits(op->type, is_signed ? (double)(int64_t)bits : (double)bits);
}

void ptx_convert(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    if (op->rounding)
        set_rounding(op->rounding);
    FOR_LANES(lane, lanes) {
        uint64_t bits = ptx_extend(op->source_type, ptx_get(warp, op->in[0], lane));
        bits = op->source_type.kind == 'f'
                   ? convert_real(op, ptx_bits_to_real(op->source_type, bits))
                   : convert_integer(op, bits);
        ptx_put(warp, op->out[0], lane, ptx_extend(op->type, bits));
    }
    if (op->rounding)
        set_rounding(ROUND_NEAREST);
}

static uint16_t real_to_bfloat16(float real) {
    if (isnan(real))
        return 0x7FFF;
    int last_place = (fabsf(real) < FLT_MIN || isinf(real) ? -126 : ilogbf(real)) - 7;
    return (word){.f32 = (float)ldexp(nearbyint(ldexp(real, -last_place)), last_place)}.u32 >> 16;
}

/* The first input gives the upper half. */
void ptx_convert_pair(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    FOR_LANES(lane, lanes) {
        uint32_t bits = 0;
        for (int i = 0; i < 2; i++) {
            float real = ptx_row_of(warp, op->in[i])->f32[lane];
            bits = bits << 16 | (op->is_bfloat16 ? real_to_bfloat16(real) : real_to_half(real));
        }
        ptx_put(warp, op->out[0], lane, bits);
    }
}

void ptx_carry(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_type bits = {'u', op->type.bytes};
    uint32_t *carries = warp->registers[ROW_CARRY].u32;
    FOR_LANES(lane, lanes) {
        uint64_t a = ptx_get(warp, op->in[0], lane), b = ptx_get(warp, op->in[1], lane);
        if (op->mode == MODE_LOW_PRODUCT || op->mode == MODE_HIGH_PRODUCT) {
            a = ptx_extend(op->type, a), b = ptx_extend(op->type, b);
            unsigned __int128 product = op->type.kind == 's'
                                            ? (unsigned __int128)((__int128)(int64_t)a * (int64_t)b)
                                            : (unsigned __int128)a * b;
            a = (uint64_t)(product >> (op->mode == MODE_HIGH_PRODUCT ? 8 * bits.bytes : 0));
            b = ptx_get(warp, op->in[2], lane);
        }
        __int128 left = ptx_extend(bits, a);
        __int128 right = (__int128)ptx_extend(bits, b) + (op->carry_in ? carries[lane] : 0);
        __int128 total = op->mode == MODE_SUBTRACT ? left - right : left + right;
        if (op->carry_out)
            carries[lane] = total >> 8 * bits.bytes != 0;
        ptx_put(warp, op->out[0], lane, (uint64_t)total);
    }
}

void ptx_pack(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_type part = {'u', op->type.bytes / op->count};
    FOR_LANES(lane, lanes) {
        uint64_t bits = 0;
        for (uint32_t i = 0; i < op->count; i++)
            bits |= ptx_extend(part, ptx_get(warp, op->in[i], lane)) << 8 * part.bytes * i;
        ptx_put(warp, op->out[0], lane, bits);
    }
}

void ptx_unpack(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    ptx_type part = {'u', op->type.bytes / op->count};
    FOR_LANES(lane, lanes) {
        uint64_t bits = ptx_get(warp, op->in[0], lane);
        for (uint32_t i = 0; i < op->count; i++)
            ptx_put(warp, op->out[i], lane, ptx_extend(part, bits >> 8 * part.bytes * i));
    }
}

void ptx_shuffle(ptx_warp *warp, const ptx_instruction *op, uint32_t lanes) {
    uint32_t values[LANES];
    memcpy(values, ptx_row_of(warp, op->in[0])->u32, sizeof values);
    FOR_LANES(lane, lanes) {
        int own = (int)lane, step = (int)ptx_get(warp, op->in[1], lane) & 31;
        int control = (int)ptx_get(warp, op->in[2], lane), segment = control >> 8 & 31;
        int bound = (own & segment) | (control & 31 & ~segment);
        int source = op->mode == MODE_UP          ? own - step
                     : op->mode == MODE_DOWN      ? own + step
                     : op->mode == MODE_BUTTERFLY ? own ^ step
                                                  : (own & segment) | (step & ~segment);
        bool in_range = op->mode == MODE_UP ? source >= bound : source <= bound;
        if (!in_range)
            source = own;
        if (!((lanes & ptx_get(warp, op->in[3], lane)) >> source & 1))
            ptx_fault(warp, op, lane, PTX_LAUNCH_FAILED,
                      "a shuffle reads lane %d, which takes no part in it", source);
        ptx_put(warp, op->out[0], lane, values[source]);
        ptx_put(warp, op->out[1], lane, in_range);
    }
}
