// The steps of a sum through a table (see core/count.h): choose its form, make it, and flush it.
#ifndef GP_RUNTIME_OPS_TABLE_H
#define GP_RUNTIME_OPS_TABLE_H

#include "runtime/ops/run.h"

// `terms` is the most that one cell may get, and `target` is the real dtype of the sums.
gp_status gp_check_terms(int64_t terms);
void gp_choose_words(gp_table *table, int64_t terms, gp_dtype target);

// Sets the first update, and the dtype in which the engine reads the weights.
void gp_choose_update(gp_count_spec *spec, gp_dtype weights, gp_dtype target);

// A view of the real parts of complex numbers, or of both parts along one more dimension.
void gp_view_parts(gp_tensor *t, bool both);

// Makes a table of zeros. `edges` is NULL, or a list to write in the same launch.
gp_status gp_make_table(gp_run *run, gp_table *table, gp_edge_list *edges, int slot,
                        gp_tensor *memory);

void gp_point_table_at(gp_table *table, const gp_tensor *memory);

// Clears a flush, and gives it a real target.
void gp_aim_flush(gp_flush *flush, const gp_tensor *target);

// Moves a table to where the queue's engine can read it, and points the flush at it.
gp_status gp_bring_table(gp_run *run, const gp_queue *queue, gp_table *table, gp_tensor *memory,
                         gp_flush *flush);

// The same for the target's row of each bin, unless `rows` is NULL.
gp_status gp_bring_rows(gp_run *run, const gp_queue *queue, gp_tensor *rows, gp_flush *flush);

#endif
