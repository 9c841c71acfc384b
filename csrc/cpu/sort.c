#include "cpu/sort.h"

#include <string.h>

static gp_sort_method method_for(const gp_sorting *s) {
    if (s->ordering.size <= 2) return gp_narrow_method(s);
    return s->positions == NULL ? gp_values_method() : gp_positions_method(s);
}

static int list_bytes(const gp_sorting *s) {
    return (s->values ? s->ordering.size : 0) + (s->positions ? (int)sizeof(int64_t) : 0);
}

// Sorts the whole rows into the start of their spare memory, and copies the first elements out.
static gp_status sort_partly(const gp_row *row) {
    const gp_sorting *s = row->sorting;
    const int64_t elements = row->rows * s->length, size = s->ordering.size;
    gp_row whole = *row;
    whole.positions = row->positions ? (int64_t *)row->spare : NULL;
    whole.values =
        row->values ? row->spare + (row->positions ? elements * sizeof(int64_t) : 0) : NULL;
    whole.spare += gp_round_up(elements * list_bytes(s), sizeof(int64_t));
    GP_TRY(method_for(s).work(&whole));
    for (int64_t k = 0; k < row->rows; k++) {
        const int64_t to = k * s->count, from = k * s->length;
        if (row->values)
            memcpy(row->values + to * size, whole.values + from * size, s->count * size);
        if (row->positions)
            memcpy(row->positions + to, whole.positions + from, s->count * sizeof(int64_t));
    }
    return GP_OK;
}

gp_status gp_cpu_sort(const gp_sorting *spec) {
    gp_sort_method m = method_for(spec);
    if (spec->count < spec->length) {
        m.work = sort_partly;
        m.spare_size += (int)gp_round_up(list_bytes(spec), sizeof(int64_t));
    }
    return gp_visit_batches(spec, m.batch_length, m.part_counters, m.spare_size, m.work);
}
