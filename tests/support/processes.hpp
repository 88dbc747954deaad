// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "support/harness.hpp"

namespace hdc::test {

// A Child of a process that has sleeping threads, as any member of a group has.
Child spawn(const std::function<void()> &body);

// Runs `body` as the first process of new namespaces. False if they are not to be had.
bool in_namespaces(int kinds, const std::function<void()> &body);

// In a pid namespace of the test's own: gives the next child this pid.
void choose_next_pid(int pid);
bool may_choose_pids();

} // namespace hdc::test
