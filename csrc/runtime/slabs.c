#include "runtime/slabs.h"

#include <stdlib.h>

#include "runtime/settings.h"

// With the pipeline's own buffers, this keeps a call within 256 MiB of the host.
#define CACHE_BYTES (96 * GP_MIB)
// A slab counts for at least this, which keeps their list short.
#define LEAST_SLAB_BYTES (16 * GP_KIB)
// Reading what a step skips is quicker than another read, up to about this much.
#define MOST_SKIPPED_BYTES (64 * GP_KIB)

static const gp_queue host = {&gp_cpu_engine, GP_CPU, NULL};

typedef struct gp_slab {
    struct gp_slab *earlier; // in the order of their last use
    const gp_file *file;
    void *handle;
    int64_t bytes;
    int64_t first[GP_MAX_DIMS], end[GP_MAX_DIMS];
    gp_tensor elements;
} slab;

typedef struct reading {
    const gp_file *file;
    const gp_tensor *whole;
    gp_copy copy;
} reading;

// ---- The cache ----

static void shrink(gp_slab_cache *cache, int64_t most_bytes) {
    if (cache->bytes <= most_bytes) return;
    slab **link = &cache->latest;
    for (cache->bytes = 0; *link != NULL && cache->bytes + (*link)->bytes <= most_bytes;
         link = &(*link)->earlier)
        cache->bytes += (*link)->bytes;
    while (*link != NULL) {
        slab *s = *link;
        *link = s->earlier;
        s->file->release(s->handle);
        free(s);
    }
}

void gp_slab_cache_clear(gp_slab_cache *cache) { shrink(cache, 0); }

// The slab that has this element, which becomes the latest, or NULL.
static slab *find(const reading *r, const int64_t *index) {
    gp_slab_cache *cache = r->file->cache;
    for (slab **link = &cache->latest; *link != NULL; link = &(*link)->earlier) {
        slab *s = *link;
        bool has_it = s->file == r->file;
        for (int axis = 0; has_it && axis < r->whole->ndim; axis++)
            has_it = s->first[axis] <= index[axis] && index[axis] < s->end[axis];
        if (!has_it) continue;
        *link = s->earlier;
        s->earlier = cache->latest;
        return cache->latest = s;
    }
    return NULL;
}

// ---- Choosing a slab. It has the lattice's first element, and as many others as it can. ----

static void cover(const reading *r, const gp_lattice *l, slab *s) {
    for (int axis = 0; axis < r->whole->ndim; axis++) {
        const int64_t chunk = r->file->chunk[axis];
        int64_t last = l->start[axis];
        for (const gp_lattice_dim *d = l->dims; d < l->dims + l->ndim; d++) {
            const bool leaps =
                d->step > chunk && d->step * r->whole->strides[axis] > MOST_SKIPPED_BYTES;
            if (d->axis == axis && !leaps) last += (d->size - 1) * d->step;
        }
        s->first[axis] = l->start[axis] / chunk * chunk;
        s->end[axis] = gp_min((last / chunk + 1) * chunk, r->whole->shape[axis]);
    }
}

// Stops short of what has been read already, as when lines run backward.
static void avoid_cached(const reading *r, const gp_lattice *l, slab *s) {
    const int ndim = r->whole->ndim;
    for (const slab *other = r->file->cache->latest; other != NULL; other = other->earlier) {
        bool meets = other->file == r->file;
        for (int axis = 0; meets && axis < ndim; axis++)
            meets = other->first[axis] < s->end[axis] && s->first[axis] < other->end[axis];
        for (int axis = 0; meets && axis < ndim; axis++) {
            meets = other->first[axis] <= l->start[axis];
            if (!meets) s->end[axis] = other->first[axis];
        }
    }
}

static int64_t bytes_of(const reading *r, const slab *s) {
    int64_t bytes = gp_dtype_size(r->whole->dtype);
    for (int axis = 0; axis < r->whole->ndim; axis++) bytes *= s->end[axis] - s->first[axis];
    return bytes;
}

static int64_t rows_wanted(const gp_lattice *l, int axis) {
    int64_t wanted = 1;
    for (const gp_lattice_dim *d = l->dims; d < l->dims + l->ndim; d++)
        if (d->axis == axis) wanted += (d->size - 1) * d->step;
    return wanted;
}

// Keeps only so many rows of a *layer*, which is one file chunk deep along the axis. Those chunks
// are then decoded again for the other rows.
static void keep_rows(const reading *r, const gp_lattice *l, int axis, int64_t rows, slab *s) {
    s->first[axis] += (l->start[axis] - s->first[axis]) / rows * rows;
    s->end[axis] =
        gp_min(s->first[axis] + rows, gp_min(gp_round_up(l->start[axis] + 1, r->file->chunk[axis]),
                                             r->whole->shape[axis]));
}

// A walk comes back to each file chunk of a layer for every row. If the cache cannot hold the
// layer, a slab must have as many whole rows of the walk as fit, whatever part is wanted now.
static void follow_walk(const reading *r, const gp_lattice *l, int64_t most_bytes, slab *s) {
    const gp_file *file = r->file;
    const int ndim = r->whole->ndim;
    for (int axis = 0; axis < ndim - 1; axis++) {
        int64_t row = gp_dtype_size(r->whole->dtype);
        for (int inner = axis + 1; inner < ndim; inner++)
            row *= file->end[inner] - file->first[inner];
        const int64_t rows = most_bytes / row;
        if (rows >= file->chunk[axis] || rows_wanted(l, axis) > gp_max(rows, 1)) return;
        keep_rows(r, l, axis, gp_max(rows, 1), s);
        if (rows == 0) continue;
        for (int inner = axis + 1; inner < ndim; inner++) {
            s->first[inner] = gp_min(s->first[inner], file->first[inner]);
            s->end[inner] = gp_max(s->end[inner], file->end[inner]);
        }
        return;
    }
}

// Cuts the outermost axes first, and between file chunks unless only a few rows are wanted.
static void fit(const reading *r, const gp_lattice *l, int64_t most_bytes, slab *s) {
    for (int axis = 0; axis < r->whole->ndim && bytes_of(r, s) > most_bytes; axis++) {
        const int64_t chunk = r->file->chunk[axis];
        const int64_t rows = most_bytes / (bytes_of(r, s) / (s->end[axis] - s->first[axis]));
        if (rows < chunk && rows_wanted(l, axis) <= rows)
            keep_rows(r, l, axis, rows, s);
        else
            s->end[axis] = gp_min(s->end[axis], s->first[axis] + gp_max(rows / chunk, 1) * chunk);
    }
}

static gp_status load(const reading *r, const gp_lattice *l, slab **loaded) {
    const gp_file *file = r->file;
    gp_slab_cache *cache = file->cache;
    slab *s = calloc(1, sizeof *s);
    if (s == NULL) return gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory");
    // The library holds one file chunk anyway, however large.
    int64_t chunk_bytes = gp_dtype_size(r->whole->dtype);
    for (int axis = 0; axis < r->whole->ndim; axis++) chunk_bytes *= file->chunk[axis];
    const int64_t share = gp_max(CACHE_BYTES / cache->file_count, chunk_bytes);
    cover(r, l, s);
    avoid_cached(r, l, s);
    if (file->is_walked) follow_walk(r, l, share, s);
    fit(r, l, share, s);
    s->file = file;
    s->bytes = gp_max(bytes_of(r, s), LEAST_SLAB_BYTES);
    shrink(cache, share * cache->file_count - s->bytes);
    const gp_status status = file->read(file->context, s->first, s->end, &s->elements, &s->handle);
    if (status != GP_OK) {
        free(s);
        return status;
    }
    s->earlier = cache->latest;
    cache->bytes += s->bytes;
    *loaded = cache->latest = s;
    return GP_OK;
}

// ---- Copying. From here on no step is negative. ----

// The dimension, of the outermost axis, that runs out of the slab after `room` steps, or NULL.
static gp_lattice_dim *leaving(const slab *s, gp_lattice *l, int64_t *room) {
    for (int axis = 0; axis < s->elements.ndim; axis++) {
        int64_t last = l->start[axis];
        for (int dim = l->ndim - 1; dim >= 0; dim--) {
            gp_lattice_dim *d = &l->dims[dim];
            if (d->axis != axis || d->step == 0) continue;
            *room = (s->end[axis] - 1 - last) / d->step + 1;
            if (d->size > *room) return d;
            last += (d->size - 1) * d->step;
        }
    }
    return NULL;
}

static gp_status copy_slab_by_slab(reading *r, gp_lattice l) {
    for (;;) {
        slab *s = find(r, l.start);
        if (s == NULL) GP_TRY(load(r, &l, &s));
        int64_t room = 0;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): gp_fail never gives GP_OK
        gp_lattice_dim *d = leaving(s, &l, &room);
        if (d == NULL) {
            gp_lattice_copy(&l, &s->elements, s->first, &r->copy);
            return host.engine->copy(&host, &r->copy);
        }
        const int64_t rest = d->size - room;
        d->size = room;
        GP_TRY(copy_slab_by_slab(r, l));
        d->size = rest;
        l.start[d->axis] += room * d->step;
        l.to += room * d->to_stride;
    }
}

static gp_status copy_lattice(void *context, const gp_lattice *lattice) {
    gp_lattice l = *lattice;
    for (gp_lattice_dim *d = l.dims; d < l.dims + l.ndim; d++) {
        if (d->step >= 0) continue;
        l.start[d->axis] += (d->size - 1) * d->step;
        l.to += (d->size - 1) * d->to_stride;
        d->step = -d->step;
        d->to_stride = -d->to_stride;
    }
    return copy_slab_by_slab(context, l);
}

gp_status gp_file_copy(const gp_file *file, const gp_tensor *whole, const gp_copy *copy) {
    reading r = {file, whole, *copy};
    return gp_visit_lattices(whole, copy, copy_lattice, &r);
}

// ---- What a job will read ----

typedef struct bounds {
    int ndim;
    int64_t first[GP_MAX_DIMS], end[GP_MAX_DIMS];
} bounds;

static gp_status enclose(void *context, const gp_lattice *l) {
    bounds *b = context;
    for (int axis = 0; axis < b->ndim; axis++) {
        int64_t low = l->start[axis], high = low;
        for (const gp_lattice_dim *d = l->dims; d < l->dims + l->ndim; d++)
            if (d->axis == axis) *(d->step < 0 ? &low : &high) += (d->size - 1) * d->step;
        b->first[axis] = gp_min(b->first[axis], low);
        b->end[axis] = gp_max(b->end[axis], high + 1);
    }
    return GP_OK;
}

void gp_file_expect(gp_file *file, const gp_tensor *whole, const gp_copy *view) {
    enum { SPARSEST = 16 }; // a thinner view is a sample
    bounds b = {.ndim = whole->ndim};
    for (int axis = 0; axis < b.ndim; axis++) b.first[axis] = INT64_MAX;
    (void)gp_visit_lattices(whole, view, enclose, &b);
    int64_t size = 1, volume = 1;
    for (int dim = 0; dim < view->ndim; dim++) size *= view->dims[dim].size;
    for (int axis = 0; axis < b.ndim; axis++) volume *= b.end[axis] - b.first[axis];
    if (size < volume / SPARSEST) return;
    for (int axis = 0; axis < b.ndim; axis++) {
        const int64_t chunk = file->chunk[axis], first = b.first[axis] / chunk * chunk;
        const int64_t end = gp_min(gp_round_up(b.end[axis], chunk), whole->shape[axis]);
        file->first[axis] = file->is_walked ? gp_min(file->first[axis], first) : first;
        file->end[axis] = file->is_walked ? gp_max(file->end[axis], end) : end;
    }
    file->is_walked = true;
}

int64_t gp_file_strip(const gp_file *file, const gp_tensor *whole, int64_t columns) {
    for (int axis = 0; axis < whole->ndim; axis++) {
        const int64_t row = whole->strides[axis] / gp_dtype_size(whole->dtype);
        if (row < columns && file->chunk[axis] > 1) return gp_min(file->chunk[axis] * row, columns);
    }
    return 1;
}
