// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "jetty/fixture.hpp"

#include <random>

namespace hdc::test {

uint64_t recv_number(Session &session, Timeout timeout)
{
    uint64_t number = 0;
    EXPECT_EQ(must(session.recv(room_in(number), timeout)), sizeof number);
    return number;
}

uint64_t fill(Session &session)
{
    uint64_t sent = 0;
    while (session.send(bytes_of(sent), no_wait))
        sent++;
    return sent;
}

void ask_at_random_moments(Session &session, uint64_t count,
                           const std::function<void(uint64_t)> &ask)
{
    std::mt19937_64 random(seed());
    for (uint64_t i = 0; i < count; i++) {
        const std::chrono::nanoseconds gap(random() % (i % 64 == 0 ? 700'000 : 4000));
        for (const auto end = std::chrono::steady_clock::now() + gap;
             std::chrono::steady_clock::now() < end;) {
        }
        ask(i);
        ASSERT_EQ(recv_number(session), i);
    }
}

void ask_at_random_moments(Session &session, uint64_t count)
{
    ask_at_random_moments(session, count, [&](uint64_t i) { must(session.send(bytes_of(i))); });
}

void post(Mailer &mailer, uint64_t number)
{
    Slot slot = must(mailer.alloc(kLong));
    std::memcpy(slot.bytes().data(), &number, sizeof number);
    must(mailer.post(std::move(slot), 1));
}

uint64_t number_in(const Mail &mail)
{
    uint64_t number = UINT64_MAX;
    EXPECT_EQ(mail.kind(), HDC_MAIL_SLOT);
    if (mail.kind() == HDC_MAIL_SLOT)
        std::memcpy(&number, mail.bytes().data(), sizeof number);
    return number;
}

Blocked::Blocked(const std::function<void()> &call)
    : thread_([this, call] {
          task_ = gettid();
          call();
      })
{
    EXPECT_TRUE(eventually([&] { return task_ != 0 && asleep(task_); }));
}

Pair Serving::pair(const Options &options)
{
    const std::string name = unique_name();
    Listener listener = must(Listener::listen(name, options));
    Connector connector = must(Connector::open(name));
    Session near = must(listener.accept(kLong));
    return {std::move(near), must(connector.finish(kLong))};
}

Session Serving::spawn(const std::function<void(Session &)> &body)
{
    const std::string name = unique_name();
    Listener listener = must(Listener::listen(name));
    children_.emplace_back([&] {
        Session session = must(Session::connect(name, kLong));
        body(session);
    });
    return must(listener.accept(kLong));
}

Mailer Serving::join(Mailbox &mailbox)
{
    Result<Mailer> mailer = std::unexpected(std::error_code());
    std::jthread connecting([&] { mailer = Mailer::connect(name_, kLong); });
    EXPECT_EQ(must(mailbox.recv(kLong)).kind(), HDC_MAIL_JOINED);
    connecting.join();
    return must(std::move(mailer));
}

} // namespace hdc::test
