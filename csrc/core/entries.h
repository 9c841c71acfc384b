// The one list of what an engine can do. The *engines* are the two back ends, CPU and CUDA. Their
// tables (runtime/engine.h), and the declarations of their functions, are generated from this list.
//
// For each X(name, the type of its spec, shape), the CPU engine defines gp_cpu_<name> and the
// kernels define gp_kernel_<name>. A *spec* is the struct of an operation's parameters. The shape
// gives the other arguments (see cpu/internal.h and kernels/api.h):
//
//   CHUNK              works on one gp_chunk, so the pipeline can stream it
//   TASK               works on whole arrays in the engine's memory
//   ..._WITH_SCRATCH   also defines gp_kernel_<name>_scratch, and gets that much device memory
//   TASK_WITH_LIBRARY  is a task for which cuda/engine.c chooses between a library and our kernels
#ifndef GP_CORE_ENTRIES_H
#define GP_CORE_ENTRIES_H

#include "core/errors.h"
#include "core/random.h"
#include "core/work.h"

// These specs have headers of their own, so that a change to one rebuilds only its users.
struct gp_aggregation;
struct gp_attention;
struct gp_cache_write;
struct gp_checked_search;
struct gp_coding;
struct gp_enumeration;
struct gp_exact_cast;
struct gp_extremes;
struct gp_finishing;
struct gp_fused_formula;
struct gp_general_map;
struct gp_group_interpolation;
struct gp_indexed_copy;
struct gp_interp_table;
struct gp_interpolation;
struct gp_line_counting;
struct gp_merging;
struct gp_partitioning;
struct gp_points;
struct gp_posting;
struct gp_program;
struct gp_range_check;
struct gp_raveling;
struct gp_reaching;
struct gp_remapping;
struct gp_rolling;
struct gp_row_addition;
struct gp_run_listing;
struct gp_segment_sorting;
struct gp_selecting;
struct gp_sequence;
struct gp_sifting;
struct gp_unraveling;
struct gp_window_addition;

#define GP_ENTRIES(X)                                                                              \
    X(reduce, gp_fold_spec, CHUNK_WITH_SCRATCH)                                                    \
    X(scan, gp_fold_spec, CHUNK_WITH_SCRATCH)                                                      \
    X(segment, gp_fold_spec, CHUNK_WITH_SCRATCH)                                                   \
    X(softmax, gp_fold_spec, CHUNK_WITH_SCRATCH)                                                   \
    X(compact, gp_compact_spec, CHUNK_WITH_SCRATCH)                                                \
    X(cast, gp_cast_spec, CHUNK)                                                                   \
    X(map, gp_map_spec, CHUNK)                                                                     \
    X(formula, struct gp_fused_formula, CHUNK)                                                     \
    X(sequence, struct gp_sequence, CHUNK)                                                         \
    X(times, gp_times_spec, CHUNK)                                                                 \
    X(evaluate, struct gp_program, CHUNK)                                                          \
    X(reduce_program, struct gp_program, CHUNK_WITH_SCRATCH)                                       \
    X(pack, gp_pack_spec, CHUNK)                                                                   \
    X(bitmap, gp_bitmap_spec, CHUNK)                                                               \
    X(count, gp_count_spec, CHUNK)                                                                 \
    X(count_lines, struct gp_line_counting, CHUNK)                                                 \
    X(count_points, struct gp_points, TASK)                                                        \
    X(locate, struct gp_points, TASK)                                                              \
    X(search, gp_search_spec, CHUNK_WITH_SCRATCH)                                                  \
    X(interp, struct gp_interp_table, CHUNK)                                                       \
    X(ravel, struct gp_raveling, CHUNK)                                                            \
    X(roll, struct gp_rolling, CHUNK_WITH_SCRATCH)                                                 \
    X(roll_median, struct gp_rolling, CHUNK_WITH_SCRATCH)                                          \
    X(reach, struct gp_reaching, TASK)                                                             \
    X(cast_exactly, struct gp_exact_cast, TASK)                                                    \
    X(check_ranges, struct gp_range_check, TASK)                                                   \
    X(enumerate, struct gp_enumeration, TASK)                                                      \
    X(sort, gp_sorting, TASK_WITH_SCRATCH)                                                         \
    X(topk, gp_sorting, TASK_WITH_SCRATCH)                                                         \
    X(sort_segments, struct gp_segment_sorting, TASK_WITH_SCRATCH)                                 \
    X(merge, struct gp_merging, TASK_WITH_SCRATCH)                                                 \
    X(select, struct gp_selecting, TASK_WITH_SCRATCH)                                              \
    X(sift, struct gp_sifting, CHUNK)                                                              \
    X(interpolate, struct gp_interpolation, TASK)                                                  \
    X(interpolate_groups, struct gp_group_interpolation, TASK)                                     \
    X(partition, struct gp_partitioning, TASK_WITH_SCRATCH)                                        \
    X(encode, struct gp_coding, TASK)                                                              \
    X(aggregate, struct gp_aggregation, TASK)                                                      \
    X(finish_groups, struct gp_finishing, TASK)                                                    \
    X(write_cache, struct gp_cache_write, TASK_WITH_SCRATCH)                                       \
    X(scatter, gp_scatter, TASK)                                                                   \
    X(add_rows, struct gp_row_addition, TASK_WITH_SCRATCH)                                         \
    X(flush, gp_flush, TASK)                                                                       \
    X(flush_extremes, struct gp_extremes, TASK)                                                    \
    X(edges, gp_edge_list, TASK)                                                                   \
    X(mark, gp_marking, TASK)                                                                      \
    X(expand, gp_expansion, TASK)                                                                  \
    X(draw, gp_draw, TASK)                                                                         \
    X(integers, gp_draw, TASK_WITH_SCRATCH)                                                        \
    X(attention, struct gp_attention, TASK)                                                        \
    X(take, struct gp_indexed_copy, TASK)                                                          \
    X(put, struct gp_indexed_copy, TASK)                                                           \
    X(unravel, struct gp_unraveling, TASK)                                                         \
    X(copy, gp_copy, TASK)                                                                         \
    X(upload_inline, gp_inline_upload, TASK)                                                       \
    X(matmul, gp_product, TASK_WITH_LIBRARY)

// Only a GPU needs these. The CPU's table has NULL for them.
#define GP_GPU_ENTRIES(X)                                                                          \
    X(remap, struct gp_remapping, TASK)                                                            \
    X(general_map, struct gp_general_map, TASK)                                                    \
    X(require, gp_requirement, TASK)                                                               \
    X(concat, gp_band, TASK)                                                                       \
    X(claim, struct gp_indexed_copy, TASK)                                                         \
    X(post, struct gp_posting, TASK)                                                               \
    X(add_in_window, struct gp_window_addition, TASK)                                              \
    X(search_and_check, struct gp_checked_search, CHUNK_WITH_SCRATCH)                              \
    X(list_runs, struct gp_run_listing, TASK)

#endif
