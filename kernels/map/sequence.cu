// Evenly spaced numbers.
#include "../common/launch.cuh"
#include "core/sequence.h"

namespace gp {
namespace {

constexpr int kThreads = 256, kItems = 8;

struct SequenceArgs {
    gp_sequence sequence;
    int64_t position, count;
    void *out;
};

template <class Worked, class Stored, Stored convert(Worked)>
__global__ void __launch_bounds__(kThreads) sequence(const __grid_constant__ SequenceArgs args) {
    const gp_sequence &s = args.sequence;
    const auto number = [](const gp_value &v) { return *reinterpret_cast<const Worked *>(&v); };
    int64_t at = int64_t(blockIdx.x) * (kThreads * kItems) + threadIdx.x;
#pragma unroll
    for (int k = 0; k < kItems; k++, at += kThreads) {
        const int64_t index = args.position + at;
        Worked value = Worked(index) * number(s.step) + number(s.first);
#pragma unroll
        for (const auto &term : s.exact)
            if (index == term.index) value = number(term.value);
        if (at < args.count) static_cast<Stored *>(args.out)[at] = convert(value);
    }
}

} // namespace
} // namespace gp

cudaError_t gp_kernel_sequence(const gp_sequence *s, const gp_chunk *chunk, cudaStream_t stream) {
    using namespace gp;
    const SequenceArgs args{*s, chunk->position, chunk->extent[GP_LENGTH], chunk->out.data};
#define GP_LAUNCH(name, own_worked, Worked, own_stored, Stored, convert)                           \
    if (s->worked == (own_worked) && s->stored == (own_stored))                                    \
        return launch(sequence<Worked, Stored, convert>,                                           \
                      gp_ceil_div(args.count, kThreads * kItems), kThreads, 0, stream, args);
    GP_SEQUENCES(GP_LAUNCH)
    return cudaErrorInvalidValue;
}
