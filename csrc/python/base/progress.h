// Ctrl-C and progress reports, for work that runs without the GIL.
#ifndef GP_PYTHON_BASE_PROGRESS_H
#define GP_PYTHON_BASE_PROGRESS_H

#include "python/base/errors.h"

#include "runtime/engine.h"
#include "runtime/progress.h"

// Takes the GIL back for a moment, to check for signals and to report.
gp_status gp_poll(void *context, int64_t done, int64_t total);

// For an update in place: stores the exception that is set, unless it is the second. That one
// stays, with a note of what is lost.
int gp_postpone(PyObject **postponed);

// Runs a task without the GIL. Its spec holds or points to `progress`, whose poll is gp_poll.
//
// While `*updates` is true the task is changing an array in place, and stopping would lose data.
// The first exception from a signal or a progress callback is then stored in `postponed`, and only
// a second stops the task.
int gp_perform_interruptibly(const gp_queue *queue, gp_task task, const void *spec,
                             gp_progress *progress, const bool *updates, PyObject **postponed);

#endif
