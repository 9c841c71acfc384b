// The kernel for sequences with several new tokens, by the method of FlashAttention-2.
//
// The queries of one sequence and KV head are numbered by token, and then by head. A block takes a
// *tile* of them, and each warp keeps the online softmax of some in its registers. Keys and values
// pass through shared memory a *step* at a time: the values arrive while the scores are worked out,
// and the next keys while the values are added. The scores never reach memory.
//
// A `Math` class loads the tiles and does the two products. Scores and sums are laid out as the
// tensor cores have them (`Fragments`), whether it uses those or not.
#pragma once

#include "../common/async.cuh"
#include "prefill_tiles.cuh"

namespace gp {

// A warp's matrix of 16 * `Bands` rows. Lane 4 * g + t has the rows 8 * r + g, and of those the
// columns 8 * n + 2 * t + k, where k is 0 or 1.
template <int Bands, int Columns> struct Fragments {
    static constexpr int kRows = 2 * Bands, kPairs = Columns / 8;
    float parts[Bands][kPairs][4] = {};

    __device__ float &at(int r, int n, int k) { return parts[r / 2][n][r % 2 * 2 + k]; }

    // Calls change(element, its column less 2 * t) for the lane's elements of one row.
    template <class Change> __device__ __forceinline__ void each(int r, Change change) {
#pragma unroll
        for (int n = 0; n < 2 * kPairs; n++) change(at(r, n / 2, n % 2), n / 2 * 8 + n % 2);
    }
};

// The tile of queries that a block works on, and the keys of one split that any of them sees.
struct QueryTile {
    int64_t sequence, row; // `row`, `position` and `token` are those of its first query
    int kv_head, position, token;
    unsigned skipped; // the heads of that token which earlier tiles have
    int count, last_position;
    int split, splits, first, end;

    __device__ QueryTile(const gp_attention &a, Item item, int kv_head, int tile_rows)
        : sequence(item.sequence), kv_head(kv_head) {
        const gp_reach reach = gp_reach_of(&a, sequence);
        splits = reach.splits, split = unsigned(item.number) % splits;
        // Later tiles see more keys, so they start first.
        const int64_t queries = reach.tokens * a.group;
        const int64_t before =
            ((queries - 1) / tile_rows - unsigned(item.number) / splits) * tile_rows;
        token = before / a.group, skipped = before - int64_t(token) * a.group;
        row = reach.row + token, position = reach.end - reach.tokens + token;
        count = gp_min(queries - before, tile_rows);
        last_position = position + token_of(a, count - 1);
        const int start = gp_split_start(&reach, split);
        first = max(start, position + 1 - int(a.window));
        end = gp_min(start + reach.split_length, last_position + 1);
    }

    // These count from the tile's first query and token. Queries past `count` repeat the last.
    __device__ int token_of(const gp_attention &a, int query) const {
        return (skipped + min(query, count - 1)) / unsigned(a.group);
    }

    __device__ int head_of(const gp_attention &a, int query) const {
        return kv_head * a.group + (skipped + min(query, count - 1)) % unsigned(a.group);
    }
};

// The token whose key and value a lane finds for its warp. Its entry in the block table is loaded
// in halves and put together later, so that nothing waits for the load until then.
struct OwnToken {
    int slot, low, high = 0;

    __device__ OwnToken(const gp_attention &a, const QueryTile &tile, int position) {
        position = max(min(position, tile.end - 1), tile.first);
        slot = position & ((1 << a.pages.page_bits) - 1);
        const int *entry =
            reinterpret_cast<const int *>(a.blocks.data + tile.sequence * a.blocks.row +
                                          (position >> a.pages.page_bits) * a.blocks.column);
        low = entry[0];
        if (a.blocks.is_wide) high = entry[1];
    }

    __device__ int64_t block(const gp_attention &a) const {
        return a.blocks.is_wide ? int64_t(uint64_t(high) << 32 | unsigned(low)) : low;
    }
};

template <class Math> class Prefill {
    static constexpr int kStep = Math::kStep, kWarpKeys = kStep / Math::kWarps;
    static constexpr int kWarpRows = 16 * Math::kBands, kOwnRows = 2 * Math::kBands;
    using Tile = typename Math::Tile;
    using Scores = Fragments<Math::kBands, kStep>;

    const gp_attention &a;
    const QueryTile tile;
    // The shuffle tells the compiler that a warp's lanes agree on it, and so on the branches below.
    const int warp = __shfl_sync(~0U, threadIdx.x / kWarp, 0), lane = threadIdx.x % kWarp;
    // The online softmax. Scores are multiplied by log2(e), and each lane has a part of the totals.
    float largest[kOwnRows], totals[kOwnRows];
    Fragments<Math::kBands, Math::kChannels> weighted;

    __device__ int own_query(int r) const { return warp * kWarpRows + 8 * r + lane / 4; }

    __device__ __forceinline__ void load_queries(Tile queries) const {
        const int query = warp * kWarpRows + lane;
        gp_cache array = {a.query.data};
        array.channel = a.query.channel;
        array.chunk = a.query.channel * (a.query.dtype == GP_F32 ? 4 : 8);
        const int64_t offset = (tile.row + tile.token_of(a, query)) * a.query.row +
                               tile.head_of(a, query) * a.query.head;
        Math::load_queries(queries, {array, a.query.dtype, offset}, a.pages.head_size);
    }

    __device__ OwnToken own_token(int step) const {
        return OwnToken(a, tile, step + warp * kWarpKeys + lane % kWarpKeys);
    }

    template <bool AreValues>
    __device__ __forceinline__ void load(Tile to, const OwnToken &own, int step) const {
        const gp_cache &cache = AreValues ? a.pages.values : a.pages.keys;
        const int slot = AreValues && Math::loads_columns(a) ? own.slot & -8 : own.slot;
        const int position = step + warp * kWarpKeys;
        const RowSource from = {cache, a.pages.dtype,
                                gp_token_offset(&cache, own.block(a), tile.kv_head, slot),
                                tile.first - position, tile.end - position};
        Math::template load<AreValues>(to.from_row(warp * kWarpKeys), from, a);
    }

    // A barrier, which tells whether any thread's block is out of range.
    __device__ __forceinline__ bool any_is_bad(const OwnToken &own) const {
        const bool is_bad = !gp_has_block(&a.pages, own.block(a));
        if (is_bad) gp_record_error(a.errors, GP_BAD_BLOCK, own.block(a));
        return __syncthreads_or(is_bad);
    }

    // Turns dot products into scores, as gp_score does, and hides the keys that a query cannot see.
    __device__ __forceinline__ void score(Scores &scores, float scale, int step) const {
        if (a.softcap > 0) {
            const float inner = scale / a.softcap;
#pragma unroll
            for (int r = 0; r < kOwnRows; r++)
                scores.each(r, [&](float &x, int) { x = tanhf(x * inner); });
        }
        const float outer = (a.softcap > 0 ? a.softcap : scale) * kLog2E;
#pragma unroll
        for (int r = 0; r < kOwnRows; r++) scores.each(r, [&](float &x, int) { x *= outer; });

        const int window = a.window;
        const bool all_count =
            step + kStep - 1 <= tile.position && tile.last_position - step < window;
        if (all_count && a.slopes.data == nullptr) return;
#pragma unroll
        for (int r = 0; r < kOwnRows; r++) {
            const int oldest = tile.position + tile.token_of(a, own_query(r)) - step - lane % 4 * 2;
            const float slope =
                gp_slope_of(&a, tile.sequence, tile.head_of(a, own_query(r))) * kLog2E;
            scores.each(r, [&](float &x, int column) {
                const int age = oldest - column;
                x = unsigned(age) < unsigned(window) ? fmaf(-slope, float(age), x) : -INFINITY;
            });
        }
    }

    // Turns scores into weights, and rescales the earlier sums if there is a new largest score.
    __device__ __forceinline__ void weigh(Scores &scores) {
        float factors[kOwnRows];
        bool has_grown = false;
#pragma unroll
        for (int r = 0; r < kOwnRows; r++) {
            float most = largest[r];
            scores.each(r, [&](float &x, int) { most = fmaxf(most, x); });
            most = warp_all(most, 1, 4, Larger());
            has_grown |= most != largest[r];
            factors[r] = fast_exp2(largest[r] - gp_baseline(most));
            largest[r] = most;
        }
        if (__any_sync(~0U, has_grown)) {
#pragma unroll
            for (int r = 0; r < kOwnRows; r++) {
                totals[r] *= factors[r];
                weighted.each(r, [&](float &x, int) { x *= factors[r]; });
            }
        }
#pragma unroll
        for (int r = 0; r < kOwnRows; r++) {
            const float baseline = gp_baseline(largest[r]);
            float sum = 0;
            scores.each(r, [&](float &x, int) { sum += x = fast_exp2(x - baseline); });
            totals[r] += sum;
        }
    }

    // Writes the result if the sequence has one split, and otherwise partials.
    __device__ __forceinline__ void finish(bool is_bad) {
        const int channel = lane % 4 * 2;
        const float value_scale = gp_scale_of(&a.pages.values, tile.kv_head);
#pragma unroll
        for (int r = 0; r < kOwnRows; r++) {
            const float total = warp_all(is_bad ? NAN : totals[r], 1, 4, Sum());
            if (own_query(r) >= tile.count) continue;
            const int token = tile.token_of(a, own_query(r)), head = tile.head_of(a, own_query(r));
            if (tile.splits == 1) {
                const float factor = gp_attended(1, total, value_scale);
                char *out = gp_vector_at(&a.out, tile.row + token, head, channel);
#pragma unroll
                for (int n = 0; n < weighted.kPairs; n++)
                    if (8 * n < a.pages.head_size)
                        Math::store(a.out, out, 8 * n, weighted.at(r, n, 0) * factor,
                                    weighted.at(r, n, 1) * factor);
                if (channel == 0)
                    gp_write_lse(&a, tile.row + token, head, largest[r] * kLn2, total);
            } else {
                float *partial = gp_partial_at(&a, tile.sequence, head,
                                               (tile.token + token) * tile.splits + tile.split);
#pragma unroll
                for (int n = 0; n < weighted.kPairs; n++)
                    if (8 * n < a.pages.head_size)
                        *reinterpret_cast<float2 *>(partial + GP_WEIGHTED + 8 * n + channel) = {
                            weighted.at(r, n, 0), weighted.at(r, n, 1)};
                if (channel == 0)
                    partial[GP_LARGEST] = largest[r] * kLn2, partial[GP_TOTAL] = total;
            }
        }
    }

  public:
    static constexpr int kThreads = Math::kWarps * kWarp, kRows = Math::kWarps * kWarpRows;
    static constexpr int kSharedBytes = (kRows + 2 * kStep) * Tile::kChunks * GP_CHUNK_OF_CHANNELS;
    static_assert(kSharedBytes <= 64 * 1024, "the most that sm_75 has");
    static_assert(GP_SPLIT_GRAIN % kStep == 0, "no step may cross the end of a split");

    __device__ Prefill(const gp_attention &a, Item item, int kv_head)
        : a(a), tile(a, item, kv_head, kRows) {
#pragma unroll
        for (int r = 0; r < kOwnRows; r++) largest[r] = -INFINITY, totals[r] = 0;
    }

    __device__ __forceinline__ void run(char *shared) {
        if (tile.first >= tile.end) return finish(false);
        const Tile keys = {shared}, values = keys.from_row(kStep);
        const Tile queries = values.from_row(kStep + warp * kWarpRows);
        const bool has_queries = warp * kWarpRows < tile.count;
        const float scale = gp_dot_scale(&a, tile.kv_head);
        int step = tile.first & -kStep;
        OwnToken own = own_token(step);
        if (has_queries) load_queries(queries);
        bool is_bad = any_is_bad(own);
        if (!is_bad) load<false>(keys, own, step);
#pragma unroll 1
        for (; step < tile.end && !is_bad; step += kStep) {
            wait_for_loads();
            load<true>(values, own, step);
            own = own_token(step + kStep);
            Scores scores;
            if (has_queries) Math::multiply_keys(scores, queries, keys, a.pages.head_size);
            wait_for_own_loads();
            is_bad = any_is_bad(own);
            if (step + kStep < tile.end && !is_bad) load<false>(keys, own, step + kStep);
            if (!has_queries) continue;
            score(scores, scale, step);
            weigh(scores);
            Math::add_values(weighted, scores, values, a.pages.head_size);
        }
        wait_for_own_loads(); // of the queries, if the first block was bad
        finish(is_bad);
    }
};

template <class Math>
__global__ void __launch_bounds__(Prefill<Math>::kThreads, Math::kResident)
    prefill_tiles(const __grid_constant__ gp_attention a) {
    if constexpr (Math::kExists) {
        extern __shared__ uint4 tiles[];
        // No load touches the channels past the head size, which must count as zeros.
        if (a.pages.head_size < Math::kChannels) {
            for (int k = threadIdx.x; k < Prefill<Math>::kSharedBytes / sizeof *tiles;
                 k += blockDim.x)
                tiles[k] = {};
            __syncthreads();
        }
        const unsigned heads = a.pages.heads;
        Item item;
        for (unsigned ticket = blockIdx.x; find_item(a, kPrefill, ticket / heads, item);
             ticket = next_ticket(a, kPrefill, &tiles->x))
            Prefill<Math>(a, item, ticket % heads).run(reinterpret_cast<char *>(tiles));
    }
}

template <class Math> cudaError_t launch_prefill(const gp_attention &a, cudaStream_t stream) {
    using Block = Prefill<Math>;
    if (cudaError_t error = cudaFuncSetAttribute(
            prefill_tiles<Math>, cudaFuncAttributeMaxDynamicSharedMemorySize, Block::kSharedBytes))
        return error;
    int resident = 0;
    if (cudaError_t error =
            resident_blocks(prefill_tiles<Math>, Block::kThreads, Block::kSharedBytes, resident))
        return error;
    if (cudaError_t error = make_plan(a, Block::kRows, stream)) return error;
    return launch(prefill_tiles<Math>, resident, Block::kThreads, Block::kSharedBytes, stream, a);
}

} // namespace gp
