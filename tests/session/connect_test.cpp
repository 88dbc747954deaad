// SPDX-License-Identifier: GPL-2.0 OR MIT
// Names, listeners, connectors, who gets in, and the choice of back end.
#include "session/peers.hpp"

#include <fcntl.h>
#include <fstream>
#include <sys/mount.h>
#include <sys/stat.h>

namespace hdc::test {
namespace {

constexpr uid_t kStranger = 54321;
constexpr hdc_options kKmod{.backend = HDC_BACKEND_KMOD}, kMemfd{.backend = HDC_BACKEND_MEMFD};

using Connect = LeakChecked;

int try_listen(const std::string &name, const hdc_options &options = {})
{
    return hdc_listen(name.c_str(), &options, OwnedListener().out());
}

int try_connect(const std::string &name, int64_t timeout_ns = kPatience,
                const hdc_options &options = {})
{
    return hdc_connect(name.c_str(), &options, timeout_ns, OwnedSession().out());
}

int try_accept(hdc_listener *listener, int64_t timeout_ns = 0)
{
    return hdc_accept(listener, timeout_ns, OwnedSession().out());
}

int try_finish(hdc_connector *connector, int64_t timeout_ns = 0)
{
    return hdc_connector_finish(connector, timeout_ns, OwnedSession().out());
}

bool exists(const std::string &path)
{
    return access(path.c_str(), F_OK) == 0;
}

void echo_once(hdc_session *session)
{
    EXPECT_TRUE(receives(session, kLarge, 1));
    must(send_pattern(session, kLarge, 2));
}

void expect_echo(hdc_session *session)
{
    must(send_pattern(session, kLarge, 1));
    EXPECT_TRUE(receives(session, kLarge, 2));
}

void enter_own_mounts()
{
    must(unshare(CLONE_NEWNS));
    must(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr));
}

// Root of a new user namespace has the same private names as the real root.
void pose_as_root()
{
    become_user(kStranger);
    must(unshare(CLONE_NEWUSER));
    std::ofstream("/proc/self/uid_map") << "0 " << kStranger << " 1";
    ASSERT_EQ(geteuid(), 0U);
}

TEST_F(Connect, BothEndsKnowTheSessionAndThePeer)
{
    const std::string name = unique_name();
    OwnedListener listener;
    must(hdc_listen(name.c_str(), nullptr, listener.out()));
    const Baton baton;
    Child client([&] {
        const hdc_session_info info = info_of(connect_to(name, {.priority = HDC_PRIORITY_LOW}));
        EXPECT_TRUE(info.peer.pid == getppid() && !info.accepted && info.name == name);
        EXPECT_EQ(info.priority, HDC_PRIORITY_LOW);
        baton.pass(info.id);
    });
    const hdc_session_info info = info_of(accept_from(listener));
    EXPECT_EQ(info.id, baton.take());
    EXPECT_TRUE(info.accepted && info.name == name && info.priority == HDC_PRIORITY_HIGH);
    EXPECT_TRUE(info.peer.pid == client.pid() && info.peer.uid == geteuid() &&
                info.peer.gid == getegid());
    EXPECT_EQ(info.max_message_size, HDC_DEFAULT_MAX_MESSAGE_SIZE);
    EXPECT_EQ(info.backend, on_module() ? HDC_BACKEND_KMOD : HDC_BACKEND_MEMFD);
    client.join();
}

TEST_F(Connect, NamesHaveLimits)
{
    const Scratch scratch;
    std::string name = unique_name() + " %s\n", path = scratch.file();
    name.resize(80, 'n');
    path.resize(HDC_NAME_MAX, 'p');
    for (const std::string &longest : {name, path}) {
        EXPECT_EQ(try_connect(longest, HDC_FOREVER), -ECONNREFUSED);
        const Pair pair(listen_on(longest), longest);
        EXPECT_EQ(info_of(pair.client).name, longest);
        EXPECT_TRUE(works(pair));
        EXPECT_EQ(try_listen(longest + "x"), -ENAMETOOLONG);
        EXPECT_EQ(try_connect(longest + "x"), -ENAMETOOLONG);
    }
    EXPECT_EQ(try_listen(""), -EINVAL);
    EXPECT_EQ(try_listen(scratch.file("missing/socket")), -ENOENT);
}

TEST_F(Connect, BadOptionsAreNamed)
{
    const std::pair<hdc_options, const char *> cases[] = {
        {{.max_message_size = HDC_MAX_MESSAGE_SIZE + 1}, "max_message_size"},
        {{.backend = 3}, "backend"},
        {{.wait_policy = 3}, "wait_policy"},
        {{.priority = 2}, "priority"},
        {{.reserved = {0, 1}}, "reserved"},
    };
    for (const auto &[options, field] : cases) {
        EXPECT_EQ(try_listen(unique_name(), options), -EINVAL);
        EXPECT_EQ(try_connect(unique_name(), 0, options), -EINVAL);
        EXPECT_TRUE(error_mentions(field));
    }
}

TEST_F(Connect, ALiveNameIsInUseAndItsListenerUndisturbed)
{
    const Scratch scratch;
    for (const std::string &name : {unique_name(), scratch.file()}) {
        OwnedListener listener = listen_on(name);
        EXPECT_EQ(try_listen(name), -EADDRINUSE);
        EXPECT_EQ(try_accept(listener), -EAGAIN);
        const Pair pair(listener, name);
        listener.reset();
        EXPECT_TRUE(works(pair));
        EXPECT_EQ(try_connect(name), -ECONNREFUSED);
        EXPECT_EQ(try_listen(name), 0);
    }
    EXPECT_FALSE(exists(scratch.file()));
}

TEST_F(Connect, OneOfManyRacersTakesOverAStaleSocketFile)
{
    constexpr int kRacers = 4;
    const Scratch scratch;
    Child([&] {
        const OwnedListener listener = listen_on(scratch.file());
        _exit(0);
    }).join();
    ASSERT_TRUE(exists(scratch.file()));
    EXPECT_EQ(try_connect(scratch.file()), -ECONNREFUSED);

    const Baton start, outcome;
    std::vector<Child> racers;
    racers.reserve(kRacers);
    for (int i = 0; i < kRacers; i++)
        racers.emplace_back([&] {
            OwnedListener listener;
            start.take();
            outcome.pass(-hdc_listen(scratch.file().c_str(), nullptr, listener.out()));
            stay();
        });
    uint64_t errors = 0;
    for (int i = 0; i < kRacers; i++)
        start.pass();
    for (int i = 0; i < kRacers; i++)
        errors += outcome.take();
    EXPECT_EQ(errors, uint64_t{(kRacers - 1) * EADDRINUSE});
    EXPECT_EQ(try_connect(scratch.file(), 0), -EAGAIN);
}

TEST_F(Connect, AListenerRemovesNoFileButItsOwn)
{
    const Scratch scratch;
    OwnedListener listener = listen_on(scratch.file());
    must(unlink(scratch.file().c_str()));
    std::ofstream(scratch.file()) << "precious";
    listener.reset();
    EXPECT_EQ(try_listen(scratch.file()), -EADDRINUSE);
    EXPECT_TRUE(error_mentions("not a socket"));
    EXPECT_TRUE(exists(scratch.file()));
}

TEST_F(Connect, AConnectorFinishesOnceTheListenerAccepts)
{
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    EXPECT_FALSE(readable(hdc_listener_fd(listener)));
    const OwnedConnector connector = start_connect(name);
    EXPECT_TRUE(readable(hdc_listener_fd(listener)));
    EXPECT_EQ(try_finish(connector), -EAGAIN);
    EXPECT_EQ(try_finish(connector, kMs), -ETIMEDOUT);
    EXPECT_FALSE(readable(hdc_connector_fd(connector)));

    // The accepted end may be done before the client has looked.
    must(send_pattern(accept_from(listener), kLarge, 1));
    EXPECT_FALSE(readable(hdc_listener_fd(listener)));
    EXPECT_TRUE(readable(hdc_connector_fd(connector)));
    OwnedSession client;
    must(hdc_connector_finish(connector, 0, client.out()));
    EXPECT_EQ(try_finish(connector), -EINVAL);
    EXPECT_TRUE(receives(client, kLarge, 1));
    EXPECT_EQ(try_receive(client), -EPIPE);
}

TEST_F(Connect, ClientsAreAcceptedOldestFirstAndThoseThatLeftNotAtAll)
{
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    EXPECT_EQ(try_connect(name, 0), -EAGAIN);
    const OwnedConnector first = start_connect(name, {.max_message_size = 1});
    EXPECT_EQ(try_connect(name, kMs), -ETIMEDOUT);
    const OwnedConnector second = start_connect(name, {.max_message_size = 2});
    hdc_credentials clients[2] = {};
    EXPECT_EQ(hdc_listener_waiting(listener, clients, 1), 2);
    EXPECT_TRUE(clients[0].pid == getpid() && clients[1].pid == 0);
    start_connect(name);
    const OwnedConnector third = start_connect(name, {.max_message_size = 3});

    for (const uint64_t place : {1, 2, 3}) {
        EXPECT_TRUE(readable(hdc_listener_fd(listener)));
        EXPECT_EQ(info_of(accept_from(listener)).max_message_size, place);
    }
    EXPECT_EQ(try_accept(listener, kMs), -ETIMEDOUT);
    EXPECT_EQ(hdc_listener_waiting(listener, nullptr, 0), 0);
}

TEST_F(Connect, ClosingAListenerRefusesItsWaitingClients)
{
    const std::string name = unique_name();
    OwnedListener listener = listen_on(name);
    const OwnedConnector seen = start_connect(name);
    must(hdc_listener_waiting(listener, nullptr, 0));
    const OwnedConnector unseen = start_connect(name);
    listener.reset();
    EXPECT_EQ(try_finish(seen, kPatience), -ECONNREFUSED);
    EXPECT_EQ(try_finish(unseen, kPatience), -ECONNREFUSED);
}

TEST_F(Connect, AShutdownWakesEveryAcceptingThread)
{
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    const auto accept = [&] { return try_accept(listener, HDC_FOREVER); };
    Blocked first(accept), second(accept);
    hdc_listener_shutdown(listener);
    EXPECT_TRUE(first.result() == -ESHUTDOWN && second.result() == -ESHUTDOWN);
    EXPECT_EQ(hdc_listener_waiting(listener, nullptr, 0), -ESHUTDOWN);
    EXPECT_EQ(try_connect(name), -ECONNREFUSED);
}

TEST_F(Connect, ThreadsAcceptAndConnectAtOnce)
{
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    const size_t rounds = scaled(100);
    std::vector<std::jthread> threads;
    for (int i = 0; i < 3; i++) {
        threads.emplace_back([&] {
            for (size_t round = 0; round < rounds; round++)
                must(send_pattern(accept_from(listener), 10, 1));
        });
        threads.emplace_back([&] {
            for (size_t round = 0; round < rounds; round++)
                EXPECT_TRUE(receives(connect_to(name), 10, 1));
        });
    }
}

TEST_F(Connect, AnOldSessionNeverReachesANewOneOfTheSameName)
{
    const std::string name = unique_name();
    Pair old(listen_on(name), name);
    const uint64_t id = info_of(old.client).id;
    old.server.reset();
    const Pair fresh(listen_on(name), name);
    EXPECT_NE(info_of(fresh.client).id, id);
    EXPECT_EQ(send_pattern(old.client, 1, 0), -EPIPE);
    old.client.reset();
    const Pair in_the_old_slot(listen_on(name), name);
    EXPECT_NE(info_of(in_the_old_slot.client).id, id);
    EXPECT_EQ(try_receive(fresh.server), -EAGAIN);
    EXPECT_TRUE(works(fresh));
}

TEST_F(Connect, UsersShareAPathUnderItsPermissionsButNoPrivateName)
{
    if (geteuid() != 0)
        GTEST_SKIP() << "needs root";
    const Scratch scratch;
    const std::string name = unique_name(), open = scratch.file(), closed = scratch.file("closed");
    const OwnedListener listeners[] = {listen_on(open), listen_on(closed), listen_on(name)};
    must(chmod(open.c_str(), 0666));
    must(chmod(closed.c_str(), 0600));
    Child stranger([&] {
        become_user(kStranger);
        EXPECT_EQ(try_connect(name), -ECONNREFUSED);
        EXPECT_EQ(try_listen(name), 0);
        EXPECT_EQ(try_connect(closed), -EACCES);
        echo_once(connect_to(open));
    });
    const OwnedSession session = accept_from(listeners[0]);
    EXPECT_EQ(info_of(session).peer.uid, kStranger);
    expect_echo(session);
    stranger.join();
}

TEST_F(Connect, APrivateNameRefusesAStrangerInBothDirections)
{
    if (geteuid() != 0 || !may_unshare(CLONE_NEWUSER))
        GTEST_SKIP() << "needs root and user namespaces";
    const std::string ours = unique_name(), theirs = unique_name();
    const OwnedListener listener = listen_on(ours);
    const Baton listening, tried;
    Child stranger([&] {
        pose_as_root();
        EXPECT_EQ(try_connect(ours), -EACCES);
        const OwnedListener squatter = listen_on(theirs);
        listening.pass();
        tried.take();
        EXPECT_EQ(try_accept(squatter), -EAGAIN);
    });
    listening.take();
    EXPECT_EQ(try_connect(theirs), -EACCES);
    EXPECT_TRUE(error_mentions("another user"));
    EXPECT_EQ(try_accept(listener), -EAGAIN);
    tried.pass();
    stranger.join();
}

TEST_F(Connect, APathReachesIntoAContainerWithATinyDevShm)
{
    constexpr int kNamespaces = CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC;
    if (geteuid() != 0 || !may_unshare(kNamespaces | CLONE_NEWNS))
        GTEST_SKIP() << "needs root and namespaces";
    const Scratch scratch;
    const OwnedListener listener = listen_on(scratch.file());
    Child container([&] {
        enter_own_mounts();
        must(mount("tiny", "/dev/shm", "tmpfs", 0, "size=1m"));
        must(unshare(kNamespaces));
        Child([&] {
            const OwnedSession session = connect_to(scratch.file());
            EXPECT_EQ(info_of(session).peer.pid, 0);
            must(send_pattern(session, 2 * kMega, 3));
            // Nothing of the session is there, or it would be busy.
            EXPECT_EQ(umount("/dev/shm"), 0);
            echo_once(session);
            _exit(HasFailure());
        }).join();
    });
    const OwnedSession session = accept_from(listener);
    EXPECT_TRUE(receives(session, 2 * kMega, 3));
    expect_echo(session);
    EXPECT_EQ(try_receive(session, kPatience), -ECONNRESET);
    container.join();
}

TEST_F(Connect, TheVariableForcesABackEndUnlessAnOptionDoes)
{
    {
        const Variable sloppy("HDC_BACKEND", " MemFD\n");
        EXPECT_EQ(info_of(Pair().client).backend, HDC_BACKEND_MEMFD);
    }
    const Variable wrong("HDC_BACKEND", "pigeon");
    EXPECT_EQ(try_listen(unique_name()), -EINVAL);
    EXPECT_TRUE(error_mentions("HDC_BACKEND"));
    EXPECT_TRUE(works(Pair(kMemfd)));
}

TEST_F(Connect, AnAutomaticEndFollowsAForcedOneAndTwoForcedOnesMustAgree)
{
    if (!on_module())
        GTEST_SKIP() << "needs the module";
    const Variable automatic("HDC_BACKEND", nullptr);
    EXPECT_EQ(info_of(Pair().client).backend, HDC_BACKEND_KMOD);
    for (const auto &[forced, other] : {std::pair(kKmod, kMemfd), std::pair(kMemfd, kKmod)}) {
        for (const Pair &pair : {Pair(forced, {}), Pair({}, forced)})
            EXPECT_TRUE(info_of(pair.client).backend == forced.backend && works(pair));

        const std::string name = unique_name();
        const OwnedListener listener = listen_on(name, forced);
        const OwnedConnector connector = start_connect(name, other);
        EXPECT_EQ(try_accept(listener), -EAGAIN);
        EXPECT_EQ(try_finish(connector), -ENODEV);
        EXPECT_TRUE(error_mentions(forced.backend == HDC_BACKEND_KMOD ? "kmod" : "memfd"));
    }
}

// For a child process. Gives what the error of a forced back end should mention.
const char *lose_the_module(int way)
{
    if (!exists("/dev/hdc"))
        return "No such file";
    enter_own_mounts();
    if (way == 0) {
        must(mount("empty", "/dev", "tmpfs", 0, nullptr));
        return "No such file";
    }
    must(mount(way == 1 ? "/dev/null" : "/dev/hdc", "/dev/hdc", nullptr, MS_BIND, nullptr));
    if (way == 1)
        return "ABI version";
    must(mount(nullptr, "/dev/hdc", nullptr, MS_REMOUNT | MS_BIND | MS_NODEV, nullptr));
    return "Permission denied";
}

TEST_F(Connect, MemfdServesWhenOneEndsModuleIsAbsentForeignOrForbidden)
{
    if (exists("/dev/hdc") && !may_unshare(CLONE_NEWNS))
        GTEST_SKIP() << "cannot hide the module";
    const Variable automatic("HDC_BACKEND", nullptr);
    for (const int way : {0, 1, 2}) {
        const std::string ours = unique_name(), theirs = unique_name();
        const OwnedListener listener = listen_on(ours);
        Child deprived([&] {
            const char *reason = lose_the_module(way);
            EXPECT_EQ(try_listen(theirs, kKmod), -ENODEV);
            EXPECT_EQ(try_connect(ours, kPatience, kKmod), -ENODEV);
            EXPECT_TRUE(error_mentions(reason));
            const OwnedListener own = listen_on(theirs);
            echo_once(connect_to(ours));
            echo_once(accept_from(own));
        });
        for (const bool accepting : {true, false}) {
            const OwnedSession session = accepting ? accept_from(listener) : connect_to(theirs);
            EXPECT_EQ(info_of(session).backend, HDC_BACKEND_MEMFD);
            expect_echo(session);
        }
        deprived.join();
    }
}

} // namespace
} // namespace hdc::test
