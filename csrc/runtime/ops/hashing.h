// Putting rows into groups by hashing their keys, for group_reduce and unique. Batch after batch, a
// coder (coder.h) turns the keys into codes, and an aggregator (aggregator.h) adds the values to
// those groups. So only the groups need fit in the engine's memory.
#ifndef GP_RUNTIME_OPS_HASHING_H
#define GP_RUNTIME_OPS_HASHING_H

#include "runtime/ops/aggregator.h"
#include "runtime/ops/coder.h"
#include "runtime/ops/feed.h"
#include "runtime/ops/runs.h"

// Sorting the rows is faster than hashing them if a group has fewer rows than the first on average,
// or if there are so many groups that a GPU's tables leave its L2 cache.
enum { GP_LEAST_HASHED_ROWS = 8, GP_MOST_CACHED_GROUPS = 3 << 20 };

typedef struct gp_hashing {
    gp_key_columns keys;      // 1-d, and as long as the request's values
    gp_aggregator aggregator; // started, and perhaps with no operation
    gp_tensor codes;          // if it has data: dense int32 in any memory, for each row's code
    gp_coder coder;
} gp_hashing;

// Whether the engine is a GPU, and some operand is on the host.
bool gp_hashing_uploads(const gp_run *run, const gp_hashing *h);

// The rows in a batch.
int64_t gp_hashing_batch(const gp_run *run, const gp_hashing *h);

// Feeds the work batches of such a size. Their parts are those of the columns, and then of the
// values if the aggregator reads them. This sets the feeding's arrays and size.
gp_status gp_feed_rows(gp_run *run, gp_hashing *h, const gp_key_columns *keys,
                       const gp_tensor *values, gp_feeding feeding);

// Takes all the rows, unless the coder gives up because it expects more than `most` groups.
gp_status gp_hash_rows(gp_run *run, gp_hashing *h, int64_t most);

// Finishes the coder, and makes its sorted keys the first results, one for each column. `codes`
// gets the code of each, as int64.
gp_status gp_deliver_keys(gp_run *run, gp_coder *coder, gp_tensor *codes);

#endif
