// A *coder* gives a code to each distinct row of one or more key columns, batch after batch.
//
// Columns that fit in 64 bits together need one dictionary (core/dictionary.h). Wider ones go in
// *stages*: a dictionary turns some of them into a column of codes, which a later stage takes in
// their place.
#ifndef GP_RUNTIME_OPS_CODER_H
#define GP_RUNTIME_OPS_CODER_H

#include "core/dictionary.h"
#include "runtime/ops/run.h"

// For tests: if not 0, each dictionary starts with this seed, so that keys can be made to collide.
extern _Atomic uint64_t gp_first_hash_seed;

// A coder's memory is scratch of the run, and is replaced as it grows. So while the coder is in
// use, nothing may free all scratch since a mark.
typedef struct gp_coder {
    const gp_tensor *columns; // for their dtypes
    int64_t column_count, stage_count;
    struct gp_stage_of_coder *stages;
    char **parts;  // each column's part of the batch that is being coded
    int64_t count; // of codes so far
    // It *gives up* when it expects more codes than this, as its caller would then rather sort.
    int64_t most;
    bool has_given_up;
} gp_coder;

// `columns` must outlive the coder, and may be of any dtype that has an order. With a `most` of
// INT64_MAX it never gives up, and fails if there are more than GP_MOST_CODES.
gp_status gp_coder_start(gp_run *run, const gp_tensor *columns, int64_t column_count, int64_t most,
                         gp_coder *coder);

#define GP_MOST_CODES ((int64_t)1 << 30)

// The rows in a batch, where each takes so many bytes beside its keys and their codes. A batch that
// `streams` keeps to the bound on memory.
int64_t gp_coder_batch(const gp_run *run, const gp_tensor *columns, int64_t column_count,
                       int64_t other_bytes, bool streams);

// The next two take 1 to GP_MOST_CODED_ROWS rows of `columns`, from `first` on. Those have the
// coder's dtypes, and may be anywhere. `codes` is in the engine's memory.
//
// Gives codes to the rows that are new, and unless `codes` is NULL writes each row's. It waits.
gp_status gp_coder_add(gp_run *run, gp_coder *coder, const gp_tensor *columns, int64_t first,
                       int64_t rows, int32_t *codes);

// Up to this many keys stay in a GPU's shared memory, where finding a code is quicker than reading
// it.
enum { GP_FEW_KEYS = 1024 };

// *Lends* a new coder's dictionary to a kernel that inserts the keys itself, if a sample shows few.
// `coding` then has rows, and the columns must be all that the coder will get. Either way, it may
// go on with gp_coder_add.
gp_status gp_coder_lend(gp_run *run, gp_coder *coder, const gp_tensor *columns, gp_coding *coding);

// Waits for that kernel. If it has stopped, the columns must be added again.
gp_status gp_coder_take_back(gp_run *run, gp_coder *coder, const gp_coding *coding,
                             bool *has_stopped);

// Writes each row's code, or GP_NO_CODE. The coder must have at least one.
gp_status gp_coder_look_up(gp_run *run, gp_coder *coder, const gp_tensor *columns, int64_t first,
                           int64_t rows, int32_t *codes);

// The same in any mode that finds, for each column's dense part in the engine's memory. It needs no
// run, so a job's primitive may call it.
gp_status gp_coder_find(const gp_queue *queue, const gp_coder *coder, char *const *parts,
                        int64_t rows, gp_coding_mode mode, char *answers);

// Makes each column's element for each code, as dense scratch. Zeros are +0.0 and NaNs np.nan. This
// is the end of the coder: it frees its memory.
gp_status gp_coder_finish(gp_run *run, gp_coder *coder, gp_tensor *keys);

#endif
