// Running an elementwise job on a GPU as a general map (core/general_map.h), where the pipeline
// would gather or convert chunks of its arrays.
#ifndef GP_RUNTIME_GENERAL_MAP_H
#define GP_RUNTIME_GENERAL_MAP_H

#include "runtime/job.h"

// Runs the job and sets `has_run`, if that is possible and pays.
gp_status gp_try_general_map(const gp_job *job, bool *has_run);

#endif
