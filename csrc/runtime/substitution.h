// Leaving elements out of a fold that cannot do so itself. Each chunk is copied to scratch, with an
// element that changes nothing in the place of each that is masked out or NaN, and that is folded.
#ifndef GP_RUNTIME_SUBSTITUTION_H
#define GP_RUNTIME_SUBSTITUTION_H

#include "runtime/engine.h"
#include "runtime/recipe.h"

// The `spare_size` that their job needs.
int gp_substitution_size(const gp_recipe *recipe);

// These are primitives whose spec is a gp_recipe. The mask, if there is one, is the second input.
gp_status gp_reduce_substituted(const gp_queue *queue, const void *recipe, const gp_chunk *chunk);
gp_status gp_scan_substituted(const gp_queue *queue, const void *recipe, const gp_chunk *chunk);

#endif
