// Written by tools/fit_polynomials.py.
#ifndef GP_CORE_ELEMENTARY_POLYNOMIALS_H
#define GP_CORE_ELEMENTARY_POLYNOMIALS_H

#include <math.h>

#include "core/dtype.h"

// exp x = 1 + x + x^2 P(x), for x in [-0.3467, 0.3468]. P is within 1.4e-09.
GP_INLINE float gp_exp_polynomial_f32(float x) {
    float p = 0.00019891777F;
    p = fmaf(p, x, 0.0013933687F);
    p = fmaf(p, x, 0.00833331F);
    p = fmaf(p, x, 0.041666463F);
    p = fmaf(p, x, 0.16666667F);
    p = fmaf(p, x, 0.5F);
    return p;
}

// exp x = 1 + x + x^2 P(x), for x in [-0.3467, 0.3468]. P is within 1.4e-18.
GP_INLINE double gp_exp_polynomial_f64(double x) {
    double p = 2.091560293746624e-09;
    p = fma(p, x, 2.5105260854637026e-08);
    p = fma(p, x, 2.755727117457349e-07);
    p = fma(p, x, 2.7557255294799347e-06);
    p = fma(p, x, 2.4801587327845218e-05);
    p = fma(p, x, 0.00019841269874903766);
    p = fma(p, x, 0.001388888888888289);
    p = fma(p, x, 0.008333333333326112);
    p = fma(p, x, 0.04166666666666667);
    p = fma(p, x, 0.1666666666666667);
    p = fma(p, x, 0.5);
    return p;
}

// log(1 + x) = x + x^2 P(x), for x in [-0.2929, 0.4143]. P is within 3.1e-08.
GP_INLINE float gp_log_polynomial_f32(float x) {
    float p = -0.07671612F;
    p = fmaf(p, x, 0.12722076F);
    p = fmaf(p, x, -0.13127966F);
    p = fmaf(p, x, 0.14204954F);
    p = fmaf(p, x, -0.16626619F);
    p = fmaf(p, x, 0.2000123F);
    p = fmaf(p, x, -0.2500078F);
    p = fmaf(p, x, 0.3333333F);
    p = fmaf(p, x, -0.49999997F);
    return p;
}

// log(1 + x) = x + x^2 P(x), for x in [-0.2929, 0.4143]. P is within 1.0e-17.
GP_INLINE double gp_log_polynomial_f64(double x) {
    double p = -0.024310502922944847;
    p = fma(p, x, 0.056462116590528875);
    p = fma(p, x, -0.06207684334006673);
    p = fma(p, x, 0.05408785334509575);
    p = fma(p, x, -0.05349317682413385);
    p = fma(p, x, 0.05824960772980703);
    p = fma(p, x, -0.0626684850593613);
    p = fma(p, x, 0.06673756524916424);
    p = fma(p, x, -0.0714218068851261);
    p = fma(p, x, 0.0769184569851225);
    p = fma(p, x, -0.0833334170615695);
    p = fma(p, x, 0.09090926538008227);
    p = fma(p, x, -0.10000000298913488);
    p = fma(p, x, 0.11111110729592188);
    p = fma(p, x, -0.12499999988129731);
    p = fma(p, x, 0.14285714290230617);
    p = fma(p, x, -0.16666666666810093);
    p = fma(p, x, 0.19999999999975512);
    p = fma(p, x, -0.2499999999999943);
    p = fma(p, x, 0.3333333333333337);
    p = fma(p, x, -0.5);
    return p;
}

// sin y = y + y^3 P(x) with x = y^2, for x in [0, 0.624]. P is within 2.1e-08.
GP_INLINE float gp_sin_polynomial_f32(float x) {
    float p = -0.00019584973F;
    p = fmaf(p, x, 0.008332735F);
    p = fmaf(p, x, -0.16666664F);
    return p;
}

// sin y = y + y^3 P(x) with x = y^2, for x in [0, 0.624]. P is within 2.2e-17.
GP_INLINE double gp_sin_polynomial_f64(double x) {
    double p = 1.5916503013973316e-10;
    p = fma(p, x, -2.505110914139132e-08);
    p = fma(p, x, 2.755731599298562e-06);
    p = fma(p, x, -0.00019841269836546116);
    p = fma(p, x, 0.008333333333330807);
    p = fma(p, x, -0.16666666666666666);
    return p;
}

// cos y = 1 - x / 2 + x^2 P(x) with x = y^2, for x in [0, 0.624]. P is within 2.1e-09.
GP_INLINE float gp_cos_polynomial_f32(float x) {
    float p = 2.4545017e-05F;
    p = fmaf(p, x, -0.001388829F);
    p = fmaf(p, x, 0.041666664F);
    return p;
}

// cos y = 1 - x / 2 + x^2 P(x) with x = y^2, for x in [0, 0.624]. P is within 1.4e-18.
GP_INLINE double gp_cos_polynomial_f64(double x) {
    double p = -1.1381615032832243e-11;
    p = fma(p, x, 2.087613206524399e-09);
    p = fma(p, x, -2.755731720318646e-07);
    p = fma(p, x, 2.480158729863278e-05);
    p = fma(p, x, -0.0013888888888887309);
    p = fma(p, x, 0.041666666666666664);
    return p;
}

// arctan y = y + y^3 P(x) with x = y^2, for x in [0, 1]. P is within 1.6e-08.
GP_INLINE float gp_arctan_polynomial_f32(float x) {
    float p = -0.0023869972F;
    p = fmaf(p, x, 0.013507771F);
    p = fmaf(p, x, -0.03587154F);
    p = fmaf(p, x, 0.06250169F);
    p = fmaf(p, x, -0.0865688F);
    p = fmaf(p, x, 0.110337645F);
    p = fmaf(p, x, -0.14278568F);
    p = fmaf(p, x, 0.1999974F);
    p = fmaf(p, x, -0.3333333F);
    return p;
}

// arctan y = y + y^3 P(x) with x = y^2, for x in [0, 1]. P is within 5.0e-18.
GP_INLINE double gp_arctan_polynomial_f64(double x) {
    double p = -1.1832505417555692e-05;
    p = fma(p, x, 0.0001368724853148122);
    p = fma(p, x, -0.0007518472526973822);
    p = fma(p, x, 0.002622977891906089);
    p = fma(p, x, -0.006575683344151699);
    p = fma(p, x, 0.012756172907694298);
    p = fma(p, x, -0.020238706986393514);
    p = fma(p, x, 0.027567942297344678);
    p = fma(p, x, -0.033750132001619734);
    p = fma(p, x, 0.03872640214042632);
    p = fma(p, x, -0.04308119655330471);
    p = fma(p, x, 0.04752086773576656);
    p = fma(p, x, -0.05261265735709454);
    p = fma(p, x, 0.05882074956371294);
    p = fma(p, x, -0.06666636435777692);
    p = fma(p, x, 0.07692305354678655);
    p = fma(p, x, -0.09090908969557403);
    p = fma(p, x, 0.11111111107234799);
    p = fma(p, x, -0.14285714285648404);
    p = fma(p, x, 0.19999999999999554);
    p = fma(p, x, -0.3333333333333333);
    return p;
}

// 2 arctanh y = 2 y + 2 y^3 / 3 + y^5 P(x) with x = y^2, for x in [0, 0.0295]. P is within 1.9e-18.
GP_INLINE double gp_arctanh_polynomial_f64(double x) {
    double p = 0.11725771221811145;
    p = fma(p, x, 0.11705988156500907);
    p = fma(p, x, 0.13334813971292003);
    p = fma(p, x, 0.15384594791762352);
    p = fma(p, x, 0.1818181833699257);
    p = fma(p, x, 0.2222222222164882);
    p = fma(p, x, 0.2857142857142938);
    p = fma(p, x, 0.4);
    return p;
}

// log2(1 + x) = x P(x), for x in [-0.2929, 0.4143]. P is within 3.1e-11.
GP_INLINE double gp_rough_log2_polynomial_f64(double x) {
    double p = 0.07550851685617492;
    p = fma(p, x, -0.14143211059210187);
    p = fma(p, x, 0.14495740663478168);
    p = fma(p, x, -0.14349456178777006);
    p = fma(p, x, 0.15878298456237083);
    p = fma(p, x, -0.180270622435348);
    p = fma(p, x, 0.20617285482586878);
    p = fma(p, x, -0.24045435413093044);
    p = fma(p, x, 0.28853739395705896);
    p = fma(p, x, -0.36067365501742055);
    p = fma(p, x, 0.48089836017986687);
    p = fma(p, x, -0.721347520964598);
    p = fma(p, x, 1.4426950408708725);
    return p;
}

// 2^x = 1 + x P(x), for x in [-0.5, 0.5001]. P is within 1.7e-10.
GP_INLINE double gp_rough_exp2_polynomial_f64(double x) {
    double p = 1.5297796631648888e-05;
    p = fma(p, x, 0.00015461456740989337);
    p = fma(p, x, 0.0013333500913919954);
    p = fma(p, x, 0.00961805664841506);
    p = fma(p, x, 0.05550410885007525);
    p = fma(p, x, 0.24022650922429906);
    p = fma(p, x, 0.693147180559832);
    return p;
}

#endif
