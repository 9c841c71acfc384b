// A tiled transpose, for a copy whose source and target are dense along different dimensions. A
// block reads a tile into shared memory along the one and writes it out along the other, so that
// both are coalesced.
#pragma once

#include <cstdlib>

#include "../common/launch.cuh"

namespace gp {

class Transpose {
    static constexpr int kThreads = 256, kItems = 8, kBits = log2_of(kThreads * kItems);

    gp_copy copy;                  // of the other dimensions
    gp_copy_dim read{}, written{}; // the dimensions along which the source and the target are dense
    int read_bits = 0;
    unsigned read_tiles = 0, written_tiles = 0;

    gp_copy_dim extract(int64_t gp_copy_dim::*stride) {
        for (int dim = copy.ndim - 1; dim >= 0; dim--)
            if (copy.dims[dim].*stride == copy.size) {
                const gp_copy_dim found = copy.dims[dim];
                copy.dims[dim] = copy.dims[--copy.ndim];
                return found;
            }
        return {};
    }

  public:
    int64_t tiles = 0; // or 0 if the copy is of another kind, or would leave them half empty

    explicit Transpose(const gp_copy &layouts) : copy(layouts) {
        written = extract(&gp_copy_dim::to_stride);
        read = extract(&gp_copy_dim::from_stride);
        if (read.size == 0 || written.size == 0 || std::abs(written.from_stride) <= copy.size)
            return;
        read_bits = most(least(gp_ceil_log2(read.size), 5), kBits - gp_ceil_log2(written.size));
        read_bits = most(read_bits, 1);
        read_tiles = gp_ceil_div(read.size, 1 << read_bits);
        written_tiles = gp_ceil_div(written.size, 1 << (kBits - read_bits));
        tiles = int64_t(read_tiles) * written_tiles;
        if (2 * read.size * written.size < tiles << kBits) tiles = 0;
        for (int dim = 0; dim < copy.ndim; dim++) tiles *= copy.dims[dim].size;
    }

    static constexpr int threads() { return kThreads; }

    template <class T> __device__ __forceinline__ void move_tile() const {
        __shared__ T tile[kThreads * kItems * 3 / 2]; // rows are padded against bank conflicts
        const int written_bits = kBits - read_bits, pitch = (1 << read_bits) + 1;
        unsigned rest = blockIdx.x / read_tiles;
        const int64_t i = int64_t(blockIdx.x % read_tiles) << read_bits;
        const int64_t j = int64_t(rest % written_tiles) << written_bits;
        const char *from = copy.from + i * read.from_stride + j * written.from_stride;
        char *to = copy.to + i * read.to_stride + j * written.to_stride;
        rest /= written_tiles;
        for (int dim = 0; dim < copy.ndim; rest /= unsigned(copy.dims[dim++].size)) {
            from += rest % unsigned(copy.dims[dim].size) * copy.dims[dim].from_stride;
            to += rest % unsigned(copy.dims[dim].size) * copy.dims[dim].to_stride;
        }
        const int columns = gp_min(read.size - i, 1 << read_bits);
        const int rows = gp_min(written.size - j, 1 << written_bits);

        T items[kItems];
        const auto each = [&](int bits, bool along_rows, auto use) {
#pragma unroll
            for (int k = 0; k < kItems; k++) {
                const int index = k * kThreads + threadIdx.x;
                const int fast = index & ((1 << bits) - 1), slow = index >> bits;
                const int row = along_rows ? slow : fast, column = along_rows ? fast : slow;
                if (row < rows && column < columns) use(items[k], row, column);
            }
        };
        each(read_bits, true, [&](T &item, int row, int column) {
            item = reinterpret_cast<const T *>(from + row * written.from_stride)[column];
        });
        each(read_bits, true,
             [&](T &item, int row, int column) { tile[row * pitch + column] = item; });
        __syncthreads();
        each(written_bits, false, [&](T &, int row, int column) {
            reinterpret_cast<T *>(to + column * read.to_stride)[row] = tile[row * pitch + column];
        });
    }
};

} // namespace gp
