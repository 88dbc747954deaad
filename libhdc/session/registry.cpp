// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "session/registry.hpp"

#include "session/direction.hpp"

#include <memory>

namespace hdc {
namespace {

struct Registry {
    Mutex mutex;
    List<Registration> sessions;
};

constinit Registry registry;

// A forked child never frees its parent's sessions.
[[gnu::constructor(kFirstConstructor)]] void start_afresh_in_children()
{
    pthread_atfork(nullptr, nullptr, [] { std::construct_at(&registry); });
}

} // namespace

Registration::Registration(Channel &channel) : channel_(channel)
{
    const std::lock_guard lock(registry.mutex);
    registry.sessions.push_back(*this);
}

Registration::~Registration()
{
    const std::lock_guard lock(registry.mutex);
    unlink();
}

void Registration::trim_all()
{
    const std::lock_guard lock(registry.mutex);
    registry.sessions.any_of([](const Registration &each) {
        for (Direction *direction : each.channel_.directions)
            direction->trim_now(Deadline(0));
        return false;
    });
}

} // namespace hdc
