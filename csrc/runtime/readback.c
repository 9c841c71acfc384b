#include "runtime/readback.h"

#include <string.h>

#include "runtime/settings.h"
#include "runtime/streams.h"

gp_status gp_check_may_wait(const gp_queue *queue) {
    bool capturing = false;
    GP_TRY(queue->engine->streams->is_capturing(queue, &capturing));
    if (!capturing) return GP_OK;
    return gp_fail(GP_WOULD_WAIT, "waits for the GPU, so it cannot be captured in a CUDA graph");
}

gp_status gp_readback_expect(const gp_queue *queue, size_t bytes, gp_readback *readback) {
    const gp_transport *transport = queue->engine->transport;
    const int64_t count = gp_ceil_div((int64_t)bytes, GP_BYTES_A_SIGNAL);
    gp_link *link = NULL;
    GP_TRY(gp_check_may_wait(queue));
    GP_TRY(transport->open(queue, count * sizeof(int64_t), &link));
    *readback = (gp_readback){*queue, link, bytes, (int64_t *)link->mapped_staging};
    for (int k = 0; k < count; k++) ((int64_t *)link->staging)[k] = GP_PENDING;
    return GP_OK;
}

gp_status gp_readback_start(const gp_queue *queue, const void *from, size_t bytes,
                            gp_readback *readback) {
    GP_TRY(gp_readback_expect(queue, bytes, readback));
    const gp_posting posting = {from, readback->signals, (int)bytes};
    const gp_status status = queue->engine->post(queue, &posting);
    if (status == GP_OK) return GP_OK;
    return gp_first_failure(status, queue->engine->transport->close(readback->link));
}

gp_status gp_readback_finish(const gp_readback *readback, void *to) {
    const gp_transport *transport = readback->queue.engine->transport;
    const int64_t *signal = (const int64_t *)readback->link->staging;
    const int64_t bytes = (int64_t)readback->bytes;
    gp_status status = GP_OK;
    for (int64_t at = 0; at < bytes && status == GP_OK; at += GP_BYTES_A_SIGNAL, signal++) {
        status = transport->poll(readback->link, &readback->queue, signal);
        memcpy((char *)to + at, signal, gp_min(bytes - at, GP_BYTES_A_SIGNAL));
    }
    gp_counters[GP_BYTES_TO_HOST] += bytes;
    return gp_first_failure(status, transport->close(readback->link));
}
