#include "radix.cuh"

#define CCCL_DISABLE_NVTX
#include <cub/device/device_radix_sort.cuh>

#include "radix_key.cuh"

// Another CUB could ignore the private trait below, and would then sort by bits and not by radix
// keys.
static_assert(
    CUB_VERSION >= 300000 && CUB_VERSION < 300600,
    "radix.cu specialises a private trait of CUB 3.0 to 3.5, and this is another version. "
    "Set CUDA_HOME to a Toolkit that has one of those, or to an empty folder, and pip then "
    "fetches CUDA 13.0 for the build.");

namespace gp {

// What is known of an ordering at compile time. With one of the first two, a third block fits on
// each processor of an H100, which makes float32 18% faster.
enum Known { kRisingFloats, kIntegers, kNothing };

template <class Word, Known What = kNothing> struct Element { Word bits; };

template <Known What> __device__ __forceinline__ gp_ordering simplified(gp_ordering ordering) {
    if constexpr (What == kRisingFloats) return gp_ordering_of(GP_F32, false);
    if constexpr (What == kIntegers)
        ordering.magnitude = ordering.one = ordering.lift = 0, ordering.top = UINT64_MAX;
    return ordering;
}

// What CUB calls a decomposer, which it hands to every kernel.
struct RadixKeyOf {
    gp_ordering ordering;

    template <class Word, Known What>
    __host__ __device__ cuda::std::tuple<Word &> operator()(Element<Word, What> &x) const {
        return {x.bits};
    }
};

} // namespace gp

// CUB takes its digits from a key's own bits, and its floats put negative NaNs first. Converting to
// radix keys and back would take two more passes and lose the bits of ties, so these traits make it
// take digits from the radix key. They are internal to CUB, and alike in its versions 3.0 to 3.5.
template <class Word, gp::Known What>
struct cub::detail::radix::traits_t<gp::Element<Word, What>, false> {
    using bit_ordered_type = gp::Element<Word, What>;

    struct bit_ordered_conversion_policy {
        static __host__ __device__ bit_ordered_type to_bit_ordered(gp::RadixKeyOf,
                                                                   bit_ordered_type x) {
            return x;
        }
        static __host__ __device__ bit_ordered_type from_bit_ordered(gp::RadixKeyOf,
                                                                     bit_ordered_type x) {
            return x;
        }
    };

    // Only a descending sort would use it, and that is a matter of the radix keys here.
    struct bit_ordered_inversion_policy {};

    struct Digits {
        gp::RadixKeyOf key_of;
        int first_bit;
        uint32_t mask;

        __device__ __forceinline__ uint32_t Digit(bit_ordered_type x) const {
            const gp_ordering ordering = gp::simplified<What>(key_of.ordering);
            return uint32_t(gp::radix_key_of(x.bits, ordering) >> first_bit) & mask;
        }
    };

    template <class, class> using digit_extractor_t = Digits;

    template <class>
    static __host__ __device__ Digits digit_extractor(int first_bit, int bits,
                                                      gp::RadixKeyOf key_of) {
        return {key_of, first_bit, (1U << bits) - 1};
    }

    // These pad the last tile.
    static __host__ __device__ bit_ordered_type max_raw_binary_key(gp::RadixKeyOf key_of) {
        return {Word(key_of.ordering.last)};
    }
    static __host__ __device__ bit_ordered_type min_raw_binary_key(gp::RadixKeyOf key_of) {
        return max_raw_binary_key(key_of);
    }
};

cudaError_t gp::RadixSort::run(void *scratch, size_t &bytes, cudaStream_t stream) const {
    (void)cudaGetLastError(); // CUB would report an earlier call's "not ready" as its own failure
    if (scratch != nullptr) launches.fetch_add(1, std::memory_order_relaxed);
    const RadixKeyOf key_of{ordering};
    const auto sort_keys = [&](auto key) {
        using Key = decltype(key);
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, static_cast<const Key *>(from),
                                              static_cast<Key *>(to), count, key_of, first_bit,
                                              end_bit, stream);
    };
    const gp_ordering plain = gp_ordering_of(GP_F32, false);
    if (!tagged && ordering.top == plain.top && ordering.invert == plain.invert)
        return sort_keys(Element<uint32_t, kRisingFloats>());
    if (!tagged && ordering.size == 4 && ordering.top == UINT64_MAX)
        return sort_keys(Element<uint32_t, kIntegers>());
    return by_width(ordering, [&](auto word) {
        using Key = Element<decltype(word)>;
        if (!tagged) return sort_keys(Key());
        return cub::DeviceRadixSort::SortPairs(scratch, bytes, static_cast<const Key *>(from),
                                               static_cast<Key *>(to), tags_from, tags_to,
                                               uint32_t(count), key_of, first_bit, end_bit, stream);
    });
}
