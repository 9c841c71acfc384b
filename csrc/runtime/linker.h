// Joining the expressions among a job's inputs into one program (see fusion.h).
#ifndef GP_RUNTIME_LINKER_H
#define GP_RUNTIME_LINKER_H

#include "runtime/operand.h"
#include "runtime/source.h"

typedef struct gp_linker {
    gp_program *program;
    gp_operand *leaves;
    int *table;  // a hash table of the instructions so far, each plus 1
    int *values; // for each instruction of the expression at hand, the program's
    uint64_t mask;
} gp_linker;

static inline bool gp_is_expression(const gp_operand *operand) {
    return operand->source != NULL && operand->source->file == NULL &&
           operand->leaf == GP_WHOLE_SOURCE;
}

// Makes room for these inputs. The caller frees the four lists, even if this fails.
gp_status gp_linker_start(gp_linker *linker, gp_program *program, const gp_operand *inputs,
                          int count);

// Gives the value that is this input, in the dtype that the engine reads.
int gp_link_input(gp_linker *linker, const gp_operand *input);

// Gives the value that is another one, whose elements are taken to be `from`, converted.
int gp_link_cast(gp_linker *linker, int value, gp_dtype from, gp_dtype to);

#endif
