// An array as the runtime sees it: an address, a dtype, a shape and strides, with no Python object.
// It owns no memory. The functions that make a view change the tensor in place, so copy it first.
#ifndef GP_RUNTIME_TENSOR_H
#define GP_RUNTIME_TENSOR_H

#include "core/bits.h"
#include "core/dtype.h"

// A set of dimensions, one bit each.
typedef uint64_t gp_axes;

static inline gp_axes gp_all_axes(int ndim) { return ndim == 0 ? 0 : UINT64_MAX >> (64 - ndim); }

// In the place of an axis: the whole tensor is one line, in C order.
enum { GP_FLATTENED = -1 };

// The elements of a lazy expression or of an array on disk are in no memory, so they have *virtual*
// addresses, from GP_VIRTUAL on, which no pointer to memory can equal. Views of them are made as
// usual, but they are never plain or dense, and only a job can read them (see source.h).
#define GP_VIRTUAL ((char *)0x4080000000000000) // NOLINT(performance-no-int-to-ptr)
#define GP_MOST_VIRTUAL_BYTES ((int64_t)1 << 55)

static inline bool gp_is_virtual(const char *address) { return (uintptr_t)address >> 60 == 4; }

typedef struct gp_tensor {
    char *data;
    gp_dtype dtype;
    void *unit;   // the caller's description of a time's unit, which is only passed back to it
    bool swapped; // not in native byte order
    bool on_host;
    int ndim;
    int64_t shape[GP_MAX_DIMS], strides[GP_MAX_DIMS]; // in bytes
    const struct gp_source *source;                   // of the elements, if `data` is virtual
} gp_tensor;

// As `*to = *from`, but quicker, since it leaves out the kilobyte of unused dimensions.
void gp_tensor_assign(gp_tensor *to, const gp_tensor *from);

// Gives the tensor this shape, and the strides of C order. Returns its bytes, or -1 from 2^63 on.
int64_t gp_tensor_lay_out(gp_tensor *t, int ndim, const int64_t *shape);

// The number of elements, or INT64_MAX if there are more.
int64_t gp_tensor_size(const gp_tensor *t);

// The number of elements in t[0].
static inline int64_t gp_row_width(const gp_tensor *t) {
    gp_tensor row = *t;
    row.shape[0] = 1;
    return gp_tensor_size(&row);
}

// Whether its elements are aligned and in native byte order, and whether also C-contiguous.
bool gp_tensor_is_plain(const gp_tensor *t);
bool gp_tensor_is_dense(const gp_tensor *t);

enum { GP_SHAPE_TEXT = 100 };

// A shape as Python prints it, but cut short if it is long.
const char *gp_shape_text(int ndim, const int64_t *shape, char text[GP_SHAPE_TEXT]);

// ---- Views ----

// t[..., first : first + count], t[..., index] and t[..., None], at dimension `dim`. A new
// dimension repeats the elements `size` times.
void gp_tensor_slice(gp_tensor *t, int dim, int64_t first, int64_t count);
void gp_tensor_index(gp_tensor *t, int dim, int64_t index);
void gp_tensor_insert(gp_tensor *t, int dim, int64_t size);

// t[first : first + count], as a new view.
static inline gp_tensor gp_rows_of(const gp_tensor *t, int64_t first, int64_t count) {
    gp_tensor rows = *t;
    gp_tensor_slice(&rows, 0, first, count);
    return rows;
}

// As np.moveaxis and np.transpose.
void gp_tensor_move_axis(gp_tensor *t, int from, int to);
void gp_tensor_permute(gp_tensor *t, const int *order);

// Lists dimensions from the longest stride to the shortest, or in C order if `strides` is NULL.
void gp_memory_order(int ndim, const int64_t *strides, int *order);

// Whether np.broadcast_to could give it this shape.
bool gp_tensor_broadcasts_to(const gp_tensor *t, int ndim, const int64_t *shape);

// As np.broadcast_to, for a shape that fits. The second gives size 1 wherever the stride is 0.
void gp_tensor_broadcast(gp_tensor *t, int ndim, const int64_t *shape);
void gp_tensor_unbroadcast(gp_tensor *t);

// The same elements in C order. False, with nothing changed, if only a copy could have that shape.
bool gp_tensor_reshape(gp_tensor *t, int ndim, const int64_t *shape);
bool gp_tensor_flatten(gp_tensor *t);

// ---- Pieces ----

// Cuts dimensions [first, end) of a shape into boxes, which follow each other in C order:
//
//   for (gp_pieces p = gp_first_piece(t, 0, t->ndim, most); p.size > 0; gp_next_piece(&p))
typedef struct gp_pieces {
    const int64_t *shape;
    int first, cut; // dimensions before `cut` have size 1 in a box, and those after it are whole
    int64_t row, rows_at_once, total;
    int64_t start, size; // of the box, in elements of those dimensions
} gp_pieces;

// No box has more than `most` elements. The tensor must stay as it is meanwhile.
gp_pieces gp_first_piece(const gp_tensor *t, int first, int end, int64_t most);
void gp_next_piece(gp_pieces *pieces);

// Slices any tensor with those dimensions to the current box.
void gp_tensor_take_piece(gp_tensor *t, const gp_pieces *pieces);

#endif
