// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "tools/system.hpp"

#include <termios.h>

namespace hdcctl {

// The terminal, taken over while this lives: one page that is redrawn, and keys without Enter.
class Screen {
public:
    Screen();
    ~Screen();
    Screen(const Screen &) = delete;

    // Cuts the text to the window.
    void draw(const std::string &text) const;

    // Waits, and says whether the user has pressed q or a signal has asked for the end.
    bool told_to_quit_within(int64_t timeout_ns, const Interrupts &interrupts) const;

private:
    std::optional<termios> keyboard_before_;
};

} // namespace hdcctl
