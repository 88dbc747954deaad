// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/screen.hpp"

#include "tools/report.hpp"
#include "tools/text.hpp"

#include <sys/ioctl.h>
#include <tuple>
#include <unistd.h>

namespace hdcctl {
namespace {

// The alternate page without a cursor, and back.
constexpr std::string_view kEnter = "\033[?1049h\033[?25l";
constexpr std::string_view kLeave = "\033[?25h\033[?1049l";

constexpr const char *kHome = "\033[H";
constexpr const char *kClearLine = "\033[2K";
constexpr const char *kClearBelow = "\033[J";

} // namespace

Screen::Screen()
{
    print(kEnter);
    if (termios keyboard{}; tcgetattr(STDIN_FILENO, &keyboard) == 0) {
        keyboard_before_ = keyboard;
        keyboard.c_lflag &= ~(ICANON | ECHO);
        // A stop would leave the shell with this page.
        keyboard.c_cc[VSUSP] = keyboard.c_cc[VQUIT] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSANOW, &keyboard);
    }
}

Screen::~Screen()
{
    if (keyboard_before_)
        tcsetattr(STDIN_FILENO, TCSAFLUSH, &*keyboard_before_);
    std::ignore = write(STDOUT_FILENO, kLeave.data(), kLeave.size());
}

void Screen::draw(const std::string &text) const
{
    winsize window{};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
    std::string page = kHome;
    std::string_view rest = text;
    for (int row = 1; row < (window.ws_row ?: 24) && !rest.empty(); row++) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        page += kClearLine + std::string(cut_to_width(line, window.ws_col ?: 80)) + '\n';
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
    print(page + kClearBelow);
}

bool Screen::told_to_quit_within(int64_t timeout_ns, const Interrupts &interrupts) const
{
    const int64_t end = now_ns() + timeout_ns;
    const int keyboard = keyboard_before_ ? STDIN_FILENO : -1;
    while (const auto ready =
               await_readable({interrupts.fd(), keyboard}, std::max<int64_t>(end - now_ns(), 0))) {
        char key = 0;
        if (*ready == 0 || read(keyboard, &key, 1) != 1 || std::tolower(key) == 'q')
            return true;
    }
    return false;
}

} // namespace hdcctl
