// An *alarm* tells whether the engine met a bad index (gp_index_report in core/take.h). A GPU's is
// in mapped host memory, so reading it takes no copy.
#ifndef GP_RUNTIME_OPS_ALARM_H
#define GP_RUNTIME_OPS_ALARM_H

#include "core/take.h"
#include "runtime/engine.h"

typedef struct gp_alarm {
    const gp_queue *queue;
    gp_link *link;
    gp_index_report report; // for the engine
    int rang;
} gp_alarm;

// An alarm that was set must be read, and must not move meanwhile.
gp_status gp_set_alarm(const gp_queue *queue, gp_alarm *alarm);

// If one kernel does all the checking, this has it signal, so that the host waits for no more.
gp_status gp_expect_signal(gp_alarm *alarm);

// Waits, sets `rang`, and passes on the status of the work.
gp_status gp_read_alarm(gp_alarm *alarm, gp_status status);

#endif
