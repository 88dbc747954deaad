// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ring/record.hpp"

#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

// Copies to and from memory that another core reads or has written. Unlike memcpy, these take a
// null pointer with a size of 0.
namespace hdc::ring {

namespace detail {

template <size_t piece, size_t count>
[[gnu::always_inline]] inline void copy_pieces(std::byte *to, const std::byte *from)
{
#pragma GCC unroll 8
    for (size_t i = 0; i < count; i++) {
        std::memcpy(to + i * piece, from + i * piece, piece);
        compiler_fence();
    }
}

// Copies between one and two runs of pieces: a run from each end.
template <size_t piece, size_t count>
[[gnu::always_inline]] inline void copy_ends(std::byte *to, const std::byte *from, size_t size)
{
    copy_pieces<piece, count>(to, from);
    if (const size_t rest = size - piece * count; rest > 0) [[unlikely]]
        copy_pieces<piece, count>(to + rest, from + rest);
}

} // namespace detail

// A caller's message is read in words, since a wider load of fields that it has just stored would
// wait for the store buffer to drain.
constexpr size_t kWord = 8;
constexpr size_t kVector = 16;

// Copies up to a cache line without a call.
template <size_t widest>
[[gnu::always_inline]] inline void copy_small(void *destination, const void *source, size_t size)
{
    auto *to = static_cast<std::byte *>(destination);
    const auto *from = static_cast<const std::byte *>(source);
    if (size >= 32)
        detail::copy_ends<widest, 32 / widest>(to, from, size);
    else if (size >= 16)
        detail::copy_ends<widest, 16 / widest>(to, from, size);
    else if (size >= 8)
        detail::copy_ends<8, 1>(to, from, size);
    else if (size >= 4)
        detail::copy_ends<4, 1>(to, from, size);
    else if (size >= 2)
        detail::copy_ends<2, 1>(to, from, size);
    else if (size == 1)
        *to = *from;
}

// Given more than this at once, memcpy turns to methods that are meant for data out of cache.
constexpr size_t kCopyPiece = 64 * kKiB;

[[gnu::always_inline]] inline void copy(void *destination, const void *source, size_t size)
{
    if (size <= kCacheLine)
        return copy_small<kVector>(destination, source, size);
    auto *to = static_cast<std::byte *>(destination);
    const auto *from = static_cast<const std::byte *>(source);
    for (; size > kCopyPiece; size -= kCopyPiece, to += kCopyPiece, from += kCopyPiece)
        std::memcpy(to, from, kCopyPiece);
    std::memcpy(to, from, size);
}

// For a part of something too large to stay in cache. It is ordered as an ordinary copy is, with
// which one way of 35 MB takes 1.2 times as long.
inline void copy_past_cache(std::byte *to, const std::byte *from, size_t size)
{
    size_t at = 0;
#if defined(__x86_64__)
    at = std::min(size, -reinterpret_cast<uintptr_t>(to) % kCacheLine);
    copy(to, from, at);
    for (; at + kVector <= size; at += kVector)
        _mm_stream_si128(reinterpret_cast<__m128i *>(to + at),
                         _mm_loadu_si128(reinterpret_cast<const __m128i *>(from + at)));
    _mm_sfence();
#endif
    copy(to + at, from + at, size - at);
}

// Out of the ring, without a call. The processor fetches ahead only lines in which a load starts,
// and the last may have none. Without the load of its byte, a stream of 64 bytes takes twice as
// long.
[[gnu::always_inline]] inline void copy_short(void *destination, const std::byte *from, size_t size)
{
    auto *to = static_cast<std::byte *>(destination);
    if (size > kOneLinePayload)
        std::ignore = std::byte{*static_cast<const volatile std::byte *>(from + size - 1)};
    if (size <= kCacheLine)
        return copy_small<kVector>(to, from, size);
    for (size_t at = 0; at + kCacheLine < size; at += kCacheLine)
        detail::copy_pieces<kVector, kCacheLine / kVector>(to + at, from + at);
    detail::copy_pieces<kVector, kCacheLine / kVector>(to + size - kCacheLine,
                                                       from + size - kCacheLine);
}

// Into the ring. With each line it claims one further on, so that later stores need not wait. With
// memcpy, a stream of 1500 bytes takes 1.2 to 1.7 times as long.
[[gnu::always_inline]] inline void copy_claiming(std::byte *to, const void *source, size_t size)
{
    if (size > kOneLinePayload)
        prefetch_for_writing(to + size - 1 + kPrefetchDistance);
    if (size <= kCacheLine)
        return copy_small<kWord>(to, source, size);
    const auto *from = static_cast<const std::byte *>(source);
    for (size_t at = 0; at + kCacheLine < size; at += kCacheLine) {
        prefetch_for_writing(to + at + kPrefetchDistance);
        detail::copy_pieces<kCacheLine, 1>(to + at, from + at);
    }
    std::memcpy(to + size - kCacheLine, from + size - kCacheLine, kCacheLine);
}

} // namespace hdc::ring
