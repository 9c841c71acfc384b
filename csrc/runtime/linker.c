// Equal leaves and equal instructions are found by value numbering.
#include "runtime/linker.h"

#include <stdlib.h>
#include <string.h>

#include "core/hash.h"
#include "runtime/plan.h"

// An input may be converted twice, and the result of a job that only copies once more.
enum { MOST_CASTS_OF_INPUT = 3 };

gp_status gp_linker_start(gp_linker *linker, gp_program *program, const gp_operand *inputs,
                          int count) {
    size_t leaves = 1, instructions = 1;
    for (const gp_operand *in = inputs; in < inputs + count; in++) {
        leaves += gp_is_expression(in) ? in->source->leaf_count : 1;
        instructions += MOST_CASTS_OF_INPUT + 1;
        for (int n = 0; gp_is_expression(in) && n < in->source->count; n++)
            instructions += 1 + in->source->instructions[n].input_count;
    }
    const size_t cells = (size_t)2 << gp_ceil_log2((int64_t)instructions);
    program->instructions = malloc(instructions * sizeof *program->instructions);
    *linker = (gp_linker){program, malloc(leaves * sizeof *linker->leaves),
                          calloc(cells, sizeof *linker->table),
                          calloc(instructions, sizeof *linker->values), cells - 1};
    if (program->instructions != NULL && linker->leaves != NULL && linker->table != NULL &&
        linker->values != NULL)
        return GP_OK;
    return gp_fail(GP_OUT_OF_MEMORY, "could not allocate host memory");
}

// ---- Instructions. Each starts as zeros, so that equal ones have equal bytes. ----

static int add(gp_linker *linker, const gp_instruction *i) {
    enum { BYTES = offsetof(gp_instruction, slot) };
    gp_program *p = linker->program;
    uint64_t words[BYTES / sizeof(uint64_t)], hash = 0;
    memcpy(words, i, sizeof words);
    for (size_t k = 0; k < sizeof words / sizeof *words; k++) hash = gp_scramble(hash ^ words[k]);
    for (;; hash++) {
        int *cell = &linker->table[hash & linker->mask];
        if (*cell == 0) {
            memcpy(&p->instructions[p->count], i, sizeof *i);
            *cell = ++p->count;
        }
        if (memcmp(&p->instructions[*cell - 1], i, BYTES) == 0) return *cell - 1;
    }
}

int gp_link_cast(gp_linker *linker, int value, gp_dtype from, gp_dtype to) {
    // A time is its ticks.
    from = from == GP_TIME ? GP_I64 : from;
    to = to == GP_TIME ? GP_I64 : to;
    if (from == to) return value;
    gp_instruction i;
    memset(&i, 0, sizeof i);
    i.opcode = GP_OP_CAST;
    i.dtype = to;
    i.input_count = 1;
    i.inputs[0] = value;
    i.reads[0] = from;
    return add(linker, &i);
}

// The operand is the one after the program's last leaf.
static int load(gp_linker *linker) {
    gp_program *p = linker->program;
    gp_operand *leaf = &linker->leaves[p->leaf_count];
    leaf->engine_dtype = leaf->dtype;
    leaf->converts_twice = false;
    gp_instruction i;
    memset(&i, 0, sizeof i);
    i.opcode = GP_OP_LOAD;
    i.dtype = leaf->dtype;
    for (const gp_operand *other = linker->leaves;
         other->dtype != leaf->dtype || other->swapped != leaf->swapped ||
         !gp_operands_coincide(other, leaf);
         other++)
        i.spec.leaf++;
    p->leaf_count += i.spec.leaf == p->leaf_count;
    return add(linker, &i);
}

// ---- Leaves ----

typedef struct view {
    int64_t size;
    bool is_lattice;
    gp_lattice lattice;
} view;

static gp_status keep_first_lattice(void *context, const gp_lattice *lattice) {
    view *v = context;
    int64_t size = 1;
    for (int dim = 0; dim < lattice->ndim; dim++) size *= lattice->dims[dim].size;
    v->is_lattice = size == v->size;
    v->lattice = *lattice;
    return GP_INTERRUPTED;
}

static void find_lattice(const gp_operand *input, view *v) {
    gp_copy all;
    gp_operand_as_copy(input, &all);
    v->size = gp_operand_bytes(input) / gp_dtype_size(input->dtype);
    (void)gp_visit_lattices(&input->source->whole, &all, keep_first_lattice, v);
}

// Nearly always the input is one lattice of its expression, and a leaf is then an ordinary operand.
// Otherwise the pipeline gathers each chunk of it, through the expression's addresses.
static void describe_leaf(const gp_operand *input, const view *v, int number, gp_operand *leaf) {
    const gp_tensor *array = &input->source->leaves[number];
    if (!v->is_lattice) {
        *leaf = *input;
        leaf->leaf = number;
        leaf->dtype = array->dtype;
        leaf->swapped = array->swapped;
        leaf->on_host = array->on_host;
        return;
    }
    gp_start_operand(array, leaf);
    leaf->packing = input->packing;
    leaf->halo_before = input->halo_before;
    leaf->halo_after = input->halo_after;
    for (int axis = 0; axis < array->ndim; axis++)
        leaf->data += v->lattice.start[axis] * array->strides[axis];
    const gp_lattice_dim *d = v->lattice.dims;
    for (int axis = 0; axis < GP_RANK; axis++)
        for (int64_t left = gp_operand_extent(input, axis); left > 1; left /= d++->size)
            gp_operand_append(leaf, axis, d->size, d->step * array->strides[d->axis]);
}

static int link_expression(gp_linker *linker, const gp_operand *input) {
    const gp_source *source = input->source;
    view v = {0};
    find_lattice(input, &v);
    for (int n = 0; n < source->count; n++) {
        gp_instruction i;
        memcpy(&i, &source->instructions[n], sizeof i);
        for (int k = 0; k < i.input_count; k++)
            i.inputs[k] = gp_link_cast(linker, linker->values[i.inputs[k]],
                                       source->instructions[i.inputs[k]].dtype, i.reads[k]);
        if (i.opcode == GP_OP_LOAD)
            describe_leaf(input, &v, i.spec.leaf, &linker->leaves[linker->program->leaf_count]);
        linker->values[n] = i.opcode == GP_OP_LOAD ? load(linker)
                            : i.opcode == GP_OP_CAST
                                ? gp_link_cast(linker, i.inputs[0], i.reads[0], i.dtype)
                                : add(linker, &i);
    }
    return linker->values[source->count - 1];
}

int gp_link_input(gp_linker *linker, const gp_operand *input) {
    if (!gp_is_expression(input)) linker->leaves[linker->program->leaf_count] = *input;
    const int value = gp_is_expression(input) ? link_expression(linker, input) : load(linker);
    const gp_dtype via = input->converts_twice ? input->via : input->dtype;
    return gp_link_cast(linker, gp_link_cast(linker, value, input->dtype, via), via,
                        input->engine_dtype);
}
