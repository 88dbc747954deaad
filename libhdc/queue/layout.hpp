// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/cpu.hpp"
#include "base/relaxed.hpp"
#include "queue/event.hpp"
#include "queue/queue_set.hpp"
#include "queue/size_class.hpp"

// Everything that the members of a group share. All of it starts as zeros. Loads and
// read-modify-writes are sequentially consistent, which costs x86 nothing; stores say what they
// need.
namespace hdc::queue {

// Changes with anything in this file or in the meaning of its fields.
constexpr uint32_t kLayoutVersion = 1;

// A buffer. Its holder writes the fields, and publishes them with the state.
struct alignas(kCacheLine) Header {
    std::atomic<State> state;
    std::atomic<uint64_t> references; // to this buffer's data; above the count, a version
    Relaxed<uint64_t> size;
    Relaxed<uint64_t> length;
    Relaxed<uint64_t> message_length; // of its whole chain, while it is queued
    Relaxed<int64_t> born_ns;         // 0 unless the group has a queue that drops by age
    Relaxed<uint32_t> data;           // its offset in the pool, in units of the alignment
    Relaxed<BufferIndex> origin;      // of a reference, the buffer that owns the data
    Relaxed<BufferIndex> next;
    Relaxed<uint8_t> size_class;
    Relaxed<uint8_t> sender;     // the member that last set the state to `queued`
    Relaxed<uint8_t> user_lines; // how many cache lines of user data are valid; the rest is zero
};

static_assert(sizeof(Header) == kCacheLine);

struct ChunkUse {
    // A span's first chunk is `building` while one member makes or dismantles it.
    enum Kind : uint64_t { vacant, building, span, tail };

    Kind kind : 2;
    uint64_t size_class : 8;
    uint64_t link : 22;   // the builder, or for a tail the first chunk
    uint64_t serial : 32; // tells the spans of one builder apart

    bool operator==(const ChunkUse &) const = default;
};

struct Chunk {
    std::atomic<ChunkUse> use;
    Relaxed<uint64_t> last_seen; // the sum of its buffers' generations at the last sweep
};

// What the data path needs to know about a queue, in one word. Written under the control lock.
class QueueConfig {
public:
    enum Phase : uint32_t { never_used, open, closing, closed };

    struct Field {
        uint32_t shift;
        uint32_t bits;
    };

    static constexpr Field kIncarnation{0, 28}; // changes when it opens and when it starts to close
    static constexpr Field kPhase{28, 2};
    static constexpr Field kOverwrites{30, 1};
    static constexpr Field kAges{31, 1};
    static constexpr Field kDepth{32, 14};
    static constexpr Field kRingOrder{46, 4};
    static constexpr Field kMayBeSource{50, 1};
    static constexpr Field kLink{51, 13}; // its only destination or kEnd; while closing, the closer

    uint32_t operator[](Field field) const { return word_ >> field.shift & mask(field); }

    void set(Field field, uint32_t value)
    {
        word_ ^= ((value ^ (*this)[field]) & mask(field)) << field.shift;
    }

    uint32_t incarnation() const { return (*this)[kIncarnation]; }
    Phase phase() const { return static_cast<Phase>((*this)[kPhase]); }
    bool overwrites() const { return (*this)[kOverwrites]; }
    bool ages() const { return (*this)[kAges]; }
    uint32_t depth() const { return (*this)[kDepth]; }
    uint32_t ring_size() const { return 1U << (*this)[kRingOrder]; }
    bool may_be_source() const { return (*this)[kMayBeSource]; }
    uint32_t link() const { return (*this)[kLink]; }

private:
    static uint64_t mask(Field field) { return (uint64_t{1} << field.bits) - 1; }

    uint64_t word_;
};

// Those who wait for a message in a queue, or for room.
struct alignas(kFalseSharingRange) Waiters {
    Event event;
    Relaxed<MemberId> last_waker;                            // plus one
    std::atomic<uint64_t> pollers[HDC_MAX_MEMBERS / 64 + 1]; // members with an armed descriptor

    void set_polling(MemberId member, bool polling)
    {
        const uint64_t bit = uint64_t{1} << member % 64;
        if (polling)
            pollers[member / 64] |= bit;
        else if (pollers[member / 64] & bit)
            pollers[member / 64] &= ~bit;
    }
};

// How far a source's routes have got with the message that they have taken from it. Only the
// holder of the lock writes the other fields.
struct alignas(kFalseSharingRange) Forwarding {
    std::atomic<uint32_t> lock;
    std::atomic<QueueId> parcel_to;
    std::atomic<hdc_handle> parcel; // what is being pushed to `parcel_to`, or 0
    std::atomic<hdc_handle> message;
    Relaxed<uint64_t> fetched; // the position up to which the source has been fetched ahead
    QueueSet owed;
};

struct Grant {
    std::atomic<uint64_t> identity;
    std::atomic<uint32_t> rights;
    pid_t pid; // as the granter saw it
};

// It outlives its queue, so that a late caller finds valid memory. Positions only ever grow.
struct QueueRecord {
    static constexpr size_t kMaxGrants = 256;

    // The producers' line: lower bounds of the next free position and of `head`.
    alignas(kFalseSharingRange) std::atomic<uint64_t> tail;
    Relaxed<uint64_t> head_seen;
    std::atomic<uint64_t> bypassed; // messages that went straight to its only destination
    std::atomic<uint64_t> times_full;

    // The consumers' line.
    alignas(kFalseSharingRange) std::atomic<uint64_t> head;
    std::atomic<uint64_t> overwritten;
    std::atomic<uint64_t> expired;
    std::atomic<uint64_t> unrouted;
    Relaxed<QueueId> next_source; // which of its sources is served first

    Waiters for_message;
    Waiters for_room;

    alignas(kFalseSharingRange) std::atomic<bool> stalled; // a destination holds this source back
    std::atomic<bool> holds_back;                          // this destination holds a source back

    // Written under the control lock.
    Relaxed<uint64_t> first_position;
    Relaxed<uint64_t> max_age_ns;
    Relaxed<uint32_t> flags;
    Relaxed<uint32_t> everyone;
    std::atomic<uint32_t> grant_count;
    char name[HDC_QUEUE_NAME_MAX + 1];
    QueueSet destinations; // the truth about routes
    QueueSet sources;      // has at least those that are bound to it
    Grant grants[kMaxGrants];

    Forwarding forwarding;
};

// A position's stamp above a buffer's index; 0 while the queue is closed.
using Slot = std::atomic<uint64_t>;

struct alignas(kFalseSharingRange) Member {
    std::atomic<uint64_t> serial; // 0 while the place is vacant; publishes the rest
    Relaxed<uint64_t> identity;
    Relaxed<int> cpu; // where it last waited or woke somebody
    Event relay;      // tells it to look at its armed descriptors
    pid_t pid;
    uid_t uid;
    char command[16];
};

struct Root {
    uint32_t first_generation;    // random, so that a handle is stale in every other group
    std::atomic<uint32_t> extent; // the chunks from here on have never been used
    Relaxed<bool> records_births;

    alignas(kFalseSharingRange) std::atomic<uint32_t> spans_released;
    std::atomic<int64_t> last_sweep_ns;
    Event directory_changed;

    // Under the control lock.
    uint64_t last_serial;
    QueueId next_queue;
    bool dissolved; // its last member has left

    Member members[HDC_MAX_MEMBERS];
    std::atomic<QueueConfig> configs[HDC_MAX_QUEUES];
};

} // namespace hdc::queue
