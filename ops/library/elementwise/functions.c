/* Elementary and special functions. */
#include "ops/compute/portable/special.h"
#include "ops/library/elementwise/handlers.h"

static tsvm_status *op_logit(tsvm_op_call *call) {
    tsvm_value margin = tsvm_of_float(tsvm_arg_float_or(call, 1, -1));
    return tsvm_return_formula(call, TSVM_MAP_LOGIT, (tsvm_value[]){call->args[0], margin});
}

/* The variant is the position of n. */
static tsvm_status *op_polygamma(tsvm_op_call *call) {
    tsvm_value n = call->args[call->op->variant], x = call->args[1 - call->op->variant];
    if (n.i < 0)
        return tsvm_error(TSVM_ERR_VALUE, "expected n of at least 0, but got %" PRId64, n.i);
    tsvm_tensor *out;
    TSVM_TRY(tsvm_elementwise(call, TSVM_MAP_POLYGAMMA, (tsvm_value[]){x, n}, 2, &out));
    return call->op->written ? tsvm_return_in_self(call, out) : tsvm_return_tensor(call, out);
}

static tsvm_status *op_mvlgamma(tsvm_op_call *call) {
    tsvm_tensor *x = tsvm_arg_tensor(call, 0), *sum, *term;
    int64_t p = tsvm_arg_int(call, 1);
    if (p < 1)
        return tsvm_error(TSVM_ERR_VALUE, "expected p of at least 1, but got %" PRId64, p);
    if (x->dtype == TSVM_BOOL8)
        return tsvm_error(TSVM_ERR_TYPE, "expected a tensor of numbers, but got bool");
    TSVM_TRY(tsvm_unary(call, TSVM_MAP_LGAMMA, x, &sum));
    for (int64_t j = 1; j < p; j++) {
        size_t mark = tsvm_exec_mark(call->exec);
        TSVM_TRY(tsvm_exec_poll(call->exec));
        TSVM_TRY(tsvm_binary_number(call, TSVM_MAP_SUB, x, tsvm_of_float((double)j / 2), &term));
        TSVM_TRY(tsvm_unary(call, TSVM_MAP_LGAMMA, term, &term));
        TSVM_TRY(tsvm_binary(call, TSVM_MAP_ADD, sum, term, &term));
        TSVM_TRY(tsvm_copy_into(call, sum, term));
        tsvm_exec_release_to(call->exec, mark);
    }
    tsvm_value constant = tsvm_of_float((double)p * (double)(p - 1) * log(M_PI) / 4);
    return tsvm_return_formula(call, TSVM_MAP_ADD, (tsvm_value[]){tsvm_of_tensor(sum), constant});
}

/* The variant is the family. */
static tsvm_status *op_polynomial(tsvm_op_call *call) {
    tsvm_value operands[] = {call->args[0], call->args[1], tsvm_of_int(call->op->variant)};
    return tsvm_return_formula(call, TSVM_MAP_POLYNOMIAL, operands);
}

const tsvm_op_def tsvm_function_ops[] = {
    {"aten::sqrt(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SQRT), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::rsqrt(Tensor self) -> Tensor", TSVM_FORMULA_ROW(RSQRT),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::exp(Tensor self) -> Tensor", TSVM_FORMULA_ROW(EXP), .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::exp2(Tensor self) -> Tensor", TSVM_FORMULA_ROW(EXP2)},
    {"aten::special_exp2(Tensor self) -> Tensor", TSVM_FORMULA_ROW(EXP2)},
    {"aten::expm1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(EXPM1),
     .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::special_expm1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(EXPM1)},
    {"aten::log(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LOG), .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::log2(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LOG2),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::log10(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LOG10),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::log1p(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LOG1P),
     .autocast = TSVM_AUTOCAST_FLOAT32, .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::special_log1p(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LOG1P)},
    {"aten::sin(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SIN), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::cos(Tensor self) -> Tensor", TSVM_FORMULA_ROW(COS)},
    {"aten::tan(Tensor self) -> Tensor", TSVM_FORMULA_ROW(TAN), .autocast = TSVM_AUTOCAST_FLOAT32,
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::sinh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SINH), .autocast = TSVM_AUTOCAST_FLOAT32,
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::cosh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(COSH),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::tanh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(TANH),
     .quantised = TSVM_MAPS_TO_SIGNED_UNIT, .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::asin(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ASIN), .autocast = TSVM_AUTOCAST_FLOAT32,
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::arcsin(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ASIN)},
    {"aten::acos(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ACOS),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::arccos(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ACOS)},
    {"aten::atan(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ATAN), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::arctan(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ATAN)},
    {"aten::asinh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ASINH),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::arcsinh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ASINH)},
    {"aten::acosh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ACOSH)},
    {"aten::arccosh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ACOSH)},
    {"aten::atanh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ATANH),
     .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::arctanh(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ATANH)},
    {"aten::atan2(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(ATAN2),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::arctan2(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(ATAN2)},
    {"aten::sinc(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SINC)},
    {"aten::special_sinc(Tensor self) -> Tensor", TSVM_FORMULA_ROW(SINC)},
    {"aten::deg2rad(Tensor self) -> Tensor", TSVM_FORMULA_ROW(DEG2RAD)},
    {"aten::rad2deg(Tensor self) -> Tensor", TSVM_FORMULA_ROW(RAD2DEG)},
    {"aten::logaddexp(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(LOGADDEXP)},
    {"aten::logaddexp2(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(LOGADDEXP2)},
    {"aten::xlogy.Tensor(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(XLOGY)},
    {"aten::xlogy.Scalar_Other(Tensor self, Scalar other) -> Tensor", TSVM_FORMULA_ROW(XLOGY)},
    {"aten::xlogy.Scalar_Self(Scalar self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(XLOGY)},
    {"aten::special_xlogy(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(XLOGY)},
    {"aten::special_xlogy.other_scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(XLOGY)},
    {"aten::special_xlogy.self_scalar(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(XLOGY)},
    {"aten::special_xlog1py(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(XLOG1PY)},
    {"aten::special_xlog1py.other_scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(XLOG1PY)},
    {"aten::special_xlog1py.self_scalar(Scalar self, Tensor other) -> Tensor",
     TSVM_FORMULA_ROW(XLOG1PY)},
    {"aten::logit(Tensor self, float? eps=None) -> Tensor", op_logit},
    {"aten::special_logit(Tensor self, float? eps=None) -> Tensor", op_logit},

    {"aten::erf(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERF), .sparse = TSVM_SPARSE_KEEPS_ZERO},
    {"aten::special_erf(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERF)},
    {"aten::erfc(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERFC)},
    {"aten::special_erfc(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERFC)},
    {"aten::erfinv(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERFINV),
     .autocast = TSVM_AUTOCAST_FLOAT32},
    {"aten::special_erfinv(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERFINV)},
    {"aten::special_erfcx(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ERFCX)},
    {"aten::special_ndtr(Tensor self) -> Tensor", TSVM_FORMULA_ROW(NDTR)},
    {"aten::special_ndtri(Tensor self) -> Tensor", TSVM_FORMULA_ROW(NDTRI)},
    {"aten::special_log_ndtr(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LOG_NDTR)},
    {"aten::special_entr(Tensor self) -> Tensor", TSVM_FORMULA_ROW(ENTR)},
    {"aten::lgamma(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LGAMMA)},
    {"aten::special_gammaln(Tensor self) -> Tensor", TSVM_FORMULA_ROW(LGAMMA)},
    {"aten::digamma(Tensor self) -> Tensor", TSVM_FORMULA_ROW(DIGAMMA)},
    {"aten::special_digamma(Tensor self) -> Tensor", TSVM_FORMULA_ROW(DIGAMMA)},
    {"aten::special_psi(Tensor self) -> Tensor", TSVM_FORMULA_ROW(DIGAMMA)},
    {"aten::polygamma(int n, Tensor self) -> Tensor", op_polygamma},
    {"aten::special_polygamma(int n, Tensor self) -> Tensor", op_polygamma},
    {"aten::polygamma_(Tensor(a!) self, int n) -> Tensor(a!)", op_polygamma, 0, 1},
    {"aten::mvlgamma(Tensor self, int p) -> Tensor", op_mvlgamma},
    {"aten::special_multigammaln(Tensor self, int p) -> Tensor", op_mvlgamma},
    {"aten::special_zeta(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(ZETA)},
    {"aten::special_zeta.other_scalar(Tensor self, Scalar other) -> Tensor",
     TSVM_FORMULA_ROW(ZETA)},
    {"aten::special_zeta.self_scalar(Scalar self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(ZETA)},
    {"aten::igamma(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(IGAMMA)},
    {"aten::special_gammainc(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(IGAMMA)},
    {"aten::igammac(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(IGAMMAC)},
    {"aten::special_gammaincc(Tensor self, Tensor other) -> Tensor", TSVM_FORMULA_ROW(IGAMMAC)},
    {"aten::i0(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I0)},
    {"aten::special_i0(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I0)},
    {"aten::special_modified_bessel_i0(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I0)},
    {"aten::special_i0e(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I0E)},
    {"aten::special_i1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I1)},
    {"aten::special_modified_bessel_i1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I1)},
    {"aten::special_i1e(Tensor self) -> Tensor", TSVM_FORMULA_ROW(I1E)},
    {"aten::special_modified_bessel_k0(Tensor self) -> Tensor", TSVM_FORMULA_ROW(K0)},
    {"aten::special_modified_bessel_k1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(K1)},
    {"aten::special_scaled_modified_bessel_k0(Tensor x) -> Tensor", TSVM_FORMULA_ROW(K0E)},
    {"aten::special_scaled_modified_bessel_k1(Tensor x) -> Tensor", TSVM_FORMULA_ROW(K1E)},
    {"aten::special_bessel_j0(Tensor self) -> Tensor", TSVM_FORMULA_ROW(J0)},
    {"aten::special_bessel_j1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(J1)},
    {"aten::special_bessel_y0(Tensor self) -> Tensor", TSVM_FORMULA_ROW(Y0)},
    {"aten::special_bessel_y1(Tensor self) -> Tensor", TSVM_FORMULA_ROW(Y1)},
    {"aten::special_spherical_bessel_j0(Tensor x) -> Tensor", TSVM_FORMULA_ROW(SPHERICAL_J0)},
    {"aten::special_airy_ai(Tensor x) -> Tensor", TSVM_FORMULA_ROW(AIRY_AI)},

    {"aten::special_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_T},
    {"aten::special_chebyshev_polynomial_t.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_T},
    {"aten::special_chebyshev_polynomial_t.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_T},
    {"aten::special_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_U},
    {"aten::special_chebyshev_polynomial_u.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_U},
    {"aten::special_chebyshev_polynomial_u.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_U},
    {"aten::special_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_V},
    {"aten::special_chebyshev_polynomial_v.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_V},
    {"aten::special_chebyshev_polynomial_v.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_V},
    {"aten::special_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_W},
    {"aten::special_chebyshev_polynomial_w.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_W},
    {"aten::special_chebyshev_polynomial_w.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_CHEBYSHEV_W},
    {"aten::special_shifted_chebyshev_polynomial_t(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_T},
    {"aten::special_shifted_chebyshev_polynomial_t.x_scalar(Scalar x, Tensor n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_T},
    {"aten::special_shifted_chebyshev_polynomial_t.n_scalar(Tensor x, Scalar n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_T},
    {"aten::special_shifted_chebyshev_polynomial_u(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_U},
    {"aten::special_shifted_chebyshev_polynomial_u.x_scalar(Scalar x, Tensor n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_U},
    {"aten::special_shifted_chebyshev_polynomial_u.n_scalar(Tensor x, Scalar n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_U},
    {"aten::special_shifted_chebyshev_polynomial_v(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_V},
    {"aten::special_shifted_chebyshev_polynomial_v.x_scalar(Scalar x, Tensor n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_V},
    {"aten::special_shifted_chebyshev_polynomial_v.n_scalar(Tensor x, Scalar n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_V},
    {"aten::special_shifted_chebyshev_polynomial_w(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_W},
    {"aten::special_shifted_chebyshev_polynomial_w.x_scalar(Scalar x, Tensor n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_W},
    {"aten::special_shifted_chebyshev_polynomial_w.n_scalar(Tensor x, Scalar n) -> Tensor",
     op_polynomial, TSVM_OP_NO_DERIVATIVE, TSVM_SHIFTED + TSVM_CHEBYSHEV_W},
    {"aten::special_hermite_polynomial_h(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_HERMITE_H},
    {"aten::special_hermite_polynomial_h.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_HERMITE_H},
    {"aten::special_hermite_polynomial_h.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_HERMITE_H},
    {"aten::special_hermite_polynomial_he(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_HERMITE_HE},
    {"aten::special_hermite_polynomial_he.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_HERMITE_HE},
    {"aten::special_hermite_polynomial_he.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_HERMITE_HE},
    {"aten::special_laguerre_polynomial_l(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_LAGUERRE_L},
    {"aten::special_laguerre_polynomial_l.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_LAGUERRE_L},
    {"aten::special_laguerre_polynomial_l.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_LAGUERRE_L},
    {"aten::special_legendre_polynomial_p(Tensor x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_LEGENDRE_P},
    {"aten::special_legendre_polynomial_p.x_scalar(Scalar x, Tensor n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_LEGENDRE_P},
    {"aten::special_legendre_polynomial_p.n_scalar(Tensor x, Scalar n) -> Tensor", op_polynomial,
     TSVM_OP_NO_DERIVATIVE, TSVM_LEGENDRE_P},
    {0},
};
