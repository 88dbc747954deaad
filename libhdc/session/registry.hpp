// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "base/list.hpp"

namespace hdc {

class Channel;

// Keeps a session on the process's list of them, so that one which meets a limit can have the
// memory that the others are not using.
class Registration : public ListNode<Registration> {
public:
    explicit Registration(Channel &channel);
    ~Registration();
    Registration(const Registration &) = delete;
    Registration &operator=(const Registration &) = delete;

    // Call it without a direction's lock.
    static void trim_all();

private:
    Channel &channel_;
};

} // namespace hdc
