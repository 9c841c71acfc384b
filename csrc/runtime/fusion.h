// Running a job that has lazy expressions among its inputs.
//
// A *fusion* is one program for all of them, in which a leaf or a step that several have appears
// once. The pipeline brings its leaves in as it would any inputs, and for each chunk the program
// then makes what the job's primitive reads.
#ifndef GP_RUNTIME_FUSION_H
#define GP_RUNTIME_FUSION_H

#include "core/program.h"
#include "runtime/job.h"

typedef struct gp_fusion {
    const gp_job *job;
    gp_program program;
    // The pipeline's inputs: the leaves, and then any of the job's own whose chunks have another
    // shape. It sets their spans for each chunk.
    gp_operand *operands;
    gp_span *spans;
    int operand_count;
    // Each input of the job is an output of the program, or else one of those operands.
    struct {
        int output, operand; // one of them is -1
    } inputs[GP_MAX_INPUTS];
    bool only_copies;     // the job is a cast, so the program writes its output
    bool reduces;         // the engine reduces the outputs as it makes them
    int64_t scratch_size; // in bytes for each element of a leaf's chunk
    void **uploads;       // for each leaf: NULL, or its copy on the GPU
    int64_t *upload_bytes;
} gp_fusion;

// The scratch is for a multiple of this many elements, which keeps its parts aligned.
enum { GP_FUSION_ALIGNMENT = 256 };

bool gp_job_has_expression(const gp_job *job);

// `run` runs a job, and `most_kept` elements of leaves that repeat may be uploaded ahead through
// it. The fusion needs gp_fusion_close afterwards, even if this fails.
gp_status gp_fusion_open(gp_fusion *fusion, const gp_job *job, gp_task run, int64_t most_kept);

// Tells the files among the leaves whether their chunks will follow each other in C order.
void gp_fusion_announce(const gp_fusion *fusion, bool is_walk);

// Calls the job's primitive on a chunk that lacks its inputs. `extent` is that of the leaves'
// spans, of which `lead` positions are the halo before the chunk.
gp_status gp_fusion_run(gp_fusion *fusion, const gp_queue *queue, const int64_t extent[GP_RANK],
                        int64_t lead, char *scratch, gp_chunk *chunk);

gp_status gp_fusion_close(gp_fusion *fusion);

#endif
