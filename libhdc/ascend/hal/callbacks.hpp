// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/session.hpp"

// One thread, started by the first registration, watches the servers and sessions of registered
// services and runs their callbacks with no lock held.
namespace hdc::ascend::callbacks {

// For each new server and session. One for which there is no memory works on, unwatched.
void watch(const std::shared_ptr<Target> &target);
void forget(const Target &target);

// A receive can take a message before the thread has seen any sign of it.
void note_receive(const Session &session);

// Runs the close callback, unless it has run for this session.
void announce_close(Session &session);

// Whether the calling thread is running a callback.
bool inside();

} // namespace hdc::ascend::callbacks
