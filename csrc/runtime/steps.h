// Giving a program's values their slots, and running it stepwise (see core/program.h).
#ifndef GP_RUNTIME_STEPS_H
#define GP_RUNTIME_STEPS_H

#include "core/program.h"
#include "runtime/operand.h"

// Sets `widest`, `word_size`, `loads_at_once` and the slots. It runs in tiles if it may and can.
void gp_allocate_slots(gp_program *program, bool may_tile);

// The bytes of scratch that gp_run_steps needs for each element.
int64_t gp_steps_scratch_size(const gp_program *program);

// Computes the outputs for a box of the leaves, into `results`, which start at that box.
gp_status gp_run_steps(const gp_queue *queue, const gp_program *program, const gp_box *box,
                       char *scratch, const gp_span *results);

// The span that starts at the box.
gp_span gp_span_at(gp_span span, const gp_box *box);

#endif
