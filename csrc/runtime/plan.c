// Turning arrays into operands, as a plan groups their dimensions.
#include "runtime/plan.h"

void gp_plan_start(gp_plan *plan, int ndim, const int64_t *shape, const int64_t *strides,
                   gp_axes along, gp_form form) {
    plan->ndim = ndim;
    plan->shape = shape;
    plan->along = along;
    plan->form = form;
    plan->reversed = false;
    gp_memory_order(ndim, strides, plan->order);
}

static bool is_along(const gp_plan *plan, int dim) { return plan->along >> dim & 1; }

int64_t gp_plan_length(const gp_plan *plan) {
    int64_t length = 1;
    for (int dim = 0; dim < plan->ndim; dim++)
        if (is_along(plan, dim)) length *= plan->shape[dim];
    return length;
}

void gp_start_operand(const gp_tensor *array, gp_operand *operand) {
    operand->data = array->data;
    operand->dtype = operand->engine_dtype = array->dtype;
    operand->swapped = array->swapped;
    operand->converts_twice = false;
    operand->packing = 0;
    operand->halo_before = operand->halo_after = 0;
    operand->on_host = array->on_host;
    operand->source = gp_is_virtual(array->data) ? array->source : NULL;
    operand->leaf = GP_WHOLE_SOURCE;
    for (int axis = 0; axis < GP_RANK; axis++) operand->end[axis] = 0;
}

void gp_group_operand(const gp_tensor *array, const int64_t *shape, int first, int end,
                      gp_operand *operand) {
    gp_start_operand(array, operand);
    for (int dim = 0; dim < array->ndim; dim++)
        gp_operand_append(operand,
                          dim < first ? GP_OUTER
                          : dim < end ? GP_LENGTH
                                      : GP_INNER,
                          shape[dim], array->shape[dim] == 1 ? 0 : array->strides[dim]);
}

static void fill_operand(const gp_plan *plan, const gp_tensor *array, const int64_t *strides,
                         bool has_lines, gp_operand *operand) {
    gp_start_operand(array, operand);

    // Dimensions that lie within the innermost one of the line are inner, and the rest are outer.
    int last = plan->ndim - 1;
    while (last >= 0 && !(is_along(plan, plan->order[last]) && plan->shape[plan->order[last]] != 1))
        last--;
    for (int k = 0; k < last; k++)
        if (!is_along(plan, plan->order[k]))
            gp_operand_append(operand, GP_OUTER, plan->shape[plan->order[k]],
                              strides[plan->order[k]]);
    for (int k = 0; k <= last && has_lines; k++) {
        const int dim = plan->order[k];
        if (!is_along(plan, dim)) continue;
        if (plan->reversed) operand->data += (plan->shape[dim] - 1) * strides[dim];
        gp_operand_append(operand, GP_LENGTH, plan->shape[dim],
                          plan->reversed ? -strides[dim] : strides[dim]);
    }
    for (int k = last + 1; k < plan->ndim; k++)
        gp_operand_append(operand, GP_INNER, plan->shape[plan->order[k]], strides[plan->order[k]]);
}

void gp_plan_input(const gp_plan *plan, const gp_tensor *array, const int64_t *strides,
                   gp_dtype engine_dtype, gp_operand *operand) {
    fill_operand(plan, array, strides, true, operand);
    operand->engine_dtype = engine_dtype;
}

// Where a dimension of the plan is in the result, which must have it.
static int result_dim(const gp_plan *plan, int dim) {
    return dim -
           (plan->form == GP_DROPPED ? __builtin_popcountll(plan->along & gp_all_axes(dim)) : 0);
}

int gp_plan_result_shape(const gp_plan *plan, int64_t *shape, int *order) {
    if (plan->form == GP_FLAT) {
        shape[0] = gp_plan_length(plan);
        order[0] = 0;
        return 1;
    }
    int ndim = 0;
    for (int k = 0; k < plan->ndim; k++) {
        const int dim = plan->order[k];
        if (is_along(plan, dim) && plan->form == GP_DROPPED) continue;
        order[ndim] = result_dim(plan, dim);
        shape[order[ndim++]] = is_along(plan, dim) && plan->form == GP_KEPT ? 1 : plan->shape[dim];
    }
    return ndim;
}

void gp_plan_output(const gp_plan *plan, const gp_tensor *array, gp_dtype engine_dtype,
                    gp_operand *operand) {
    const int64_t *own = array->strides;
    int64_t strides[GP_MAX_DIMS];
    for (int dim = plan->ndim - 1; dim >= 0; dim--) {
        if (plan->form == GP_FLAT)
            strides[dim] = dim == plan->ndim - 1 ? own[0] : strides[dim + 1] * plan->shape[dim + 1];
        else
            strides[dim] =
                is_along(plan, dim) && plan->form != GP_SAME ? 0 : own[result_dim(plan, dim)];
    }
    fill_operand(plan, array, strides, plan->form == GP_SAME || plan->form == GP_FLAT, operand);
    operand->engine_dtype = engine_dtype;
}

// Dimensions that every operand could flatten together form a group. Engines take strides for
// three groups, of which the middle one is along the line.
void gp_plan_elementwise(gp_plan *plan, int count, const int64_t *const *strides) {
    gp_axes groups[GP_MAX_DIMS + 1];
    int found = 0;
    int inner = -1;
    for (int place = plan->ndim - 1; place >= 0; place--) {
        const int dim = plan->order[place];
        if (plan->shape[dim] == 1) continue;
        bool joins = inner >= 0;
        for (int k = 0; k < count && joins; k++)
            joins = strides[k][dim] == strides[k][inner] * plan->shape[inner];
        if (!joins) groups[found++] = 0;
        groups[found - 1] |= (gp_axes)1 << dim;
        inner = dim;
    }
    plan->along = found == 0 ? 0 : groups[found > 1];
}
