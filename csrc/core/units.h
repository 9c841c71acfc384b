// Exact changes of a time's unit. A time is a count of *ticks* of its unit.
#ifndef GP_CORE_UNITS_H
#define GP_CORE_UNITS_H

#include "core/dtype.h"

typedef __int128 gp_i128;

// The whole part of a real number, and whether there is more.
typedef struct gp_floor {
    gp_i128 whole;
    bool has_fraction;
} gp_floor;

GP_INLINE bool gp_fits_64_bits(gp_i128 x) { return x == (int64_t)x; }

// Rounds toward zero. Dividing in 128 bits is slow, and seldom needed.
GP_INLINE gp_i128 gp_wide_quotient(gp_i128 a, gp_i128 b) {
    const bool is_narrow = gp_fits_64_bits(a) && gp_fits_64_bits(b) && a != INT64_MIN;
    return is_narrow ? (int64_t)a / (int64_t)b : a / b;
}

// The divisor is positive.
GP_INLINE gp_floor gp_floor_divide(gp_floor x, int64_t divisor) {
    if (divisor == 1) return x;
    const gp_i128 quotient = gp_wide_quotient(x.whole, divisor);
    const int64_t rest = (int64_t)(x.whole - quotient * divisor);
    const gp_floor result = {quotient - (rest < 0), x.has_fraction || rest != 0};
    return result;
}

// ---- The Gregorian calendar, from January 1970. It repeats after an *era* of 400 years. ----

enum { GP_ERA_MONTHS = 4800, GP_ERA_DAYS = 146097 };

// The first day of a month in the era that starts in 1970, or of the month after it.
GP_INLINE int gp_first_day_in_era(int month) {
    // Counting from March 1600 puts each leap day at the end of a year.
    const int since = month + 370 * 12 - 2;
    const int years = since / 12;
    const int days_to_1970 = 135080;
    return 365 * years + years / 4 - years / 100 + years / 400 + (since % 12 * 153 + 2) / 5 -
           days_to_1970;
}

GP_INLINE gp_floor gp_days_of_months(gp_floor months) {
    const gp_i128 era = gp_floor_divide(months, GP_ERA_MONTHS).whole;
    const int month = (int)(months.whole - era * GP_ERA_MONTHS);
    const gp_floor days = {era * GP_ERA_DAYS + gp_first_day_in_era(month), false};
    return days;
}

GP_INLINE gp_floor gp_months_of_days(gp_floor days) {
    const gp_i128 era = gp_floor_divide(days, GP_ERA_DAYS).whole;
    const int day = (int)(days.whole - era * GP_ERA_DAYS);
    int month = day * GP_ERA_MONTHS / GP_ERA_DAYS + 1; // at most two too many
    while (gp_first_day_in_era(month) > day) month--;
    const gp_floor months = {era * GP_ERA_MONTHS + month,
                             days.has_fraction || gp_first_day_in_era(month) != day};
    return months;
}

GP_INLINE gp_floor gp_in_unit(int64_t ticks, const gp_unit_change *unit) {
    gp_floor x = {ticks, false};
    if (unit->months_in != 0) {
        x.whole *= unit->months_in;
        x = gp_days_of_months(x);
        // A product that would overflow is far outside any range, and so is this bound's.
        const gp_i128 bound = ((gp_i128)1 << 126) / unit->numerator;
        x.whole = x.whole > bound ? bound : x.whole < -bound ? -bound : x.whole;
    }
    x.whole *= unit->numerator;
    x = gp_floor_divide(x, unit->denominator);
    return unit->months_out == 0 ? x : gp_floor_divide(gp_months_of_days(x), unit->months_out);
}

#endif
