#include "runtime/ops/alarm.h"

#include "runtime/readback.h"

typedef struct mapped_words {
    int64_t checked;
    int bad;
} mapped_words;

gp_status gp_set_alarm(const gp_queue *queue, gp_alarm *alarm) {
    *alarm = (gp_alarm){queue, .report.bad = &alarm->rang};
    if (queue->engine->transport == NULL) return GP_OK;
    GP_TRY(gp_check_may_wait(queue));
    GP_TRY(queue->engine->transport->open(queue, sizeof(mapped_words), &alarm->link));
    *(mapped_words *)alarm->link->staging = (mapped_words){.checked = GP_PENDING};
    alarm->report.bad = &((mapped_words *)alarm->link->mapped_staging)->bad;
    return GP_OK;
}

gp_status gp_expect_signal(gp_alarm *alarm) {
    if (alarm->link == NULL) return GP_OK;
    alarm->report.checked = &((mapped_words *)alarm->link->mapped_staging)->checked;
    return alarm->queue->engine->transport->counter(alarm->link, alarm->queue,
                                                    &alarm->report.arrivals);
}

static gp_status wait_for(const gp_alarm *alarm) {
    const gp_transport *transport = alarm->queue->engine->transport;
    if (alarm->report.checked != NULL)
        return transport->poll(alarm->link, alarm->queue,
                               &((mapped_words *)alarm->link->staging)->checked);
    GP_TRY(transport->download(alarm->link, alarm->queue, 0, NULL, NULL, 0));
    return transport->wait(alarm->link, 0);
}

// Work that failed may still have kernels queued.
gp_status gp_read_alarm(gp_alarm *alarm, gp_status status) {
    if (alarm->link == NULL) return status;
    const gp_transport *transport = alarm->queue->engine->transport;
    status = status == GP_OK
                 ? wait_for(alarm)
                 : gp_first_failure(status, transport->drain(alarm->link, alarm->queue));
    alarm->rang = ((const mapped_words *)alarm->link->staging)->bad;
    return gp_first_failure(status, transport->close(alarm->link));
}
