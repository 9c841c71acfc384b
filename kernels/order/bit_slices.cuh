// A bit-sliced radix select, for lines that fit in a block's registers.
//
// Each thread of a line's *team* loads 32 keys and transposes their bits, so that one word, a
// *slice*, has the same bit of them all. A mask says which keys still match the answer's top bits.
// Finding the next bit then takes a population count and a sum over the team, for 32 keys at once.
// The line is read once, and the time does not depend on its values.
#pragma once

#include "select.cuh"

namespace gp {

constexpr int kSlicedKeys = 32;

// As many as have registers for their slices.
template <class Key> constexpr int kMostSlicingThreads = 4096 / sizeof(Key);

// The teams of 2^across_bits lines make up a *group*, and take its threads in turn. Where lines lie
// side by side, so do their loads. A group is a power of two of a warp's lanes, or a whole block.
struct SlicedLines {
    gp_selecting s;
    int across_bits, team, group;

    SlicedLines(const gp_selecting &selecting, int most_threads) : s(selecting) {
        constexpr int kSectorBytes = 32;
        const gp_strided_lines &lines = s.lines;
        team = int(gp_ceil_div(lines.length, kSlicedKeys));
        // With few lines, the time is that of one team's sums, and a whole warp's are the quickest.
        constexpr int kFewThreads = 1 << 15;
        const bool are_few = lines.count * most(team, kWarp) <= kFewThreads;
        if (are_few) team = most(team, kWarp);
        int64_t across = 1;
        if (!are_few && lines.inner > 1 && llabs(lines.inner_stride) < llabs(lines.stride)) {
            // Two blocks on a multiprocessor hide each other's loads, but whole sectors matter
            // more.
            const int64_t roomy = gp_min(most_threads / 2 / team, team == 2 ? kWarp / 2 : kWarp);
            const int64_t sector = gp_min(most_threads / team, kSectorBytes / s.keying.key.size);
            across = gp_min(gp_floor_pow2(gp_max(roomy, sector)), gp_floor_pow2(lines.count));
        }
        across_bits = gp_ceil_log2(across);
        group = team << across_bits;
        group = group <= kWarp ? 1 << gp_ceil_log2(group) : int(gp_round_up(group, kWarp));
        team = group >> across_bits;
    }

    int threads() const { return group <= kWarp ? 4 * kWarp : group; }

    int64_t blocks() const { return gp_ceil_div(s.lines.count, threads() / team); }
};

// Sums over a team. Every thread of the block takes part in each.
class TeamSums {
    const int across, lanes; // of a group within one warp
    const bool spans_warps;
    // Warps add to two rows of totals in turn, so a sum needs one barrier. The totals are never
    // cleared: each thread subtracts what it saw last time.
    unsigned (&totals)[2][kWarp];
    unsigned seen[2] = {};
    unsigned adds = threadIdx.x % kWarp < across; // its warp's sum to the total

  public:
    __device__ TeamSums(const SlicedLines &args, unsigned (&shared)[2][kWarp])
        : across(1 << args.across_bits), lanes(min(args.group, kWarp)),
          spans_warps(args.group > kWarp), totals(shared) {
        asm volatile("" : "+r"(adds)); // or each sum reads the thread's number again, which is slow
        if (!spans_warps) return;
        if (threadIdx.x < kWarp) totals[0][threadIdx.x] = totals[1][threadIdx.x] = 0;
        __syncthreads();
    }

    // `turn` alternates between 0 and 1.
    __device__ __forceinline__ unsigned sum(unsigned value, int turn) {
#if __CUDA_ARCH__ >= 800
        if (across == 1 && lanes == kWarp)
            value = __reduce_add_sync(~0U, value);
        else
#endif
#pragma unroll 1
            for (int distance = across; distance < lanes; distance *= 2)
                value += __shfl_xor_sync(~0U, value, distance);
        if (!spans_warps) return value;
        unsigned *total = &totals[turn][threadIdx.x & (across - 1)];
        if (adds) atomicAdd(total, value);
        __syncthreads();
        const unsigned before = seen[turn];
        seen[turn] = *total;
        return seen[turn] - before;
    }
};

// Transposes a 32 x 32 matrix of bits, by swapping ever smaller blocks across its diagonal.
__device__ __forceinline__ void transpose_bits(uint32_t *words) {
#pragma unroll
    for (int side = 16; side > 0; side /= 2) {
        const uint32_t low = ~0U / ((1U << side) + 1); // the lower half of every 2 * side bits
#pragma unroll
        for (int k = 0; k < 32; k++) {
            if (k & side) continue;
            const uint32_t a = words[k], b = words[k + side];
            if (side >= 8) {
                words[k] = __byte_perm(a, b, side == 16 ? 0x5410 : 0x6240);
                words[k + side] = __byte_perm(a, b, side == 16 ? 0x7632 : 0x7351);
            } else {
                // One lop3 takes each bit from either word. The compiler would use two.
                asm("lop3.b32 %0, %1, %2, %3, 0xe4;"
                    : "=r"(words[k])
                    : "r"(a), "r"(b << side), "r"(low));
                asm("lop3.b32 %0, %1, %2, %3, 0xe4;"
                    : "=r"(words[k + side])
                    : "r"(a >> side), "r"(b), "r"(low));
            }
        }
    }
}

// The search for one rank.
template <class Key> struct SlicedSearch {
    uint32_t matching;
    unsigned rank;                     // among the team's matching keys
    uint32_t inverted[2] = {~0U, ~0U}; // the key's bits so far, shifted in from the right

    __device__ unsigned zeros(uint32_t slice) const { return __popc(matching & ~slice); }

    // The bit is 0 if the rank lies among the zeros, which makes `beyond` negative.
    __device__ __forceinline__ void take_bit(int bit, uint32_t slice, unsigned team_zeros) {
        const unsigned beyond = rank - team_zeros;
        matching &= slice ^ uint32_t(int(beyond) >> 31);
        rank = min(rank, beyond);
        inverted[bit / 32] = __funnelshift_l(beyond, inverted[bit / 32], 1);
    }

    __device__ Key key() const { return Key(~(uint64_t(inverted[1]) << 32 | inverted[0])); }
};

template <class Key>
__global__ void __launch_bounds__(kMostSlicingThreads<Key>)
    select_by_slices(const __grid_constant__ SlicedLines args) {
    constexpr int kBits = 8 * sizeof(Key);
    const gp_selecting &s = args.s;
    const unsigned group = threadIdx.x / args.group, in_group = threadIdx.x - group * args.group;
    const int member = int(in_group >> args.across_bits);
    const int64_t line =
        ((int64_t(blockIdx.x) * (blockDim.x / args.group) + group) << args.across_bits) +
        (in_group - (member << args.across_bits));
    const bool exists = line < s.lines.count;
    const int count = exists ? (int(s.lines.length) - member + args.team - 1) / args.team : 0;

    Key keys[kSlicedKeys];
    load_keys(keys, gp_start_of_line(&s.lines, line) + member * s.lines.stride,
              args.team * s.lines.stride, count, s.keying.key);
    uint32_t slices[kBits], numbers = 0;
#pragma unroll
    for (int k = 0; k < kSlicedKeys; k++) {
        if (keys[k] <= Key(s.keying.highest)) numbers |= 1U << k;
        slices[k] = uint32_t(keys[k]);
        if constexpr (kBits == 64) slices[32 + k] = uint32_t(keys[k] >> 32);
    }
    numbers &= uint32_t((1ULL << count) - 1);
#pragma unroll
    for (int first = 0; first < kBits; first += 32) transpose_bits(slices + first);

    __shared__ unsigned totals[2][kWarp];
    TeamSums team(args, totals);
    const int valid = int(team.sum(__popc(numbers), 0));
#pragma unroll 1
    for (int k = 0; k < s.wanted.count; k++) {
        const gp_neighbours n = neighbours_of(s, k, valid);
        SlicedSearch<Key> lower{numbers, unsigned(n.lower)}, upper{numbers, unsigned(n.upper)};
#pragma unroll
        for (int byte = sizeof(Key) - 1; byte >= 0; byte--) {
            if (kBits == 32 && byte >= s.keying.key.size) continue;
#pragma unroll
            for (int bit = 8 * byte + 7; bit >= 8 * byte; bit--) {
                // Both counts fit in 16 bits, so they share a sum.
                const uint32_t slice = slices[bit];
                const unsigned zeros =
                    team.sum(lower.zeros(slice) + (upper.zeros(slice) << 16), bit % 2);
                lower.take_bit(bit, slice, zeros & 0xffff);
                upper.take_bit(bit, slice, zeros >> 16);
            }
        }
        if (exists && member == 0) store_quantile(s, line, k, n, lower.key(), upper.key());
    }
}

} // namespace gp
