// A switch for the tests of the GPU's sample sort (kernels/sample_sort).
#ifndef GP_CORE_SAMPLE_SORT_H
#define GP_CORE_SAMPLE_SORT_H

#ifdef __cplusplus
extern "C" {
#endif

enum {
    GP_SAMPLE_AS_USUAL,
    GP_SAMPLE_SHORT_ROWS, // it also takes rows that are short enough to simulate
    GP_SAMPLE_UNLUCKILY,  // so it does, and draws its sample from the row's start
};

extern int gp_sample_sort_mode;

#ifdef __cplusplus
}
#endif

#endif
