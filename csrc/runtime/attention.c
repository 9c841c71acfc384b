// Sizes the scratch memory for attention's partials, and runs the sequences in turns that fit it.
#include "runtime/attention.h"

#include "runtime/settings.h"

// The host does not know lengths that are on a GPU, so each sequence gets room for all the splits
// that its block table covers. The CPU's limits are small so that Ctrl-C is checked often.
#define MOST_GPU_SCRATCH (256 * GP_MIB)
#define MOST_CPU_SCRATCH GP_MIB
#define CPU_PRODUCTS_PER_TURN ((int64_t)1 << 30)
enum { LEAST_CPU_ROWS = 16 };

// Splits are bundled if a batch of such sequences would have more of them, over all KV heads, than
// an H100 works on at once. At 512, bundles are already 6% faster there.
enum { MOST_UNBUNDLED_SPLITS = 400 };

static gp_status take_turns(const gp_queue *queue, gp_attention a, int64_t total, int64_t each,
                            gp_progress progress) {
    for (a.first = 0; a.first < total; a.first += each) {
        a.count = gp_min(each, total - a.first);
        GP_TRY(gp_progress_check(&progress));
        GP_TRY(queue->engine->attention(queue, &a));
    }
    return GP_OK;
}

static int64_t cpu_rows_per_turn(const gp_attention *a) {
    int64_t longest = 1;
    for (int64_t sequence = 0; sequence < a->sequences; sequence++)
        longest = gp_max(longest, gp_min(gp_integer_at(&a->lengths, sequence, 0), a->window));
    const int64_t rows = CPU_PRODUCTS_PER_TURN / longest / gp_query_heads(a) / a->pages.head_size;
    return gp_round_up(rows + 1, LEAST_CPU_ROWS);
}

gp_status gp_attend_all(const gp_queue *queue, const void *job) {
    gp_attention a = ((const gp_attention_job *)job)->whole;
    const gp_progress progress = ((const gp_attention_job *)job)->progress;
    const gp_transport *transport = queue->engine->transport;
    if (transport == NULL && a.offsets.data != NULL)
        return take_turns(queue, a, a.rows, cpu_rows_per_turn(&a), progress);

    a.most_unbundled =
        transport == NULL ? INT64_MAX : MOST_UNBUNDLED_SPLITS / a.sequences / a.pages.heads;
    a.most_partials = gp_most_partials(&a);
    const int64_t each =
        a.most_partials * gp_query_heads(&a) * gp_partial_floats(&a) * (int64_t)sizeof(float);
    const int64_t room =
        transport == NULL ? MOST_CPU_SCRATCH : gp_min(MOST_GPU_SCRATCH, transport->room(queue) / 2);
    const int64_t count = gp_min(gp_max(room / each, 1), a.sequences);
    const int64_t bytes = count * each + gp_plan_words(count) * (int64_t)sizeof *a.plan;
    GP_TRY(queue->engine->allocate(queue, bytes, (void **)&a.partials));
    a.plan = (int64_t *)((char *)a.partials + count * each);
    const gp_status status = take_turns(queue, a, a.sequences, count, progress);
    return gp_first_failure(status, queue->engine->release(queue, a.partials, bytes));
}
