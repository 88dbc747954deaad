// SPDX-License-Identifier: GPL-2.0 OR MIT
// Peers that are killed, stopped, forked or replaced by another program.
#include "session/stream.hpp"

#include <csignal>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>

namespace hdc::test {
namespace {

using Death = LeakChecked;

// How far a victim got, where its parent can read it afterwards.
struct Progress {
    std::atomic<uint64_t> sent;
    std::atomic<bool> opened, closing, closed;
};

// A process that opens a session, streams both ways and closes, and is killed somewhere on the way.
class Killing {
public:
    Killing(const std::string &name, std::mt19937_64 &random)
        : name_(name), listens_(random() % 2), total_(random() % (2 << random() % 10)),
          fuse_ns_(1 + random() % ((in_vm() ? 2'000'000 : 100'000) << random() % 6))
    {
    }

    ~Killing() { munmap(&progress_, sizeof progress_); }

    // Gives what the survivor was told.
    int run()
    {
        OwnedListener listener = listens_ ? OwnedListener() : listen_on(name_);
        Child victim([&] { be_victim(); });
        OwnedSession session;
        int code;
        if (listens_) {
            listening_.take();
            code = hdc_connect(name_.c_str(), nullptr, HDC_FOREVER, session.out());
        } else {
            for (bool gone = false; !gone && !session;) {
                gone = has_changed(victim, WEXITED | WNOHANG);
                code = hdc_accept(listener, gone ? 0 : kMs, session.out());
            }
        }
        if (session)
            code = survive(session);
        else
            EXPECT_TRUE(code == (listens_ ? -ECONNREFUSED : -EAGAIN) && !progress_.opened) << code;
        victim.kill();
        return code;
    }

private:
    void light_fuse() const
    {
        sigevent event{.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
        timer_t timer;
        const itimerspec once{{}, {.tv_nsec = static_cast<long>(fuse_ns_)}};
        must(timer_create(CLOCK_MONOTONIC, &event, &timer));
        must(timer_settime(timer, 0, &once, nullptr));
    }

    void be_victim()
    {
        OwnedListener listener;
        if (listens_) {
            listener = listen_on(name_);
            listening_.pass();
        }
        light_fuse();
        OwnedSession session = listens_ ? accept_from(listener) : connect_to(name_);
        progress_.opened = true;
        StreamReader reader(session);
        for (StreamWriter writer(session); writer.sent() < total_;) {
            must(writer.step(HDC_FOREVER, total_));
            progress_.sent = writer.sent();
            if (const int code = reader.step(0); code != -EAGAIN)
                must(code);
        }
        progress_.closing = true;
        session.reset();
        progress_.closed = true;
        stay();
    }

    int survive(hdc_session *session)
    {
        StreamReader reader(session);
        StreamWriter writer(session);
        int code;
        while ((code = reader.step(HDC_FOREVER)) == 0) {
            const int sending = writer.step(0);
            EXPECT_TRUE(sending == 0 || sending == -EAGAIN || sending == -EPIPE ||
                        sending == -ECONNRESET)
                << sending;
        }
        EXPECT_GE(reader.received(), progress_.sent);
        EXPECT_LE(reader.received(), progress_.sent + kStreamBatch);
        EXPECT_TRUE(code == -EPIPE ? progress_.closing.load()
                                   : code == -ECONNRESET && !progress_.closed)
            << code;
        EXPECT_EQ(writer.step(HDC_FOREVER), code);
        return code;
    }

    const std::string &name_;
    const bool listens_;
    const uint64_t total_;
    const uint64_t fuse_ns_;
    const Baton listening_;
    Progress &progress_ = *new (mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE,
                                     MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Progress{};
};

TEST_F(Death, AtAnyMomentLosesNoCompletedMessageAndTearsNone)
{
    const Pair bystander;
    const Scratch scratch;
    const std::string names[] = {unique_name(), scratch.file()};
    std::mt19937_64 random(seed());
    int before_open = 0, while_open = 0, after_close = 0;
    for (size_t round = scaled(600); round > 0 && !HasFailure(); round--) {
        const int code = Killing(names[round % 2], random).run();
        (code == -EPIPE ? after_close : code == -ECONNRESET ? while_open : before_open)++;
        EXPECT_TRUE(works(bystander));
    }
    std::printf("killed before the session opened: %d, during it: %d, after its close: %d\n",
                before_open, while_open, after_close);
}

TEST_F(Death, OfEveryoneLetsThemRestartAtOnceWithOtherSizes)
{
    const Scratch scratch;
    for (const std::string &name : {unique_name(), scratch.file()}) {
        std::vector<Child> dying;
        for (const size_t limit : {kLarge, kMega, kKilo}) {
            const Baton listening, served;
            Child server([&] {
                const OwnedListener listener = listen_on(name, {.max_message_size = limit});
                listening.pass();
                const OwnedSession session = accept_from(listener);
                EXPECT_TRUE(receives(session, limit, 1));
                served.pass(HasFailure());
                stay();
            });
            listening.take();
            Child client([&] {
                const OwnedSession session = connect_to(name);
                must(send_pattern(session, limit, 1));
                stay();
            });
            ASSERT_EQ(served.take(), 0U);
            // They are not waited for, so the next server may find the name still held.
            for (Child *child : {&server, &client}) {
                kill(child->pid(), SIGKILL);
                dying.push_back(std::move(*child));
            }
        }
    }
}

TEST_F(Death, IsOneEventThatNamesTheSession)
{
    Remote peers[] = {Remote(stay), Remote(stay), Remote(stay)};
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    for (Remote &peer : peers) {
        epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.ptr = &peer}};
        must(epoll_ctl(epoll, EPOLL_CTL_ADD, hdc_session_fd(peer.session), &event));
    }
    epoll_event events[3];
    Blocked server([&] { return epoll_wait(epoll, events, 3, -1); });
    peers[1].child.kill();
    EXPECT_TRUE(server.result() == 1 && events[0].data.ptr == &peers[1]);
    EXPECT_EQ(try_receive(peers[1].session), -ECONNRESET);
    EXPECT_TRUE(error_mentions("died"));
    EXPECT_EQ(epoll_wait(epoll, events, 3, 0), 0);
    EXPECT_TRUE(hdc_session_alive(peers[0].session) == 0 &&
                hdc_session_alive(peers[2].session) == 0);
    close(epoll);
}

TEST_F(Death, EndsEveryKindOfWaitAndOfPolling)
{
    using Call = std::function<ssize_t(hdc_session *, int64_t)>;
    for (const Call &call : {Call(try_receive), Call(hdc_session_await_room)}) {
        for (const int64_t timeout : {HDC_FOREVER, int64_t{0}}) {
            for (const hdc_wait_policy policy : {HDC_WAIT_ADAPTIVE, HDC_WAIT_SPIN}) {
                Remote peer(stay, {.wait_policy = policy});
                fill(peer.session, kLarge);
                const std::jthread killer([&] {
                    usleep(2000);
                    kill(peer.child.pid(), SIGKILL);
                });
                ssize_t code;
                EXPECT_TRUE(
                    eventually([&] { return (code = call(peer.session, timeout)) != -EAGAIN; }));
                EXPECT_EQ(code, -ECONNRESET);
            }
        }
    }
}

TEST_F(Death, IsSeenByASenderThatNeverRunsOutOfRoomAndRaisesNoSigpipe)
{
    for (const int earlier_messages : {0, 1}) {
        Remote peer(stay);
        if (earlier_messages)
            must(hdc_send(peer.session, "", 0, 0));
        peer.child.kill();
        int code;
        EXPECT_TRUE(eventually([&] { return (code = hdc_send(peer.session, "", 0, 0)) != 0; }));
        EXPECT_EQ(code, -ECONNRESET);
        EXPECT_EQ(hdc_session_alive(peer.session), -ECONNRESET);
    }
}

TEST_F(Death, OfManyPeersThatHoldBlocksLeavesNothingBehind)
{
    for (size_t round = scaled(300); round > 0; round--) {
        Remote peer([](hdc_session *session) {
            hdc_loan loan;
            hdc_view view;
            must(hdc_take_loan(session, kLarge, 0, &loan));
            must(hdc_recv_view(session, kPatience, &view));
            raise(SIGKILL);
        });
        must(send_pattern(peer.session, kLarge, 1));
        ASSERT_EQ(try_receive(peer.session, kPatience), -ECONNRESET);
    }
}

TEST_F(Death, Of64CrossConnectedProcessesAtOnceIsSeenForEach)
{
    constexpr size_t kProcesses = 64;
    const std::string hub = unique_name();
    const auto name_of = [&](size_t member) { return hub + "." + std::to_string(member); };
    const OwnedListener listener = listen_on(hub);
    std::vector<Child> members;
    std::vector<OwnedSession> sessions;
    members.reserve(kProcesses);
    for (size_t i = 0; i < kProcesses; i++)
        members.emplace_back([&] {
            const OwnedListener own = listen_on(name_of(i));
            const OwnedSession parent = connect_to(hub);
            must(try_receive(parent, 3 * kPatience));
            const OwnedConnector connectors[] = {start_connect(name_of((i + 1) % kProcesses)),
                                                 start_connect(name_of((i + 7) % kProcesses))};
            OwnedSession ends[] = {accept_from(own), accept_from(own), {}, {}};
            for (const int which : {0, 1})
                must(hdc_connector_finish(connectors[which], kPatience, ends[2 + which].out()));
            must(send_pattern(parent, 10, 1));
            stay();
        });
    while (sessions.size() < kProcesses)
        sessions.push_back(accept_from(listener));
    for (const OwnedSession &session : sessions)
        must(send_pattern(session, 1, 0));
    for (const OwnedSession &session : sessions)
        ASSERT_TRUE(receives(session, 10, 1));
    for (const Child &member : members)
        kill(member.pid(), SIGKILL);
    for (const OwnedSession &session : sessions)
        EXPECT_EQ(try_receive(session, kPatience), -ECONNRESET);
}

TEST_F(Death, IsNotWhatAStoppedPeerSuffers)
{
    Remote peer([](hdc_session *session) {
        hdc_loan loan;
        must(hdc_take_loan(session, kLarge, 0, &loan));
        fill_pattern(bytes_of(loan), 1);
        must(send_pattern(session, 1, 0));
        // A stop and a continue must not end this sleep.
        while (must(try_receive(session, HDC_FOREVER)) > 0) {
        }
        must(hdc_send_loan(session, &loan, kLarge, 0));
    });
    EXPECT_TRUE(receives(peer.session, 1, 0));
    EXPECT_TRUE(eventually([&] { return asleep(peer.child.pid()); }));
    kill(peer.child.pid(), SIGSTOP);
    ASSERT_TRUE(has_changed(peer.child, WSTOPPED));
    EXPECT_EQ(try_receive(peer.session, 120 * kMs), -ETIMEDOUT);
    fill(peer.session, kLarge);
    EXPECT_EQ(hdc_session_await_room(peer.session, 30 * kMs), -ETIMEDOUT);
    EXPECT_EQ(hdc_session_alive(peer.session), 0);
    kill(peer.child.pid(), SIGCONT);
    must(hdc_send(peer.session, "", 0, kPatience));
    EXPECT_TRUE(receives(peer.session, kLarge, 1));
    peer.child.join();
}

TEST_F(Death, OfAForkedChildIsNotTheParents)
{
    const Scratch scratch;
    OwnedListener listener = listen_on(scratch.file());
    Pair pair(listener, scratch.file());
    OwnedConnector connector = start_connect(scratch.file());
    // Enough use to open the quick paths.
    for (int turn = 0; turn < 1500; turn++)
        must(hdc_send(pair.client, "", 1, 0) ?: try_receive(pair.server));
    must(send_pattern(pair.client, 10, 1));
    hdc_loan loan;
    must(hdc_take_loan(pair.client, 1, 0, &loan));

    Child([&] {
        const Pair own;
        for (int turn = 0; turn < 200; turn++)
            ASSERT_TRUE(works(own));
        OwnedSession session;
        const ssize_t results[] = {
            hdc_send(pair.client, "", 1, 0),
            try_receive(pair.server),
            hdc_next_size(pair.server, 0),
            hdc_session_fd(pair.server),
            hdc_session_alive(pair.client),
            hdc_session_trim(pair.client),
            hdc_session_poll(pair.client, 1),
            hdc_session_await_room(pair.client, 0),
            hdc_return_loan(pair.client, &loan),
            hdc_send_loan(pair.client, &loan, 1, 0),
            hdc_accept(listener, 0, session.out()),
            hdc_listener_fd(listener),
            hdc_connector_fd(connector),
            hdc_connector_finish(connector, 0, session.out()),
        };
        for (const ssize_t &result : results)
            EXPECT_EQ(result, -EBADF) << "call " << &result - results;
        hdc_session_shutdown(pair.client);
        hdc_listener_shutdown(listener);
        pair.client.reset();
        listener.reset();
        connector.reset();
        EXPECT_TRUE(works(own));
    }).join();

    EXPECT_TRUE(receives(pair.server, 10, 1));
    EXPECT_TRUE(works(pair));
    const OwnedSession waited = accept_from(listener);
    EXPECT_TRUE(works(Pair(listener, scratch.file())));
}

TEST_F(Death, IsNotHiddenByAForkedOrSpawnedChild)
{
    const Baton offspring;
    Remote peer([&](hdc_session *session) {
        pid_t spawned;
        const char *const arguments[] = {"sleep", "60", nullptr};
        ASSERT_EQ(posix_spawnp(&spawned, "sleep", nullptr, nullptr,
                               const_cast<char *const *>(arguments), environ),
                  0);
        offspring.pass(spawned);
        const pid_t forked = static_cast<pid_t>(must(fork()));
        if (forked == 0) {
            sleep(60);
            _exit(0);
        }
        offspring.pass(forked);
        must(send_pattern(session, 10, 1));
        stay();
    });
    const uint64_t orphans[] = {offspring.take(), offspring.take()};
    EXPECT_TRUE(receives(peer.session, 10, 1));
    peer.child.kill();
    EXPECT_EQ(try_receive(peer.session, kPatience), -ECONNRESET);
    for (const uint64_t orphan : orphans)
        EXPECT_TRUE(orphan != 0 && kill(static_cast<pid_t>(orphan), SIGKILL) == 0);
}

TEST_F(Death, IsWhatAnExecCountsAs)
{
    Remote peer([](hdc_session *session) {
        must(send_pattern(session, kLarge, 1));
        execlp("sleep", "sleep", "60", nullptr);
    });
    EXPECT_TRUE(receives(peer.session, kLarge, 1));
    EXPECT_EQ(try_receive(peer.session, kPatience), -ECONNRESET);
    EXPECT_FALSE(has_changed(peer.child, WEXITED | WNOHANG));
}

} // namespace
} // namespace hdc::test
