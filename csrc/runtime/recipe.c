// NumPy's dtype rules for reductions and scans, and the choice of a fold for each operation.
#include "runtime/recipe.h"

#include "core/order.h"
#include "runtime/engine.h"

// These two pick a member of a family of folds. They rely on the order of the rows in core/fold.h.
static gp_fold by_width(gp_fold narrowest, gp_dtype dtype) {
    return (gp_fold)(narrowest + gp_ceil_log2(gp_dtype_size(dtype)));
}

static gp_fold by_precision(gp_fold of_f16, gp_dtype dtype) {
    static const int place[] = {
        [GP_F16] = 0, [GP_BF16] = 1, [GP_F32] = 2, [GP_F64] = 3, [GP_C64] = 4, [GP_C128] = 5};
    return (gp_fold)(of_f16 + place[dtype]);
}

static bool is_half(gp_dtype dtype) { return dtype == GP_F16 || dtype == GP_BF16; }

static bool is_complex(gp_dtype dtype) { return gp_dtype_kind(dtype) == 'c'; }

static bool is_storage_only(gp_dtype dtype) { return dtype == GP_E4M3 || dtype == GP_E5M2; }

static gp_dtype real_part(gp_dtype dtype) {
    return dtype == GP_C64 ? GP_F32 : dtype == GP_C128 ? GP_F64 : dtype;
}

static uint64_t sign_bit(gp_dtype dtype) { return 1ULL << (8 * gp_dtype_size(dtype) - 1); }

// A dtype that is only moved, whose element holds two of `dtype`.
static gp_dtype pair_of(gp_dtype dtype) {
    static const gp_dtype pairs[] = {GP_U16, GP_U32, GP_U64, GP_C128};
    return pairs[gp_ceil_log2(gp_dtype_size(dtype))];
}

static bool is_product(gp_operation operation) {
    return operation == GP_MUL || operation == GP_NANPROD;
}

// Whether the sum of a line of integers is sure to fit in 64 bits.
static bool sum_fits(const gp_request *request) {
    return 8 * gp_dtype_size(request->input) + gp_bit_length(request->length) < 64;
}

gp_dtype gp_default_result(gp_operation operation, gp_dtype input) {
    const bool inexact = gp_dtype_is_inexact(input);
    switch (operation) {
    case GP_ADD:
    case GP_MUL:
    case GP_NANPROD:
    case GP_NANSUM: return inexact ? input : gp_dtype_kind(input) == 'u' ? GP_U64 : GP_I64;
    case GP_LOGSUMEXP:
    case GP_SIGNED_LOGSUMEXP:
    case GP_MEAN:
    case GP_NANMEAN: return inexact ? input : GP_F64;
    case GP_MOMENTS: return GP_F64;
    case GP_VAR:
    case GP_NANVAR:
    case GP_NANSTD:
    case GP_STD: return inexact ? real_part(input) : GP_F64;
    case GP_SOFTMAX:
    case GP_LOG_SOFTMAX: return inexact ? input : gp_as_precise_as(GP_F16, input);
    case GP_ANY:
    case GP_ALL: return GP_BOOL;
    case GP_ARGMIN:
    case GP_ARGMAX:
    case GP_NANARGMIN:
    case GP_NANARGMAX:
    case GP_COUNT_NONZERO: return GP_I64;
    default: return input;
    }
}

gp_dtype gp_as_precise_as(gp_dtype dtype, gp_dtype other) {
    if (other == dtype || other == GP_TIME || is_storage_only(other) || is_storage_only(dtype))
        return dtype;
    // As in NumPy, a float holds the integers of half its size.
    const int size = gp_dtype_size(real_part(other)) * (gp_dtype_is_inexact(other) ? 1 : 2);
    if (size >= 8) return is_complex(dtype) ? GP_C128 : GP_F64;
    return is_half(dtype) && (size == 4 || is_half(other)) ? GP_F32 : dtype;
}

gp_dtype gp_result_for_out(const gp_request *request, gp_dtype out) {
    const gp_operation operation = request->operation;
    const gp_dtype usual = gp_default_result(operation, request->input);
    const bool adds = operation == GP_ADD || operation == GP_NANSUM;
    const bool rounds =
        adds || operation == GP_MUL || (operation >= GP_MEAN && operation <= GP_NANSTD);
    if (!rounds || usual == GP_TIME) return usual;
    if (gp_dtype_is_inexact(usual)) return gp_as_precise_as(usual, out);
    // Integers must not wrap on their way to a float.
    const bool stays_exact = adds && sum_fits(request) && !request->has_initial;
    return gp_dtype_is_inexact(out) && !stays_exact ? GP_F64 : usual;
}

static bool choose(gp_recipe *recipe, gp_fold fold, gp_dtype reads) {
    recipe->spec.fold = fold;
    recipe->reads = reads;
    return true;
}

static bool bitwise(gp_operation operation, gp_dtype dtype, gp_recipe *recipe) {
    if (dtype != GP_BOOL && !gp_dtype_is_integer(dtype)) return false;
    recipe->spec.params.key = gp_bitwise_key(dtype, operation == GP_AND);
    return choose(recipe, by_width(operation == GP_XOR ? GP_FOLD_xor8 : GP_FOLD_or8, dtype), dtype);
}

static bool extreme(const gp_request *request, gp_recipe *recipe) {
    const gp_operation operation = request->operation;
    const bool position = gp_operation_finds_position(operation);
    const bool smallest = operation == GP_MIN || operation == GP_NANMIN || operation == GP_ARGMIN ||
                          operation == GP_NANARGMIN;
    const bool nan_loses = operation == GP_NANMIN || operation == GP_NANMAX ||
                           operation == GP_NANARGMIN || operation == GP_NANARGMAX;
    const gp_dtype dtype = position ? request->input : request->result;
    if (is_complex(dtype) || (dtype == GP_TIME) != (request->input == GP_TIME)) return false;
    recipe->spec.params.key = gp_ordering_key(dtype, smallest, !nan_loses);
    if (operation == GP_MINMAX) {
        recipe->writes = pair_of(dtype);
        return choose(recipe, by_width(GP_FOLD_bounds8, dtype), dtype);
    }
    const int size = gp_dtype_size(dtype);
    if (request->has_mask && size >= 4)
        return choose(recipe, size == 4 ? GP_FOLD_masked_max32 : GP_FOLD_masked_max64, dtype);
    return choose(recipe, by_width(position ? GP_FOLD_best8 : GP_FOLD_max8, dtype), dtype);
}

// Wrapping commutes with truncation, so integers of any width add and multiply in 64 bits.
static bool wrapping(const gp_request *request, bool multiplies, gp_recipe *recipe) {
    gp_dtype reads = gp_dtype_is_inexact(request->input) ? request->result : request->input;
    if (reads == GP_BOOL && multiplies) reads = GP_U8;
    const int width = gp_dtype_size(request->result);
    if (request->scans && !multiplies && width == 4 && gp_dtype_size(reads) == 4)
        return choose(recipe, GP_FOLD_wrap32, reads);
    if (request->scans && width < 8) recipe->writes = GP_U64;
    if (gp_dtype_kind(reads) == 'i') recipe->spec.params.sign = sign_bit(reads);
    if (multiplies) return choose(recipe, by_width(GP_FOLD_mul8, reads), reads);
    if (reads == GP_BOOL) return choose(recipe, GP_FOLD_count8, reads);
    return choose(recipe, (gp_fold)gp_min(GP_FOLD_add_i8 + (reads - GP_I8), GP_FOLD_add_u64),
                  reads);
}

// Adds integers exactly, with one of the folds that do.
static bool long_sum(const gp_request *request, gp_fold fold, gp_recipe *recipe) {
    const gp_dtype reads = request->input == GP_U64 ? GP_U64 : GP_I64;
    if (reads == GP_I64) recipe->spec.params.sign = sign_bit(reads);
    return choose(recipe, fold, reads);
}

// Adds the floats that a mask selects, or without one those that are not NaN, and counts them.
static bool tally(const gp_request *request, gp_recipe *recipe) {
    const gp_dtype reads = is_half(request->result) ? GP_F32 : request->result;
    const gp_fold of_f32 = request->has_mask ? GP_FOLD_masked_f32 : GP_FOLD_tally_f32;
    return choose(recipe, (gp_fold)(of_f32 + (reads - GP_F32)), reads);
}

static bool arithmetic(const gp_request *request, bool multiplies, gp_recipe *recipe) {
    const gp_dtype result = request->result;
    if (result == GP_BOOL) return bitwise(multiplies ? GP_AND : GP_OR, result, recipe);
    if (gp_dtype_is_integer(result)) return wrapping(request, multiplies, recipe);
    const bool reduces_longs =
        !request->scans && (request->input == GP_I64 || request->input == GP_U64);
    if (reduces_longs && result == GP_F64 && !multiplies && !request->has_initial)
        return long_sum(request, GP_FOLD_long_sum, recipe);
    if (request->has_mask && !multiplies) return tally(request, recipe);
    // Like NumPy's, a sum starts from +0.0 and a prefix sum does not.
    recipe->spec.params.has_initial = !multiplies && !request->scans;
    const bool widens = is_half(request->input) && result == GP_F32 && !request->scans;
    const gp_dtype reads = widens ? request->input : result;
    return choose(recipe, by_precision(multiplies ? GP_FOLD_mul_f16 : GP_FOLD_add_f16, reads),
                  reads);
}

static bool mean(const gp_request *request, gp_recipe *recipe) {
    recipe->spec.params.ending = GP_END_MEAN;
    const bool is_exact = request->result == GP_F64 && !gp_dtype_is_inexact(request->input);
    if (request->has_mask && (is_exact || gp_dtype_is_integer(request->result)))
        return long_sum(request, GP_FOLD_masked_long, recipe);
    if (!is_exact) return arithmetic(request, false, recipe);
    return sum_fits(request) ? wrapping(request, false, recipe)
                             : long_sum(request, GP_FOLD_long_sum, recipe);
}

// For nanprod, nancumsum and nancumprod.
static bool replacing_nan(const gp_request *request, gp_recipe *recipe) {
    if (is_complex(request->input) && !is_complex(request->result)) return false;
    recipe->substitution.of_nan = gp_dtype_is_inexact(request->input);
    return arithmetic(request, is_product(request->operation), recipe);
}

static bool skipping_nan(const gp_request *request, gp_recipe *recipe) {
    const bool averages = request->operation == GP_NANMEAN;
    const gp_dtype result = request->result;
    if (!gp_dtype_is_inexact(request->input))
        return averages ? mean(request, recipe) : arithmetic(request, false, recipe);
    // The input is converted before the fold sees it, and that must not hide a NaN. An unsigned
    // result is safe, because NaN converts to 0, which adds nothing.
    if (is_complex(request->input) && !is_complex(result)) return false;
    if (gp_dtype_kind(result) == 'u' && !averages) return wrapping(request, false, recipe);
    if (gp_dtype_kind(result) == 'i' && !averages) {
        recipe->spec.params.sign = sign_bit(result);
        return choose(recipe, GP_FOLD_whole_parts, GP_F64);
    }
    if (!gp_dtype_is_inexact(result)) return false;
    if (averages) recipe->spec.params.ending = GP_END_MEAN;
    recipe->spec.params.skips_nan = true;
    return tally(request, recipe);
}

static bool spread(const gp_request *request, gp_recipe *recipe) {
    gp_fold_params *params = &recipe->spec.params;
    if (!gp_dtype_is_inexact(request->result)) return false;
    const gp_operation operation = request->operation;
    params->ending = operation == GP_STD || operation == GP_NANSTD ? GP_END_ROOT : GP_END_MEAN;
    params->skips_nan = operation >= GP_NANVAR && gp_dtype_is_inexact(request->input);
    params->ddof = request->ddof;
    params->divisor = params->divisor <= request->ddof ? 0 : params->divisor - request->ddof;
    params->dtype = recipe->writes = real_part(request->result);
    const bool is_sparse = request->has_mask || params->skips_nan;
    if (is_complex(request->input))
        return choose(recipe, is_sparse ? GP_FOLD_sparse_c128 : GP_FOLD_moments_c128, GP_C128);
    if (request->input == GP_I64) params->sign = sign_bit(GP_I64);
    if (request->input == GP_I64 || request->input == GP_U64)
        return choose(recipe, is_sparse ? GP_FOLD_sparse64 : GP_FOLD_moments64, request->input);
    if (request->input == GP_F32 || gp_dtype_size(request->input) <= 2)
        return choose(recipe, is_sparse ? GP_FOLD_sparse_f32 : GP_FOLD_moments_f32, GP_F32);
    return choose(recipe, is_sparse ? GP_FOLD_sparse_f64 : GP_FOLD_moments_f64, GP_F64);
}

static bool moments(const gp_request *request, gp_recipe *recipe) {
    if (is_complex(request->input) || request->has_mask || request->result != GP_F64) return false;
    spread(request, recipe);
    recipe->spec.params.ending = GP_END_MOMENTS;
    recipe->writes = pair_of(GP_F64);
    return true;
}

static bool exp_sum(const gp_request *request, gp_recipe *recipe) {
    static const gp_ending endings[] = {GP_END_TOTAL, GP_END_SIGNED, GP_END_SOFTMAX,
                                        GP_END_LOG_SOFTMAX};
    const gp_dtype result = request->result;
    if (gp_dtype_kind(result) != 'f' || is_complex(request->input)) return false;
    const gp_dtype wide = result == GP_F64 ? GP_F64 : GP_F32;
    recipe->spec.params.ending = endings[request->operation - GP_LOGSUMEXP];
    if (gp_operation_gives_pairs(request->operation))
        recipe->writes = pair_of(request->operation == GP_SIGNED_LOGSUMEXP ? result : wide);
    if (request->has_weights)
        return choose(recipe, wide == GP_F64 ? GP_FOLD_weighted_f64 : GP_FOLD_weighted_f32, wide);
    if (is_half(result)) return choose(recipe, GP_FOLD_exp16, result);
    return choose(recipe, wide == GP_F64 ? GP_FOLD_exp_f64 : GP_FOLD_exp_f32, result);
}

static bool counting(const gp_request *request, gp_recipe *recipe) {
    const gp_dtype input = request->input;
    gp_fold_params *params = &recipe->spec.params;
    if (request->operation == GP_ALL) params->ending = GP_END_ALL;
    params->mask = gp_dtype_is_inexact(input) ? ~sign_bit(real_part(input)) : UINT64_MAX;
    if (input == GP_C64) params->mask &= ~sign_bit(input);
    return choose(recipe, by_width(GP_FOLD_count8, input), input);
}

static bool dot(const gp_request *request, gp_recipe *recipe) {
    const gp_dtype dtype = request->result;
    recipe->spec.params.conjugate = request->operation == GP_CONJUGATE_DOT;
    if (dtype == GP_BOOL) return choose(recipe, GP_FOLD_dot_b8, dtype);
    if (gp_dtype_is_integer(dtype)) return choose(recipe, by_width(GP_FOLD_dot8, dtype), dtype);
    recipe->spec.params.has_initial = true;
    return choose(recipe, by_precision(GP_FOLD_dot_f16, dtype), dtype);
}

gp_dtype gp_operator_accumulator(gp_dtype dtype) {
    return gp_dtype_size(dtype) >= 4 ? dtype : is_half(dtype) ? GP_F32 : GP_I32;
}

static bool custom(gp_dtype dtype, gp_recipe *recipe) {
    recipe->is_custom = true;
    return choose(recipe, dtype == GP_C128 ? GP_FOLD_add_c128 : by_width(GP_FOLD_max8, dtype),
                  dtype);
}

static gp_value converted(gp_value value, gp_dtype from, gp_dtype to) {
    return from == to ? value : gp_convert_value(value, from, to);
}

static bool choose_fold(const gp_request *request, gp_recipe *recipe) {
    const gp_operation operation = request->operation;
    if (is_storage_only(request->input) || is_storage_only(request->result)) return false;
    if (gp_operation_orders(operation)) return extreme(request, recipe);
    if (request->input == GP_TIME || request->result == GP_TIME) return false;
    switch (operation) {
    case GP_ADD:
    case GP_MUL: return arithmetic(request, operation == GP_MUL, recipe);
    case GP_AND:
    case GP_OR:
    case GP_XOR: return bitwise(operation, request->result, recipe);
    case GP_CUSTOM: return custom(request->result, recipe);
    case GP_ANY:
    case GP_ALL:
    case GP_COUNT_NONZERO: return counting(request, recipe);
    case GP_MEAN: return mean(request, recipe);
    case GP_NANSUM: return (request->scans ? replacing_nan : skipping_nan)(request, recipe);
    case GP_NANPROD: return replacing_nan(request, recipe);
    case GP_NANMEAN: return skipping_nan(request, recipe);
    case GP_MOMENTS: return moments(request, recipe);
    case GP_DOT:
    case GP_CONJUGATE_DOT: return dot(request, recipe);
    default: return (gp_operation_measures_spread(operation) ? spread : exp_sum)(request, recipe);
    }
}

// The identity of every accumulator is all zero bits, except a product's.
static void start_from_one(gp_dtype result, gp_value *initial) {
    if (result == GP_F64 || result == GP_C128)
        *(double *)initial = 1; // the fraction, which comes first
    else if (gp_dtype_is_inexact(result))
        *(float *)initial = 1;
    else if (result != GP_BOOL)
        *(uint64_t *)initial = 1;
}

// An extreme or a user's operator gets its neutral element from gp_recipe_start_from instead.
static void plan_substitution(const gp_request *request, gp_recipe *recipe) {
    gp_substitution *s = &recipe->substitution;
    s->of_masked = request->has_mask && !gp_fold_is_masked(recipe->spec.fold);
    s->folded = recipe->reads;
    if (s->of_nan) recipe->reads = request->input;
    if (!s->of_masked && !s->of_nan) return;
    if (request->operation == GP_AND) memset(&s->neutral, 0xff, sizeof s->neutral);
    if (request->operation == GP_ALL || is_product(request->operation))
        s->neutral = converted((gp_value){{1}}, GP_U8, recipe->reads);
}

bool gp_recipe_for(const gp_request *request, gp_recipe *recipe) {
    *recipe = (gp_recipe){
        .spec.params = {.has_mask = request->has_mask,
                        .dtype = request->result,
                        .divisor = (double)request->length},
        .writes = request->result,
    };
    if (!choose_fold(request, recipe)) return false;
    plan_substitution(request, recipe);
    if (is_product(request->operation))
        start_from_one(request->result, recipe->spec.params.initial);
    recipe->accumulator_size = gp_accumulator_size(recipe->spec.fold);
    return true;
}

void gp_recipe_start_from(const gp_request *request, const gp_value *element, gp_recipe *recipe) {
    recipe->spec.params.has_initial = true;
    if (recipe->is_custom || gp_operation_orders(request->operation))
        recipe->substitution.neutral = *element;
    if (recipe->is_custom) {
        recipe->spec.params.initial[0] =
            converted(*element, request->result, gp_operator_accumulator(request->result));
        return;
    }
    // The element is never left out. A tally starts with its total, so a plain sum can lift for it.
    gp_request alike = *request;
    alike.input = request->result;
    alike.has_mask = false;
    if (alike.operation == GP_NANSUM) alike.operation = GP_ADD;
    gp_recipe lifter;
    gp_recipe_for(&alike, &lifter);
    gp_lift_value(&lifter.spec, element, recipe->spec.params.initial);
}

gp_value gp_recipe_of_nothing(const gp_recipe *recipe) {
    if (recipe->is_custom)
        return converted(recipe->spec.params.initial[0], gp_operator_accumulator(recipe->writes),
                         recipe->writes);
    gp_value total[GP_WIDEST_ACCUMULATOR / sizeof(gp_value)] = {{{0}}};
    memcpy(total, recipe->spec.params.initial, sizeof recipe->spec.params.initial);
    return gp_finish_value(&recipe->spec, total);
}

static gp_dtype segment_dtype(gp_operation operation, gp_dtype dtype) {
    if (operation == GP_CUSTOM) return gp_operator_accumulator(dtype);
    if (is_half(dtype)) return GP_F32;
    if (gp_dtype_is_inexact(dtype) || gp_dtype_size(dtype) == 8) return dtype;
    if (!gp_operation_orders(operation)) return GP_I64;
    return dtype == GP_U32 ? GP_U32 : GP_I32;
}

void gp_recipe_read_unconverted(const gp_request *request, gp_recipe *recipe) {
    const gp_dtype input = request->input;
    const bool is_float8 = gp_dtype_is_inexact(input) && gp_dtype_size(input) == 1;
    const bool is_variance =
        recipe->spec.fold >= GP_FOLD_moments_f32 && recipe->spec.fold <= GP_FOLD_moments_c128;
    if (!is_variance || input == recipe->reads || is_float8) return;
    recipe->spec.widens = true;
    recipe->spec.narrow = recipe->reads = input;
}

void gp_recipe_widen_for_segments(const gp_request *request, gp_recipe *recipe) {
    gp_request wide = {.operation = request->operation, .result = GP_I64};
    if (gp_operation_finds_position(wide.operation)) {
        wide.input = segment_dtype(wide.operation, request->input);
        gp_recipe_for(&wide, recipe);
        return;
    }
    const bool has_initial = recipe->spec.params.has_initial;
    gp_value start = gp_recipe_of_nothing(recipe);
    wide.scans = true;
    if (request->result == GP_BOOL && wide.operation <= GP_MUL)
        wide.operation = wide.operation == GP_ADD ? GP_OR : GP_AND;
    wide.input = wide.result = segment_dtype(wide.operation, request->result);
    if (wide.operation == GP_ADD && gp_dtype_is_integer(wide.result) && request->input <= GP_I32)
        wide.input = GP_I32;
    start = converted(start, request->result, wide.result);
    gp_recipe_for(&wide, recipe);
    gp_recipe_start_from(&wide, &start, recipe);
    recipe->spec.params.has_initial = has_initial;
}

gp_recipe gp_recipe_for_recurrence(gp_dtype dtype, bool constant) {
    const bool wraps = gp_dtype_is_integer(dtype);
    const gp_dtype wide = wraps            ? (dtype == GP_I64 ? GP_I64 : GP_U64)
                          : is_half(dtype) ? GP_F32
                                           : dtype;
    const int place = wraps ? GP_FOLD_recur_word - GP_FOLD_recur_f32 : (int)wide - GP_F32;
    const gp_fold fold = (constant ? GP_FOLD_decay_f32 : GP_FOLD_recur_f32) + place;
    return (gp_recipe){.spec.fold = fold,
                       .reads = wide,
                       .writes = wide,
                       .accumulator_size = gp_accumulator_size(fold),
                       .least_chunk = GP_GROUP_BYTES / gp_dtype_size(wide)};
}

static gp_recipe scan_recipe(gp_fold fold, gp_dtype dtype) {
    return (gp_recipe){.spec.fold = fold,
                       .reads = dtype,
                       .writes = dtype,
                       .accumulator_size = gp_accumulator_size(fold)};
}

gp_recipe gp_recipe_for_filling(gp_dtype dtype) {
    const bool is_wide = gp_dtype_size(dtype) == 8;
    gp_recipe recipe =
        scan_recipe(is_wide ? GP_FOLD_fill64 : GP_FOLD_fill_f32, is_wide ? dtype : GP_F32);
    gp_fold_params *p = &recipe.spec.params;
    // An exact scan starts from the identity, which is NaN or else the key 0.
    if (!is_wide) memcpy(p->initial, &(float){NAN}, sizeof(float));
    p->key = gp_ordering_key(dtype, false, false);
    p->mask = gp_least_key_of_number(dtype, &p->key);
    return recipe;
}

gp_recipe gp_recipe_for_smoothing(double alpha, bool adjusts) {
    gp_recipe recipe = scan_recipe(adjusts ? GP_FOLD_ewm : GP_FOLD_plain_ewm, GP_F64);
    recipe.spec.params.alpha = alpha;
    return recipe;
}
