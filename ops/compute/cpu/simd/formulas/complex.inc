/* The vector forms of formulas over one complex dtype. Even lanes hold the real parts, and a real
 * result is in those. */

#define PART_LANES PER_DTYPE(1, 2) /* floats in a part */

VEC_INLINE rmask is_imaginary(void) {
    return (rmask)((vec_lane_numbers() & PART_LANES) != 0);
}
VEC_INLINE rvec swapped(rvec z) {
    return (rvec)VEC_SHUFFLE((vec)z, (vec)z, VEC_PICK_PARTNER, PART_LANES);
}
VEC_INLINE rvec conjugate(rvec z) {
    return (rvec)((rmask)z ^ (is_imaginary() & (rmask)SPLAT(-0.0)));
}
/* From the real parts of both. */
VEC_INLINE rvec from_parts(rvec real_part, rvec imaginary_part) {
    return V(select)(is_imaginary(), swapped(imaginary_part), real_part);
}

/* Each product is rounded before it is added, so that z conj(z) is exactly real. */
VEC_INLINE rvec complex_product(rvec a, rvec b) {
    rvec straight = a * b, crossed = a * swapped(b);
    return from_parts(straight, crossed) + from_parts(-swapped(straight), swapped(crossed));
}

VEC_SHARED rvec polar(rvec size, rvec angle) {
    angle = from_parts(angle, angle);
    reduced_angle reduced = reduce_angle(angle);
    rvec y = in_quadrant(reduced, reduced.quadrant + (~is_imaginary() & 1));
    y = unless(reduced.is_far & is_imaginary(), MATH(sin), angle, y);
    y = unless(reduced.is_far & ~is_imaginary(), MATH(cos), angle, y);
    return V(select)(is_imaginary() & (angle == 0), SPLAT(0), from_parts(size, size) * y);
}

// clang-format off
#define COMPLEX_FORMULAS(X)                                                                        \
    X(MUL,     2, complex_product(a, b))                                                           \
    X(SQUARE,  1, complex_product(a, a))                                                           \
    X(CONJ,    1, conjugate(a))                                                                    \
    X(ABS,     1, hypotenuse(a, swapped(a)))                                                       \
    X(ANGLE,   1, direction(swapped(a), a))                                                        \
    X(COMPLEX, 2, from_parts(a, b))                                                                \
    X(POLAR,   2, polar(a, b))                                                                     \
    X(EXP,     1, polar(V(exp)(a), swapped(a)))
// clang-format on

#define DEFINE_KERNEL(name, count, result)                                                         \
    DEFINE_FORMULA_KERNEL(complex_##name, rvec, count, result)
COMPLEX_FORMULAS(DEFINE_KERNEL)

static tsvm_formula_kernel *find_complex_kernel(tsvm_formula formula) {
    switch (formula) {
#define KERNEL_CASE(name, count, result)                                                           \
    case TSVM_MAP_##name:                                                                          \
        return complex_##name;
        COMPLEX_FORMULAS(KERNEL_CASE)
    case TSVM_MAP_ADD:
    case TSVM_MAP_SUB:
    case TSVM_MAP_NEG:
        return find_real_kernel(formula);
    default:
        return NULL;
    }
}
