// An *aggregator* holds the accumulators (core/aggregate.h) for all of a call's operations. It
// takes batches of rows whose groups have codes, and then makes the results.
#ifndef GP_RUNTIME_OPS_AGGREGATOR_H
#define GP_RUNTIME_OPS_AGGREGATOR_H

#include "core/finish_groups.h"
#include "runtime/ops/run.h"

// X(name, formula, measure). A sum of integers is a GP_WRAPPING_SUM instead.
#define GP_GROUP_OPERATIONS(X)                                                                     \
    X(sum, GP_SUMMED, GP_EXACT_SUM)                                                                \
    X(mean, GP_AVERAGE, GP_EXACT_SUM)                                                              \
    X(var, GP_VARIANCE, GP_EXACT_SUM)                                                              \
    X(std, GP_DEVIATION, GP_EXACT_SUM)                                                             \
    X(min, GP_AS_MEASURED, GP_LOWEST)                                                              \
    X(max, GP_AS_MEASURED, GP_HIGHEST)                                                             \
    X(argmin, GP_AS_MEASURED, GP_LOWEST_ROW)                                                       \
    X(argmax, GP_AS_MEASURED, GP_HIGHEST_ROW)                                                      \
    X(first, GP_AS_MEASURED, GP_FIRST_VALUE)                                                       \
    X(last, GP_AS_MEASURED, GP_LAST_VALUE)                                                         \
    X(count, GP_AS_MEASURED, GP_COUNTING)                                                          \
    X(any, GP_AS_MEASURED, GP_SOME_TRUE)                                                           \
    X(all, GP_AS_MEASURED, GP_SOME_FALSE)

#define GP_GROUP_OPERATION_TAG(name, ...) GP_GROUP_##name,
typedef enum gp_group_operation {
    GP_GROUP_OPERATIONS(GP_GROUP_OPERATION_TAG) GP_GROUP_OPERATION_COUNT
} gp_group_operation;

// What is wanted of each group. Every operation must be defined for the values' dtype.
typedef struct gp_group_request {
    gp_tensor values; // a row for each key
    int count;
    gp_group_operation operations[GP_GROUP_OPERATION_COUNT];
    bool skips_nan;
    double ddof;
} gp_group_request;

// Its memory is scratch of the run, and is replaced as it grows.
typedef struct gp_aggregator {
    const gp_group_request *request;
    gp_values values;  // with no data
    bool reads_values; // which a count of all rows does not
    int count;
    gp_accumulator accumulators[2 * GP_MEASURE_COUNT];
    int64_t groups, capacity;
    bool has_carries;
    bool is_merged; // with others later, so a batch of all its rows is still not the whole
    int64_t rows, uncarried_rows; // so far
    int64_t *left_out;            // as in gp_aggregation
} gp_aggregator;

gp_status gp_aggregator_start(const gp_group_request *request, gp_aggregator *aggregator);

// Starts one that takes no values, and measures each group's first row, its count, or both in that
// order. The request is filled in, for rows that are where `keys` are.
gp_status gp_aggregator_start_on_keys(const gp_tensor *keys, bool finds_first, bool counts,
                                      gp_group_request *request, gp_aggregator *aggregator);

// Gives the int64 by code that such a measure has found, once all rows have been added.
gp_status gp_aggregator_take_measure(gp_run *run, const gp_aggregator *aggregator, int measure,
                                     gp_tensor *found);

// Makes room for codes below `groups`. New cells are empty.
gp_status gp_aggregator_reserve(gp_run *run, gp_aggregator *aggregator, int64_t groups);

// The most rows in a batch, which bounds the scratch for values that are converted.
static inline int64_t gp_aggregator_most_rows(const gp_aggregator *aggregator) {
    return gp_ceil_div(GP_MOST_AGGREGATED / 4, gp_max(aggregator->values.width, 1));
}

// Adds the rows that follow those so far. `values` may be anywhere and of any layout, and `codes`
// is dense int32 or int64 in the engine's memory. It does not wait for operands that are there.
gp_status gp_aggregator_add(gp_run *run, gp_aggregator *aggregator, const gp_tensor *codes,
                            const gp_tensor *values, bool checks_codes);

// On a GPU, adds all rows by their keys, which are inserted as they go (see gp_aggregation). It has
// room for as many groups as the dictionary.
gp_status gp_aggregator_add_by_key(gp_run *run, gp_aggregator *aggregator, const gp_coding *keys,
                                   int64_t likely_groups, const gp_tensor *values);

// Takes its only batch out again, and frees its memory.
gp_status gp_aggregator_clear(gp_run *run, gp_aggregator *aggregator);

// Moves the upper half of every word in a window to its carry, where there are carries.
gp_status gp_aggregator_carry(gp_run *run, const gp_aggregator *aggregator);

// Makes a result for each operation, in slots from `first_slot` on. The caller has set the
// finishing's `groups`, `codes`, `offsets`, `rows` and the data of its values.
gp_status gp_aggregator_finish(gp_run *run, const gp_aggregator *aggregator, gp_finishing finishing,
                               int first_slot);

#endif
