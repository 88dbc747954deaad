// SPDX-License-Identifier: GPL-2.0 OR MIT
// A billion messages between two processes. Each one's size and bytes follow from its number, so
// one that is lost, torn or repeated cannot pass.
#include "session/stream.hpp"
#include "soak/handles.hpp"

#include <fstream>
#include <unistd.h>

namespace hdc::test {
namespace {

using Messages = LeakChecked;

constexpr size_t kList = 32;

uint64_t millions(uint64_t count)
{
    const char *percent = std::getenv("HDC_SOAK_PERCENT");
    return count * 10'000 * (percent ? std::stoull(percent) : 100);
}

// Mostly one cache line, now and then many, and seldom a block.
size_t size_of(uint64_t number)
{
    const uint64_t hash = number * 0x9e3779b97f4a7c15;
    const uint64_t rarity = hash >> 50;
    const size_t limit = rarity == 0 ? kLarge : rarity < 256 ? kKilo : 57;
    return (hash >> 16 & UINT32_MAX) * limit >> 32;
}

size_t compose(void *room, uint64_t number)
{
    const size_t size = size_of(number);
    fill_pattern({static_cast<std::byte *>(room), size}, number);
    return size;
}

void verify(const void *data, size_t size, size_t expected, uint64_t number)
{
    if (size != expected || !has_pattern({static_cast<const std::byte *>(data), size}, number))
        throw std::runtime_error("message " + std::to_string(number) + " is wrong");
}

// Runs `step`, which says how many messages are done by now, up to `total`. This process must
// hold no more at the end than after the first tenth, but for a timer and a full window.
template <class Step>
void run_flat(uint64_t total, Step step)
{
    constexpr size_t kSlack = 8 * kMega;
    constexpr size_t kMappingsOfAWindow = 16;
    const auto resident = [] {
        size_t pages = 0;
        std::ifstream("/proc/self/statm") >> pages >> pages;
        return pages * getpagesize();
    };
    uint64_t done = 0;
    while (done < total / 10)
        done = step(done);
    const size_t early_memory = resident();
    const Resources early = Resources::count();
    while (done < total)
        done = step(done);
    EXPECT_EQ(done, total);
    EXPECT_LE(resident(), early_memory + kSlack);
    const Resources late = Resources::count();
    EXPECT_LE(late.descriptors, early.descriptors + 1);
    EXPECT_LE(late.shared_mappings, early.shared_mappings + kMappingsOfAWindow);
}

void send_plainly(hdc_session *session, uint64_t total)
{
    std::vector<std::byte> buffer(kLarge);
    run_flat(total, [&](uint64_t number) {
        must(hdc_send(session, buffer.data(), compose(buffer.data(), number), kPatience));
        return number + 1;
    });
}

void receive_plainly(hdc_session *session, uint64_t total)
{
    std::vector<std::byte> buffer(kLarge);
    run_flat(total, [&](uint64_t number) {
        const size_t size = must(hdc_recv(session, buffer.data(), kLarge, kPatience));
        verify(buffer.data(), size, size_of(number), number);
        return number + 1;
    });
    EXPECT_EQ(try_receive(session, kPatience), -EPIPE);
}

// Buffers for a list of a jetty's requests, whose cookies are the numbers of their messages.
class ListRoom {
public:
    std::byte *operator[](uint64_t number) { return &bytes_[number % kList * kStride]; }

private:
    static constexpr size_t kStride = kLarge + 64; // not all in one set of the cache
    std::vector<std::byte> bytes_ = std::vector<std::byte>(kList * kStride);
};

template <class Use>
void complete(hdc_jetty *jetty, uint64_t number, uint64_t end, Use use)
{
    while (number < end) {
        hdc_completion room[kList];
        for (const hdc_completion &done :
             std::span(room, must(hdc_jetty_poll(jetty, room, kList, kPatience)))) {
            if (done.status != 0 || done.request != number++)
                throw std::runtime_error("request " + std::to_string(done.request) + " went wrong");
            use(done);
        }
    }
}

TEST_F(Messages, FromASessionToASession)
{
    const uint64_t total = millions(400);
    Remote peer([&](hdc_session *session) { send_plainly(session, total); });
    receive_plainly(peer.session, total);
    peer.child.join();
}

TEST_F(Messages, FromASessionToAJetty)
{
    const uint64_t total = millions(200);
    Remote peer([&](hdc_session *session) { send_plainly(session, total); });
    const OwnedJetty jetty = jetty_on(peer.session.release());
    ListRoom room;
    run_flat(total, [&](uint64_t first) {
        hdc_recv_request list[kList];
        const size_t count = std::min(kList, total - first);
        for (size_t i = 0; i < count; i++)
            list[i] = {room[first + i], kLarge, first + i};
        must(hdc_jetty_post_recv(jetty, list, count));
        complete(jetty, first, first + count, [&](const hdc_completion &done) {
            verify(room[done.request], done.length, size_of(done.request), done.request);
        });
        return first + count;
    });
    hdc_completion none;
    EXPECT_EQ(hdc_jetty_poll(jetty, &none, 1, kPatience), -EPIPE);
    peer.child.join();
}

TEST_F(Messages, FromAJettyToASession)
{
    const uint64_t total = millions(200);
    const std::string name = unique_name();
    const OwnedListener listener = listen_on(name);
    Child sender([&] {
        const OwnedJetty jetty = jetty_on(connect_to(name).release());
        ListRoom room;
        run_flat(total, [&](uint64_t first) {
            hdc_send_request list[kList];
            const size_t count = std::min(kList, total - first);
            for (size_t i = 0; i < count; i++)
                list[i] = {room[first + i], compose(room[first + i], first + i), first + i};
            must(hdc_jetty_post_send(jetty, list, count));
            complete(jetty, first, first + count, [](const hdc_completion &) {});
            return first + count;
        });
    });
    receive_plainly(accept_from(listener), total);
    sender.join();
}

TEST_F(Messages, ThroughLoansViewsPiecesAndBatches)
{
    const uint64_t total = millions(5);
    Remote peer([&](hdc_session *session) {
        StreamWriter writer(session);
        run_flat(total,
                 [&](uint64_t) { return must(writer.step(kPatience, total)), writer.sent(); });
    });
    StreamReader reader(peer.session);
    run_flat(total, [&](uint64_t) { return must(reader.step(kPatience)), reader.received(); });
    EXPECT_EQ(reader.step(kPatience), -EPIPE);
    peer.child.join();
}

void soak_mailbox(size_t slot_size, uint64_t total)
{
    const std::string name = unique_name();
    const OwnedMailbox mailbox = open_mailbox(name, slot_size, 1);
    Child client([&] {
        const OwnedMailer mailer = mailer_to(name);
        run_flat(total, [&](uint64_t number) {
            hdc_slot slot;
            must(hdc_mailer_alloc(mailer, kPatience, &slot));
            fill_pattern({static_cast<std::byte *>(slot.data), slot.size}, number);
            must(hdc_mailer_post(mailer, &slot, 0, 0));
            return number + 1;
        });
    });
    hdc_mail mail;
    must(hdc_mailbox_recv(mailbox, kPatience, &mail));
    run_flat(total, [&](uint64_t number) {
        must(hdc_mailbox_recv(mailbox, kPatience, &mail));
        verify(mail.data, mail.size, slot_size, number);
        must(hdc_mailbox_free(mailbox, &mail));
        return number + 1;
    });
    must(hdc_mailbox_recv(mailbox, kPatience, &mail));
    EXPECT_EQ(mail.kind, HDC_MAIL_QUIT);
    client.join();
}

TEST_F(Messages, ThroughAMailbox)
{
    soak_mailbox(48, millions(160));
    soak_mailbox(600, millions(5));
}

TEST_F(Messages, ThroughQueuesAndARoute)
{
    const uint64_t total = millions(30);
    const std::string name = unique_name();
    // Each size keeps memory of its own for a while, and the cap is what bounds that.
    const OwnedGroup group = join_group(name, 8 * kMega);
    hdc_route route{create_queue(group, 256), create_queue(group, 256), 0};
    must(hdc_routes_bind(group, &route, 1));
    const Baton received;
    Child producer([&] {
        const OwnedGroup own = join_group(name);
        must(hdc_queue_attach(own, route.source, kPatience));
        run_flat(total, [&](uint64_t number) {
            hdc_buffer buffer;
            must(hdc_buffer_alloc(own, size_of(number) + 1, &buffer));
            must(hdc_buffer_set_length(own, buffer.handle, compose(buffer.data, number)));
            must(hdc_enqueue(own, route.source, buffer.handle, kPatience));
            return number + 1;
        });
        received.take();
    });
    run_flat(total, [&](uint64_t number) {
        hdc_buffer buffer;
        must(hdc_dequeue(group, route.destination, kPatience, &buffer));
        verify(buffer.data, buffer.length, size_of(number), number);
        must(hdc_buffer_free(group, buffer.handle));
        return number + 1;
    });
    received.pass();
    producer.join();
    hdc_group_info info;
    must(hdc_group_get_info(group, &info));
    EXPECT_EQ(info.buffers, 0U);
}

} // namespace
} // namespace hdc::test
