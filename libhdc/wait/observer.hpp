// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/once_owner.hpp"

namespace hdc {

// What a completion queue attaches to its member's object, to hear of changes that no descriptor
// announces. Either call may come under the object's lock.
class Observer {
public:
    virtual ~Observer() = default;

    // The object may have become ready.
    virtual void notify() = 0;

    // The object has taken memory that could go unused.
    virtual void ask_for_trims() = 0;

    // A call has given up for lack of room.
    virtual void found_no_room() {}
};

using ObserverSlot = OnceOwner<Observer>;

} // namespace hdc
