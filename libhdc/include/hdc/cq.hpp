// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

// Completion queues in C++23: an owner over the calls of <hdc/cq.h>, which documents each one.

#if __cplusplus <= 202002L
#error "<hdc/cq.hpp> needs C++23. With an older standard, include <hdc/cq.h>."
#else

#include <hdc/cq.h>
#include <hdc/hdc.hpp>

namespace hdc {
inline namespace v0 {

using Completion = hdc_completion;

namespace detail {

inline Result<std::span<Completion>> filled(std::span<Completion> room, ssize_t count)
{
    if (count < 0) [[unlikely]]
        return failure(count);
    return room.first(static_cast<size_t>(count));
}

} // namespace detail

// Any thread may call it.
class CompletionQueue : public detail::Owned<hdc_cq, hdc_cq_close> {
public:
    using Owned::Owned;

    [[nodiscard]] static Result<CompletionQueue> open(const Options &options = {})
    {
        return make<CompletionQueue>(hdc_cq_open, &options);
    }

    [[nodiscard]] Result<> add(Listener &listener, uint64_t cookie)
    {
        return detail::status(hdc_cq_add_listener(get(), listener.get(), cookie));
    }

    [[nodiscard]] Result<> add(Session &session, uint64_t cookie)
    {
        return detail::status(hdc_cq_add_session(get(), session.get(), cookie));
    }

    [[nodiscard]] Result<> remove(Listener &listener)
    {
        return detail::status(hdc_cq_remove_listener(get(), listener.get()));
    }

    [[nodiscard]] Result<> remove(Session &session)
    {
        return detail::status(hdc_cq_remove_session(get(), session.get()));
    }

    [[nodiscard]] Result<> pause(Session &session)
    {
        return detail::status(hdc_cq_pause_session(get(), session.get(), 1));
    }

    [[nodiscard]] Result<> resume(Session &session)
    {
        return detail::status(hdc_cq_pause_session(get(), session.get(), 0));
    }

    // Gives the part of `room` that was filled.
    [[nodiscard]] Result<std::span<Completion>> poll(std::span<Completion> room,
                                                     Timeout timeout = forever)
    {
        return detail::filled(
            room, hdc_cq_poll(get(), room.data(), room.size(), detail::nanoseconds(timeout)));
    }

    int fd() { return hdc_cq_fd(get()); }
    void wake() { hdc_cq_wake(get()); }
    void shutdown() { hdc_cq_shutdown(get()); }
};

} // namespace v0
} // namespace hdc

#endif // C++23
