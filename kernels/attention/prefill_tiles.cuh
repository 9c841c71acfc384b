// Prefill's tiles of queries, keys and values in shared memory, and how a warp fills its rows.
#pragma once

#include "plan.cuh"

namespace gp {

// A tile's rows are `RowBytes` long, at least 128. Their 16-byte chunks are swizzled, so that the
// same chunk of eight neighbouring rows is in eight different sets of banks.
template <int RowBytes> struct SharedTile {
    static constexpr int kChunks = RowBytes / GP_CHUNK_OF_CHANNELS;
    char *data;

    // With constants for `later_rows`, a multiple of 8, and for `later_chunks`, whose bits are not
    // among those of `chunk`, many addresses share one register.
    __device__ char *at(int row, int chunk, int later_rows = 0, int later_chunks = 0) const {
        const int own = row * RowBytes + (chunk ^ (row & 7)) * GP_CHUNK_OF_CHANNELS;
        return data + (own ^ (later_chunks & 7) * GP_CHUNK_OF_CHANNELS) + later_rows * RowBytes +
               (later_chunks & ~7) * GP_CHUNK_OF_CHANNELS;
    }

    __device__ SharedTile from_row(int row) const { return {data + row * RowBytes}; }
};

// As wait_for_loads(), but with no barrier.
__device__ __forceinline__ void wait_for_own_loads() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Where a warp's rows come from. Lane n has the `offset` of row n. The rows from `first` to `end`
// are wanted, and each of the others has the offset of the nearest of those.
struct RowSource {
    const gp_cache &array;
    gp_dtype dtype;
    int64_t offset;
    int first, end;
};

// Calls visit(n, row's address, chunk, place in the tile) for a lane's share of the first `chunks`
// of each of a warp's rows. n counts the visits. Eight neighbouring lanes take 128 bytes of a row.
template <int Rows, class Tile, class Visit>
__device__ __forceinline__ void each_chunk(Tile tile, const RowSource &from, int chunks,
                                           Visit visit) {
    const int lane = threadIdx.x % kWarp;
#pragma unroll
    for (int k = 0; k < Rows / 4; k++) {
        const char *row = from.array.data + __shfl_sync(~0U, from.offset, 4 * k + lane / 8);
#pragma unroll
        for (int n = 0; n < Tile::kChunks / 8; n++)
            if (8 * n + lane % 8 < chunks)
                visit(k * Tile::kChunks / 8 + n, row, 8 * n + lane % 8,
                      tile.at(k % 2 * 4 + lane / 8, lane % 8, k / 2 * 8, 8 * n));
    }
}

} // namespace gp
