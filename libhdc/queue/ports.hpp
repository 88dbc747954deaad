// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "queue/fifo.hpp"
#include "wait/spinner.hpp"

namespace hdc::queue {

// What a member keeps to itself about one queue id.
struct Port {
    struct alignas(kFalseSharingRange) End {
        explicit End(hdc_wait_policy policy) : spinner(policy) {}

        Spinner spinner;
        Relaxed<uint64_t> fetched{0}; // the position up to which messages have been fetched ahead
        Relaxed<uint32_t> streak{0};  // messages taken since the last wait
        std::atomic<bool> polled = false; // it has a descriptor
    };

    explicit Port(hdc_wait_policy policy) : ends{End(policy), End(policy)} {}

    End &end(Side side) { return ends[static_cast<int>(side)]; }

    std::atomic<uint32_t> pass = 0; // the incarnation attached to, above the rights known so far
    End ends[2];
};

// The queues that a member has attached to. Any thread may call it.
class Ports {
public:
    Ports(const Memory &memory, uint64_t identity, hdc_wait_policy policy)
        : memory_(memory), identity_(identity), policy_(policy)
    {
    }

    ~Ports();

    // Checks that the member is attached to the queue and has the rights, and gives the
    // configuration for which that holds.
    [[gnu::always_inline]] Result<> admit(QueueId id, uint32_t rights, QueueConfig &config)
    {
        for (;;) {
            if (id < HDC_MAX_QUEUES) [[likely]] {
                config = memory_.root().configs[id];
                const Port *port = ports_[id];
                if (port && (port->pass & (~HDC_RIGHT_ALL | rights)) == pass_for(config, rights))
                    [[likely]]
                    return {};
            }
            HDC_TRY(renew_pass(id, rights));
        }
    }

    Result<Fifo> open(QueueId id, uint32_t rights)
    {
        QueueConfig config;
        HDC_TRY(admit(id, rights, config));
        return Fifo(memory_, id, config);
    }

    // Checks only that the queue exists.
    Result<Fifo> look_up(QueueId id) const;

    // For a queue that has been opened.
    Port &operator[](QueueId id) const { return *ports_[id]; }

    // Attaches if this process has any right, and returns those that it has.
    Result<uint32_t> try_attach(const Fifo &fifo);
    void detach(QueueId id);

    // Makes sure that attaching to `id` needs no memory.
    Port &prepare(QueueId id);

    uint64_t identity() const { return identity_; }

    static Failure vanished() { return fail_plainly(ENOENT, "the queue has been destroyed"); }
    static Result<> check_id(QueueId id);

private:
    static uint32_t pass_for(QueueConfig config, uint32_t rights)
    {
        return config.incarnation() * (HDC_RIGHT_ALL + 1) | rights;
    }

    Result<> renew_pass(QueueId id, uint32_t rights);

    const Memory &memory_;
    const uint64_t identity_;
    const hdc_wait_policy policy_;
    std::atomic<Port *> ports_[HDC_MAX_QUEUES]{};
};

} // namespace hdc::queue
