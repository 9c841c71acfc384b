#include "runtime/source.h"

static bool can_merge(const gp_source *source, int dim) {
    bool can = true;
    for (const gp_tensor *t = source->leaves; can && t < source->leaves + source->leaf_count; t++)
        can = t->shape[dim] == 1 || t->shape[dim + 1] == 1 ||
              t->strides[dim] == t->shape[dim + 1] * t->strides[dim + 1];
    return can;
}

static void merge(gp_tensor *t, int dim) {
    if (t->shape[dim + 1] == 1) t->strides[dim + 1] = t->strides[dim];
    t->shape[dim + 1] *= t->shape[dim];
    gp_tensor_index(t, dim, 0);
}

void gp_source_arrange(gp_source *source) {
    gp_tensor *whole = &source->whole, *end = source->leaves + source->leaf_count;
    if (whole->ndim == 0) gp_tensor_insert(whole, 0, 1);
    int order[GP_MAX_DIMS];
    gp_memory_order(whole->ndim, whole->strides, order);
    for (gp_tensor *t = source->leaves; t < end; t++) {
        gp_tensor_broadcast(t, whole->ndim, whole->shape);
        gp_tensor_permute(t, order);
    }
    gp_tensor_permute(whole, order);
    for (int dim = whole->ndim - 2; dim >= 0; dim--) {
        if (!can_merge(source, dim)) continue;
        for (gp_tensor *t = source->leaves; t < end; t++) merge(t, dim);
        merge(whole, dim);
    }
    gp_tensor_lay_out(whole, whole->ndim, whole->shape);
}

bool gp_source_may_fail(const gp_source *source) {
    bool may = source->file != NULL;
    for (int k = 0; k < source->leaf_count; k++) may |= gp_is_virtual(source->leaves[k].data);
    for (int k = 0; k < source->count; k++) may |= gp_may_raise(&source->instructions[k]);
    return may;
}

typedef struct leaf_copy {
    const gp_queue *queue;
    const gp_tensor *leaf;
    gp_copy copy;
} leaf_copy;

static gp_status copy_from_leaf(void *context, const gp_lattice *lattice) {
    leaf_copy *c = context;
    gp_lattice_copy(lattice, c->leaf, NULL, &c->copy);
    if (!gp_is_virtual(c->leaf->data)) return c->queue->engine->copy(c->queue, &c->copy);
    return gp_file_copy(c->leaf->source->file, &c->leaf->source->whole, &c->copy);
}

gp_status gp_source_copy(const gp_queue *queue, const gp_source *source, int leaf,
                         const gp_copy *copy) {
    if (source->file != NULL) return gp_file_copy(source->file, &source->whole, copy);
    leaf_copy c = {queue, &source->leaves[leaf], *copy};
    return gp_visit_lattices(&source->whole, copy, copy_from_leaf, &c);
}
