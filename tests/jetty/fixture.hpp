// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "support/harness.hpp"

#include <atomic>
#include <cstring>
#include <hdc/jetty.hpp>
#include <hdc/mailbox.hpp>
#include <thread>
#include <unistd.h>

namespace hdc::test {

constexpr Timeout kLong{kPatience};
constexpr Timeout kBrief{2 * kMs};

// Throws on a failure, which fails the test or its child.
template <class T>
T must(Result<T> result)
{
    if (!result)
        throw std::system_error(result.error(), hdc_last_error());
    return *std::move(result);
}

template <class T>
int code(const Result<T> &result)
{
    return result ? 0 : result.error().value();
}

inline std::span<const std::byte> bytes_of(const uint64_t &number)
{
    return std::as_bytes(std::span(&number, 1));
}

inline std::span<std::byte> room_in(uint64_t &number)
{
    return std::as_writable_bytes(std::span(&number, 1));
}

uint64_t recv_number(Session &session, Timeout timeout = kLong);

// Sends numbers from 0 until there is no room, and says how many.
uint64_t fill(Session &session);

// Each number goes only after the last has come back on the session, so one lost wake-up stops the
// run. It goes on the session too, unless there is another way to `ask`.
void ask_at_random_moments(Session &session, uint64_t count);
void ask_at_random_moments(Session &session, uint64_t count,
                           const std::function<void(uint64_t)> &ask);

// The next completion of a queue or a jetty.
template <class Source>
Completion next(Source &source)
{
    Completion one{};
    must(source.poll({&one, 1}, kLong));
    return one;
}

// Why a short poll found nothing; 0 if it found something.
template <class Source>
int poll_code(Source &source, Timeout timeout = kBrief)
{
    Completion one{};
    return code(source.poll({&one, 1}, timeout));
}

void post(Mailer &mailer, uint64_t number);
uint64_t number_in(const Mail &mail);

// Runs a call in a thread, and returns once that thread sleeps.
class Blocked {
public:
    explicit Blocked(const std::function<void()> &call);

private:
    std::atomic<pid_t> task_ = 0;
    std::jthread thread_;
};

struct Pair {
    Session near;
    Session far;
};

class Serving : public LeakChecked {
protected:
    // Both ends are in this process. `options` are the near end's.
    static Pair pair(const Options &options = {});

    // `body` gets the far end, in a child.
    Session spawn(const std::function<void(Session &)> &body);

    // A client of `mailbox` in this process.
    Mailer join(Mailbox &mailbox);

    const std::string name_ = unique_name();
    const Baton baton_;
    std::vector<Child> children_;
};

} // namespace hdc::test
