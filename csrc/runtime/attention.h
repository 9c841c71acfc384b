// Runs attention on as many sequences at a time as its scratch memory allows.
#ifndef GP_RUNTIME_ATTENTION_H
#define GP_RUNTIME_ATTENTION_H

#include "core/attention.h"
#include "runtime/engine.h"
#include "runtime/progress.h"

typedef struct gp_attention_job {
    gp_attention whole; // the task fills in the turn and the scratch memory
    gp_progress progress;
} gp_attention_job;

// The task of a gp_attention_job.
gp_status gp_attend_all(const gp_queue *queue, const void *job);

#endif
