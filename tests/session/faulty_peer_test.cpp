// SPDX-License-Identifier: GPL-2.0 OR MIT
// Peers that break the protocol. The library's private headers say only where the bytes lie.
#include "endpoint/handshake.hpp"
#include "session/block_note.hpp"
#include "session/control.hpp"
#include "session/stream.hpp"

#include <cstring>
#include <fcntl.h>
#include <hdc/cq.h>
#include <sys/mman.h>

namespace hdc::test {
namespace {

using handshake::Message;

class Descriptor {
public:
    explicit Descriptor(int fd) : fd_(static_cast<int>(must(fd))) {}
    Descriptor(Descriptor &&other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
    ~Descriptor() { close(fd_); }

    operator int() const { return fd_; }

private:
    int fd_;
};

// `attach` is bind or connect.
Descriptor raw_socket(const std::string &path, int (*attach)(int, const sockaddr *, socklen_t))
{
    Descriptor made(socket(AF_UNIX, SOCK_STREAM, 0));
    sockaddr_un address{.sun_family = AF_UNIX};
    path.copy(address.sun_path, sizeof address.sun_path - 1);
    must(attach(made, reinterpret_cast<sockaddr *>(&address), sizeof address));
    return made;
}

void say(int socket, Message message, const std::vector<int> &passed = {},
         size_t size = sizeof(Message))
{
    alignas(cmsghdr) char control[256] = {};
    iovec piece{&message, size};
    msghdr packet{.msg_iov = &piece, .msg_iovlen = 1};
    if (const size_t bytes = passed.size() * sizeof(int)) {
        packet.msg_control = control;
        packet.msg_controllen = CMSG_SPACE(bytes);
        cmsghdr *header = CMSG_FIRSTHDR(&packet);
        header->cmsg_len = CMSG_LEN(bytes);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), passed.data(), bytes);
    }
    must(sendmsg(socket, &packet, MSG_NOSIGNAL));
}

constexpr size_t kLimit = kMega;
constexpr size_t kFileSize = 2 * (kBulkOffset + bulk_size_for(kLimit));
constexpr int kSeals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
constexpr uint32_t kMemfd = handshake::Offer::bit(HDC_BACKEND_MEMFD);
constexpr uint32_t kKmod = handshake::Offer::bit(HDC_BACKEND_KMOD);

// It serves as a hello and as a reply.
constexpr Message kGood{.max_message_size = kLimit, .offer = {.backends = kMemfd}};

Descriptor make_memfd(size_t size = kFileSize, int seals = kSeals)
{
    Descriptor file(memfd_create("offer", MFD_ALLOW_SEALING));
    must(ftruncate(file, static_cast<off_t>(size)));
    must(fcntl(file, F_ADD_SEALS, seals));
    return file;
}

class FaultyHandshake : public LeakChecked {
protected:
    ~FaultyHandshake() override { EXPECT_TRUE(works(Pair(listener_, path_))); }

    Message reply_on(const Message &hello, size_t size = sizeof(Message))
    {
        const Descriptor client = raw_socket(path_, connect);
        say(client, hello, {make_memfd()}, size);
        const int accepted = hdc_accept(listener_, 0, OwnedSession().out());
        Message reply;
        must(recv(client, &reply, sizeof reply, MSG_DONTWAIT));
        EXPECT_EQ(accepted, reply.refusal ? -EAGAIN : 0);
        return reply;
    }

    int outcome_of(const Message &reply, const std::vector<int> &passed,
                   size_t size = sizeof(Message))
    {
        const std::string path = scratch_.file(unique_name());
        const Descriptor impostor = raw_socket(path, bind);
        must(listen(impostor, 1));
        const OwnedConnector connector = start_connect(path);
        const Descriptor client(accept(impostor, nullptr, nullptr));
        say(client, reply, passed, size);
        return hdc_connector_finish(connector, kPatience, OwnedSession().out());
    }

    const Variable either_back_end_{"HDC_BACKEND", nullptr};
    const Scratch scratch_;
    const std::string path_ = scratch_.file();
    const OwnedListener listener_ = listen_on(path_);
};

TEST_F(FaultyHandshake, ASpoiltHelloIsRefused)
{
    EXPECT_EQ(reply_on(kGood).refusal, 0U);
    const std::function<void(Message &)> spoilers[] = {
        [](Message &hello) { hello.magic++; },
        [](Message &hello) { hello.kind = {}; },
        [](Message &hello) { hello.offer.backends = 0; },
        [](Message &hello) { hello.offer.backends = kKmod; },
        [](Message &hello) { hello.refusal = ENOMEM; },
        [](Message &hello) { hello.max_message_size = 0; },
        [](Message &hello) { hello.max_message_size += 1ULL << 62; },
    };
    for (const auto &spoil : spoilers) {
        Message hello = kGood;
        spoil(hello);
        EXPECT_NE(reply_on(hello).refusal, 0U) << "spoiler " << &spoil - spoilers;
    }
    for (const size_t size : {size_t{1}, sizeof kGood - 1})
        EXPECT_EQ(reply_on(kGood, size).refusal, uint32_t{EPROTO});
}

TEST_F(FaultyHandshake, WhatALaterReleaseOffersIsPassedOver)
{
    Message hello = kGood;
    hello.features = hello.unused[0] = ~0ULL;
    hello.offer.backends |= 1U << 20;
    const Message reply = reply_on(hello);
    EXPECT_TRUE(reply.refusal == 0 && reply.features == handshake::kFeatures);
    EXPECT_EQ(reply.offer.backends, kMemfd);
}

TEST_F(FaultyHandshake, TheWrongDescriptorsAreRefused)
{
    const Descriptor good = make_memfd();
    EXPECT_EQ(outcome_of(kGood, {}), -EPROTO);

    const Descriptor plain(open(scratch_.file("plain").c_str(), O_RDWR | O_CREAT, 0600));
    must(ftruncate(plain, kFileSize));
    const Descriptor wrong[] = {
        make_memfd(kFileSize, 0),
        make_memfd(kFileSize, kSeals | F_SEAL_WRITE),
        make_memfd(kFileSize - kKilo),
        make_memfd(2 * kLargestPage),
        Descriptor(dup(plain)),
        Descriptor(open(("/proc/self/fd/" + std::to_string(good)).c_str(), O_RDONLY)),
        Descriptor(socket(AF_UNIX, SOCK_STREAM, 0)),
        Descriptor(open(on_module() ? "/dev/hdc" : "/dev/zero", O_RDWR)),
    };
    for (const Descriptor &offer : wrong)
        EXPECT_EQ(outcome_of(kGood, {offer}), -EPROTO) << "descriptor " << &offer - wrong;
}

TEST_F(FaultyHandshake, SilentClientsHoldUpNobodyAndTakeBoundedRoom)
{
    constexpr size_t kSilent = 300;
    const size_t before = Resources::count().descriptors;
    std::vector<Descriptor> silent;
    while (silent.size() < kSilent)
        silent.push_back(raw_socket(path_, connect));
    EXPECT_TRUE(works(Pair(listener_, path_)));
    EXPECT_LT(Resources::count().descriptors, before + 2 * kSilent);
    EXPECT_FALSE(readable(hdc_listener_fd(listener_)));

    say(silent.back(), kGood);
    EXPECT_TRUE(readable(hdc_listener_fd(listener_)));
    EXPECT_EQ(hdc_accept(listener_, 0, OwnedSession().out()), 0);
}

TEST_F(FaultyHandshake, AnotherVersionIsNamedBesideThisOne)
{
    const Message reply = reply_on({.version = 99}, 8);
    EXPECT_TRUE(reply.refusal == EPROTO && reply.version == handshake::kVersion);
    EXPECT_EQ(outcome_of({.version = 99}, {}, 8), -EPROTO);
    EXPECT_TRUE(error_mentions("version 99"));
    EXPECT_TRUE(error_mentions("version " + std::to_string(handshake::kVersion)));
}

TEST_F(FaultyHandshake, ASpoiltReplyFailsTheConnect)
{
    EXPECT_EQ(outcome_of(kGood, {make_memfd()}), 0);
    EXPECT_EQ(outcome_of(kGood, {make_memfd()}, 20), -EPROTO);
    const std::function<void(Message &)> spoilers[] = {
        [](Message &reply) { reply.magic++; },
        [](Message &reply) { reply.features = 1ULL << 63; },
        [](Message &reply) { reply.offer.backends |= kKmod; },
        [](Message &reply) { reply.max_message_size = 0; },
        [](Message &reply) { reply.max_message_size = ~0ULL; },
        [](Message &reply) { reply = {.refusal = EAGAIN}; },
    };
    for (const auto &spoil : spoilers) {
        Message reply = kGood;
        spoil(reply);
        EXPECT_EQ(outcome_of(reply, {make_memfd()}), -EPROTO) << "spoiler " << &spoil - spoilers;
    }
}

// A session, and the memory through which its client can misbehave.
struct Rogue {
    Rogue()
    {
        const std::string name = unique_name();
        const OwnedListener listener = listen_on(name, {.max_message_size = kLimit});
        const std::vector<SharedMapping> before = shared_mappings();
        Pair pair(listener, name);
        session = std::move(pair.client);
        victim = std::move(pair.server);
        for (const SharedMapping &mapping : shared_mappings())
            if (mapping.writable && std::ranges::find(before, mapping) == before.end())
                (control_at(mapping.start).info.accepted ? victims_front : front) = mapping.start;
    }

    static Control &control_at(std::byte *start)
    {
        return *reinterpret_cast<Control *>(start + kControlOffset);
    }

    Control &control() const { return control_at(front); }

    void post(uint64_t stamp, const BlockNote &note = {}, size_t position = 0) const
    {
        std::memcpy(front + kRingOffset + position + sizeof stamp, &note, sizeof note);
        std::memcpy(front + kRingOffset + position, &stamp, sizeof stamp);
    }

    // The first extent.
    hdc_loan commit(size_t size) const
    {
        hdc_loan loan;
        must(hdc_take_loan(session, size, 0, &loan));
        return loan;
    }

    void expect_cut_off() const
    {
        EXPECT_EQ(try_receive(victim), -EPROTO);
        EXPECT_EQ(send_pattern(victim, 1, 0), -EPROTO);
        EXPECT_EQ(hdc_session_alive(victim), -EPROTO);
        EXPECT_TRUE(readable(hdc_session_fd(victim)));
    }

    OwnedSession session;
    OwnedSession victim;
    std::byte *front;
    std::byte *victims_front;
};

class FaultyPeer : public LeakChecked {
protected:
    ~FaultyPeer() override { EXPECT_TRUE(works(bystander_)); }

    const Pair bystander_;
};

TEST_F(FaultyPeer, AGarbledRecordEndsTheSession)
{
    using ring::Kind;
    constexpr uint64_t kBlock = ring::make_stamp(0, Kind::block, sizeof(BlockNote));
    constexpr size_t kBulk = bulk_size_for(kLimit);
    constexpr ExtentPlace kFirst = ExtentPlace::of(0, kExtentUnit);
    const Rogue honest;
    honest.commit(kExtentUnit);
    honest.post(kBlock, {.place = kFirst, .offset = kExtentUnit - 64, .size = 64});
    EXPECT_EQ(try_receive(honest.victim), 64);

    const std::pair<uint64_t, BlockNote> records[] = {
        {ring::make_stamp(0, Kind{}, 1), {}},
        {ring::make_stamp(0, Kind::padding, 0), {}},
        {ring::make_stamp(ring::kSize, Kind::message, 1), {}},
        {ring::make_stamp(0, Kind::message, ring::kMaxPayload + 1), {}},
        {ring::make_stamp(0, Kind::block, 1), {}},
        {kBlock, {}},
        {kBlock, {.place = ExtentPlace::of(kBulk, kExtentUnit)}},
        {kBlock, {.place = {~0ULL}}},
        {kBlock, {.place = kFirst, .offset = kExtentUnit - 64, .size = 65}},
        {kBlock, {.place = kFirst, .offset = 0 - 64U, .size = 128}},
        {kBlock, {.place = kFirst, .offset = 1}},
        {kBlock, {.place = ExtentPlace::of(0, kLimit + kExtentUnit), .size = kLimit + 1}},
        {kBlock, {.place = kFirst, .index = HDC_MAX_BLOCKS}},
        {kBlock, {.place = kFirst, .extent = kMaxExtents}},
    };
    for (const auto &[stamp, note] : records) {
        const Rogue rogue;
        rogue.commit(note.size > kLimit ? kLimit : kExtentUnit);
        rogue.post(stamp, note);
        rogue.expect_cut_off();
        EXPECT_EQ(hdc_session_alive(rogue.session), -ECONNRESET);
    }
}

TEST_F(FaultyPeer, CannotHaveTheReaderPayForItsHoles)
{
    const Rogue rogue;
    const hdc_loan loan = rogue.commit(kLimit);
    if (madvise(loan.data, kLimit, MADV_REMOVE) < 0)
        GTEST_SKIP() << "reading a hole costs nothing on the module";
    must(hdc_send_loan(rogue.session, &loan, kLimit, 0));
    hdc_view view;
    EXPECT_EQ(hdc_recv_view(rogue.victim, 0, &view), -EPROTO);
    EXPECT_TRUE(error_mentions("not committed"));
    rogue.expect_cut_off();
}

TEST_F(FaultyPeer, CannotUnmapAViewByReusingItsExtentsNumber)
{
    constexpr uint64_t kBlock = ring::make_stamp(0, ring::Kind::block, sizeof(BlockNote));
    const Rogue rogue;
    fill_pattern(bytes_of(rogue.commit(kLimit)), 1);
    rogue.post(kBlock, {.place = ExtentPlace::of(0, kExtentUnit), .size = kKilo});
    rogue.post(kBlock, {.place = ExtentPlace::of(0, kLimit), .index = 1}, kCacheLine);
    hdc_view view;
    must(hdc_recv_view(rogue.victim, 0, &view));
    rogue.expect_cut_off();
    EXPECT_TRUE(has_pattern(bytes_of(view), 1));
}

TEST_F(FaultyPeer, CannotTakeItsEndBack)
{
    for (const bool by_receiving : {false, true}) {
        const Rogue rogue;
        for (int sent = 0; sent < 100; sent++) {
            must(hdc_send(rogue.victim, "", 1, 0));
            must(hdc_send(rogue.session, "", 1, 0));
            must(try_receive(rogue.victim));
        }
        rogue.control().data_request |= doorbell::kClosed;
        EXPECT_EQ(by_receiving ? try_receive(rogue.victim) : hdc_session_alive(rogue.victim),
                  -EPIPE);
        rogue.control().data_request &= ~doorbell::kClosed;
        EXPECT_EQ(hdc_send(rogue.victim, "", 1, 0), -EPIPE);
        EXPECT_EQ(try_receive(rogue.victim), -EPIPE);
        must(hdc_send(rogue.session, "", 1, 0));
        EXPECT_EQ(try_receive(rogue.victim), -EPIPE);
        EXPECT_EQ(hdc_session_alive(rogue.victim), -EPIPE);
    }
}

TEST_F(FaultyPeer, CannotHoldOffAShutdownByTricklingAMessage)
{
    const Rogue rogue;
    const hdc_loan loan = rogue.commit(kLimit);
    must(hdc_send_loan(rogue.session, &loan, 1, 0));
    must(try_receive(rogue.victim));
    rogue.post(ring::make_stamp(0, ring::Kind::filling, 0),
               {.place = ExtentPlace::of(0, kLimit), .size = kLimit}, kCacheLine);
    std::vector<std::byte> buffer(kLimit);
    std::atomic<bool> returned = false;
    const std::jthread reader([&] {
        EXPECT_EQ(hdc_recv(rogue.victim, buffer.data(), kLimit, HDC_FOREVER), -ESHUTDOWN);
        returned = true;
    });
    std::jthread stopper;
    const auto filled = filled_bytes(rogue.front + kRingOffset + kCacheLine + ring::kStampSize);
    for (; !returned && filled < kLimit; relax_for(10 * kMicrosecond))
        if (++filled == 1000)
            stopper = std::jthread(hdc_session_shutdown, static_cast<hdc_session *>(rogue.victim));
    EXPECT_TRUE(returned);
}

TEST_F(FaultyPeer, FalseClaimsOfRoomEndTheSession)
{
    const std::pair<std::function<void(Control &)>, size_t> lies[] = {
        {[](Control &control) { control.credit = 4 * ring::kSize; }, kKilo},
        {[](Control &control) { control.credit = 1; }, kKilo},
        {[](Control &control) { control.returned[0] = 1ULL << 63; }, kLarge},
        {[](Control &control) { control.blocks_taken[0] = 1ULL << 60; }, kLarge},
        {[](Control &control) { control.data_request = 1U << 31; }, 1},
    };
    for (const auto &[lie, size] : lies) {
        const Rogue rogue;
        lie(rogue.control());
        int code;
        while ((code = send_pattern(rogue.victim, size, 0, 0)) == 0) {
        }
        EXPECT_EQ(code, -EPROTO) << "lie " << &lie - &lies[0].first;
        rogue.expect_cut_off();
    }
}

// This is what a reader sees if its membarrier has missed a sender that had dropped its fence.
TEST_F(FaultyPeer, AMessageThatRangNoBellAfterABusyStreamIsStillNoticed)
{
    constexpr size_t kBusy = 3000;
    for (const bool in_queue : {false, true}) {
        const Rogue rogue;
        for (size_t sent = 0; sent < kBusy; sent++) {
            must(hdc_send(rogue.session, "", 1, 0));
            must(try_receive(rogue.victim));
        }
        if (!(Rogue::control_at(rogue.victims_front).data_request & doorbell::kUnfenced))
            GTEST_SKIP() << "needs membarrier";
        Handle<hdc_cq, hdc_cq_close> cq;
        must(hdc_cq_open(nullptr, cq.out()));
        if (in_queue)
            must(hdc_cq_add_session(cq, rogue.victim, 0));
        const int fd = in_queue ? hdc_cq_fd(cq) : hdc_session_fd(rogue.victim);
        rogue.post(ring::make_stamp(kBusy * kCacheLine, ring::Kind::message, 1), {},
                   kBusy * kCacheLine);
        EXPECT_TRUE(readable(fd, kPatience));
        hdc_completion news;
        EXPECT_TRUE(!in_queue || hdc_cq_poll(cq, &news, 1, 0) == 1);
        EXPECT_EQ(try_receive(rogue.victim), 1);
    }
}

TEST_F(FaultyPeer, GarbageOverEverythingEndsTheSession)
{
    const Rogue rogue;
    fill_pattern({rogue.front, static_cast<size_t>(getpagesize())}, seed());
    rogue.expect_cut_off();
}

// Makes every kind of call, and touches all the memory that they hand out.
void exercise(hdc_session *session, std::mt19937_64 &random)
{
    static std::vector<std::byte> buffer(kLimit);
    const size_t size = random() % (64 << random() % 12);
    hdc_view view{};
    hdc_loan loan{};
    const ssize_t results[] = {
        hdc_recv(session, buffer.data(), size, 0),
        hdc_send(session, buffer.data(), size, random() % 16 ? 0 : 1),
        hdc_recv_view(session, random() % 16 ? 0 : 1, &view),
        hdc_take_loan(session, size, 0, &loan),
        hdc_session_poll(session, HDC_READY_RECV | HDC_READY_SEND),
        hdc_session_trim(session),
    };
    for (const ssize_t code : results)
        EXPECT_TRUE(code >= 0 || code == -EAGAIN || code == -ETIMEDOUT || code == -EMSGSIZE ||
                    code == -EPROTO || code == -EPIPE)
            << code;
    if (view.token) {
        ASSERT_LE(view.size, kLimit);
        std::memcpy(buffer.data(), view.data, view.size);
        must(hdc_release_view(session, &view));
    }
    if (loan.token) {
        fill_pattern(bytes_of(loan), 1);
        if (hdc_send_loan(session, &loan, size, 0) < 0)
            must(hdc_return_loan(session, &loan));
    }
}

TEST_F(FaultyPeer, StrayBitsNeverCrashOrHangTheOtherEnd)
{
    std::mt19937_64 random(seed());
    for (size_t round = scaled(300); round > 0 && !HasFailure(); round--) {
        const Rogue rogue;
        StreamWriter writer(rogue.session);
        while (writer.sent() < 20)
            must(writer.step(0));
        for (int step = 0; step < 12; step++) {
            // Only the module keeps a peer from writing the other end's memory.
            std::byte *front = on_module() || random() % 4 ? rogue.front : rogue.victims_front;
            for (int flips = 0; flips < 4; flips++)
                front[random() % 64 * kCacheLine + random() % 24] ^= std::byte{1} << random() % 8;
            exercise(rogue.victim, random);
        }
    }
}

TEST_F(FaultyPeer, CannotMakeThePeersMemoryWritableOnTheModule)
{
    if (!on_module())
        GTEST_SKIP() << "needs the module";
    must(send_pattern(bystander_.client, kLarge, 1));
    EXPECT_TRUE(receives(bystander_.server, kLarge, 1));
    size_t tried = 0;
    for (const SharedMapping &mapping : shared_mappings()) {
        if (mapping.writable)
            continue;
        EXPECT_EQ(mprotect(mapping.start, mapping.size, PROT_READ | PROT_WRITE), -1);
        tried++;
    }
    EXPECT_GE(tried, 3U);
}

} // namespace
} // namespace hdc::test
