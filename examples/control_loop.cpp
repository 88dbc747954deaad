// SPDX-License-Identifier: GPL-2.0 OR MIT
// A sensor sends a reading every millisecond. The controller only blocks in a completion queue,
// which learns that clock, and also serves commands from a mailbox there.
#include <cstdio>
#include <hdc/mailbox.hpp>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

using namespace std::chrono_literals;

namespace {

enum Source : uint64_t { kSensor, kCommands };

constexpr uint32_t kReadings = 200;
constexpr uint16_t kReset = 1;

template <class T>
T must(hdc::Result<T> result)
{
    if (!result) {
        std::fprintf(stderr, "control_loop: %s\n", hdc_last_error());
        std::exit(EXIT_FAILURE);
    }
    return *std::move(result);
}

int sensor(const std::string &name)
{
    hdc::Session session = must(hdc::Session::connect(name));
    hdc::Mailer mailer = must(hdc::Mailer::connect(name + "-commands"));
    must(mailer.post(must(mailer.alloc()), kReset));
    auto due = std::chrono::steady_clock::now();
    for (uint32_t reading = 0; reading < kReadings; reading++) {
        std::this_thread::sleep_until(due += 1ms);
        must(session.send(std::as_bytes(std::span(&reading, 1))));
    }
    return EXIT_SUCCESS;
}

} // namespace

int main()
{
    const std::string name = "control-loop-" + std::to_string(getpid());
    hdc::Listener listener = must(hdc::Listener::listen(name));
    hdc::Mailbox commands = must(hdc::Mailbox::open(name + "-commands", 0, 1));
    if (fork() == 0)
        return sensor(name);

    hdc::Session session = must(listener.accept());
    hdc::CompletionQueue queue = must(hdc::CompletionQueue::open());
    must(queue.add(session, kSensor));
    must(commands.add_to(queue, kCommands));

    uint32_t readings = 0;
    uint32_t resets = 0;
    hdc::Completion room[2];
    for (int sources = 2; sources > 0;) {
        for (const hdc::Completion &news : must(queue.poll(room))) {
            uint32_t reading;
            if (news.events & HDC_CQ_ENDED)
                sources--;
            else if (news.cookie == kSensor)
                readings +=
                    session.recv(std::as_writable_bytes(std::span(&reading, 1)), 0s).has_value();
            else if (const hdc::Result<hdc::Mail> mail = commands.recv(0s))
                resets += mail->kind() == HDC_MAIL_SLOT && mail->function() == kReset;
        }
    }

    wait(nullptr);
    std::printf("%u readings, of which %d found the controller awake\n", readings,
                static_cast<int>(session.anticipation().recv.hits));
    return readings == kReadings && resets == 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
