// What the benchmarks compare with: the fastest reads and copies that we know, and CUB. This is no
// part of the extension. Each function queues work on float32 arrays and returns a cudaError_t.
#include <cstdint>

#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_segmented_sort.cuh>
#include <cub/device/device_select.cuh>

namespace {

constexpr int kThreads = 256;
constexpr size_t kScratchBytes = size_t(1800) << 20; // a spare copy, and lists of segments

float *input, *output;
void *scratch;
int count;

template <int Loads> __global__ void read_all(const uint4 *from, unsigned *never) {
    from += blockIdx.x * kThreads * Loads + threadIdx.x;
    unsigned mixed = 0;
#pragma unroll
    for (int k = 0; k < Loads; k++) {
        uint4 words = from[k * kThreads];
        mixed ^= words.x ^ words.y ^ words.z ^ words.w;
    }
    if (mixed == 0xffc0ffee) *never = mixed;
}

__global__ void copy_all(const uint4 *from, uint4 *to) {
    unsigned at = blockIdx.x * kThreads + threadIdx.x;
    to[at] = from[at];
}

struct Below {
    float limit;
    __device__ bool operator()(float x) const { return x < limit; }
};

// Like a caller that needs the result's size, this waits for the count.
int select_below(float limit) {
    static int *kept;
    if (kept == nullptr)
        if (cudaError_t error = cudaMallocHost(&kept, sizeof *kept)) return error;
    size_t bytes = kScratchBytes;
    cudaError_t error =
        cub::DeviceSelect::If(scratch, bytes, input, output, kept, count, Below{limit});
    return error == cudaSuccess ? cudaStreamSynchronize(nullptr) : error;
}

} // namespace

extern "C" {

// `elements` is a multiple of 2^12.
int upload(const float *host, int elements) {
    count = elements;
    cudaError_t error = cudaMalloc(&input, count * sizeof(float));
    if (error == cudaSuccess) error = cudaMalloc(&output, count * sizeof(float));
    if (error == cudaSuccess) error = cudaMalloc(&scratch, kScratchBytes);
    if (error != cudaSuccess) return error;
    return cudaMemcpy(input, host, count * sizeof(float), cudaMemcpyHostToDevice);
}

int read_kernel() {
    read_all<4><<<count / (16 * kThreads), kThreads>>>(reinterpret_cast<uint4 *>(input),
                                                       reinterpret_cast<unsigned *>(output));
    return cudaGetLastError();
}

int copy_kernel() {
    copy_all<<<count / (4 * kThreads), kThreads>>>(reinterpret_cast<uint4 *>(input),
                                                   reinterpret_cast<uint4 *>(output));
    return cudaGetLastError();
}

int copy_call() {
    return cudaMemcpyAsync(output, input, count * sizeof(float), cudaMemcpyDeviceToDevice);
}

int cub_sum() {
    size_t bytes = kScratchBytes;
    return cub::DeviceReduce::Sum(scratch, bytes, input, output, count);
}

int cub_max() {
    size_t bytes = kScratchBytes;
    return cub::DeviceReduce::Max(scratch, bytes, input, output, count);
}

int cub_argmax() {
    size_t bytes = kScratchBytes;
    return cub::DeviceReduce::ArgMax(scratch, bytes, input, output + 2,
                                     reinterpret_cast<int64_t *>(output), count);
}

int cub_select_50() { return select_below(0.5F); }

int cub_select_1() { return select_below(0.01F); }

int cub_histogram() {
    size_t bytes = kScratchBytes;
    return cub::DeviceHistogram::HistogramEven(
        scratch, bytes, input, reinterpret_cast<int *>(output), 257, 0.0F, 1.0F, count);
}

int cub_segmented_sum(const int64_t *offsets, int segments) {
    size_t bytes = kScratchBytes;
    return cub::DeviceSegmentedReduce::Sum(scratch, bytes, input, output, segments, offsets,
                                           offsets + 1);
}

int cub_sort() {
    size_t bytes = kScratchBytes;
    return cub::DeviceRadixSort::SortKeys(scratch, bytes, input, output, count);
}

// It is quickest with 32-bit offsets, and when it need not be stable.
int cub_segmented_sort(const int *offsets, int segments) {
    size_t bytes = kScratchBytes;
    return cub::DeviceSegmentedSort::SortKeys(scratch, bytes, input, output, count, segments,
                                              offsets, offsets + 1);
}

// Each has half as many elements as the input.
int cub_merge(const float *a, const float *b) {
    size_t bytes = kScratchBytes;
    return cub::DeviceMerge::MergeKeys(scratch, bytes, a, count / 2, b, count / 2, output);
}

// Of any array whose dtype is given by NumPy's kind and size, with the caller's scratch.
int cub_sort_of(int kind, int size, void *from, void *to, int elements, void *work, size_t bytes) {
    const auto sort = [&](auto key) {
        using Key = decltype(key);
        return cub::DeviceRadixSort::SortKeys(work, bytes, static_cast<const Key *>(from),
                                              static_cast<Key *>(to), elements);
    };
    if (kind == 'f') return size == 4 ? sort(float()) : sort(double());
    return size == 4 ? sort(int32_t()) : sort(int64_t());
}

int cub_cumsum() {
    size_t bytes = kScratchBytes;
    return cub::DeviceScan::InclusiveSum(scratch, bytes, input, output, count);
}
}
