// SPDX-License-Identifier: GPL-2.0 OR MIT
// Copying sends and receives, their limits, and the C++ header.
#include "session/stream.hpp"

#include <cstring>
#include <hdc/hdc.hpp>
#include <sys/mman.h>

namespace hdc::test {
namespace {

using namespace std::chrono_literals;

using Transfer = LeakChecked;

// Sends `size` bytes, of which only the marks take memory here, and then one byte too many.
void expect_largest_message(const Pair &pair, size_t size)
{
    constexpr size_t kMarkSpacing = kMega - 1;
    void *memory = mmap(nullptr, size + 1, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    ASSERT_NE(memory, MAP_FAILED);
    auto *message = static_cast<uint8_t *>(memory);
    for (size_t at = 0; at < size; at += kMarkSpacing)
        message[at] = at % 251 + 1;
    message[size - 1] = 7;

    EXPECT_EQ(hdc_send(pair.client, message, size + 1, 0), -EMSGSIZE);
    must(hdc_send(pair.client, message, size, 0));
    hdc_view view;
    must(hdc_recv_view(pair.server, 0, &view));
    EXPECT_TRUE(view.size == size && std::memcmp(view.data, message, size) == 0);
    munmap(memory, size + 1);
}

TEST_F(Transfer, SizesAroundEveryBoundaryCrossWhole)
{
    std::vector<size_t> sizes;
    for (size_t size = 0; size <= 130; size++)
        sizes.push_back(size);
    for (const size_t boundary :
         {kKilo / 2, 2 * kKilo + 64, 4 * kKilo, 16 * kKilo, 64 * kKilo, 256 * kKilo, kMega})
        for (const int step : {-9, -8, -1, 0, 1})
            sizes.push_back(boundary + step);

    Remote peer([&](hdc_session *session) {
        for (const size_t size : sizes)
            must(send_pattern(session, size, size));
    });
    for (const size_t size : sizes)
        ASSERT_TRUE(receives(peer.session, size, size));
    EXPECT_EQ(try_receive(peer.session, kPatience), -EPIPE);
    peer.child.join();
}

TEST_F(Transfer, LapAfterLapOfOneSizeLeavesNoPhantomMessage)
{
    const Pair pair;
    for (const size_t size : {size_t{3000}, size_t{500}, 16 * kKilo, size_t{1000}}) {
        for (size_t key = 0; key < kMega / size; key++) {
            must(send_pattern(pair.client, size, key));
            ASSERT_TRUE(receives(pair.server, size, key));
            ASSERT_EQ(try_receive(pair.server), -EAGAIN);
        }
    }
}

TEST_F(Transfer, AReceiveWritesNothingPastTheMessage)
{
    const Pair pair;
    // Twice, since the quick path opens only to a regular caller.
    for (size_t turn = 0; turn < 400; turn++) {
        const size_t size = turn % 200;
        std::vector<std::byte> buffer = pattern(256, 0), expected = buffer;
        fill_pattern({expected.data(), size}, turn);
        must(send_pattern(pair.client, size, turn));
        ASSERT_EQ(must(hdc_recv(pair.server, buffer.data(), buffer.size(), 0)), size);
        ASSERT_TRUE(buffer == expected) << size;
    }
}

TEST_F(Transfer, DefaultsCarry64MiB)
{
    expect_largest_message(Pair(), 64 * kMega);
}

TEST_F(Transfer, AnOptionRaisesTheLimitTo1GiB)
{
    if (in_vm())
        GTEST_SKIP() << "too slow under emulation";
    expect_largest_message(Pair({.max_message_size = HDC_MAX_MESSAGE_SIZE}), HDC_MAX_MESSAGE_SIZE);
}

TEST_F(Transfer, TheSmallerLimitHoldsAtBothEnds)
{
    const hdc_options large{.max_message_size = HDC_MAX_MESSAGE_SIZE};
    for (const size_t limit : {size_t{1}, size_t{100}, kLarge}) {
        const hdc_options small{.max_message_size = limit};
        for (const Pair &pair : {Pair(small, large), Pair(large, small)}) {
            for (hdc_session *end : {+pair.client, +pair.server}) {
                EXPECT_EQ(info_of(end).max_message_size, limit);
                EXPECT_EQ(send_pattern(end, limit + 1, 0), -EMSGSIZE);
                EXPECT_TRUE(error_mentions("max_message_size"));
                must(send_pattern(end, limit, 1));
            }
            EXPECT_TRUE(receives(pair.client, limit, 1));
            EXPECT_TRUE(receives(pair.server, limit, 1));
        }
    }
}

TEST_F(Transfer, AShortBufferLeavesTheMessageQueued)
{
    const Pair pair;
    for (const size_t size : {size_t{1}, size_t{56}, size_t{57}, 8 * kKilo, kLarge}) {
        must(send_pattern(pair.client, size, size));
        std::vector<std::byte> buffer = pattern(size, 0);
        EXPECT_EQ(hdc_recv(pair.server, buffer.data(), size - 1, kPatience), -EMSGSIZE);
        EXPECT_TRUE(has_pattern(buffer, 0));
        EXPECT_EQ(must(hdc_next_size(pair.server, 0)), size);
        EXPECT_TRUE(receives(pair.server, size, size));
    }
    EXPECT_EQ(hdc_next_size(pair.server, 0), -EAGAIN);
}

TEST_F(Transfer, FullDiffersFromTooBigAndLosesNothing)
{
    for (const size_t size : {size_t{0}, kKilo, kLarge}) {
        const Pair pair({.max_message_size = kLarge});
        const size_t sent = fill(pair.client, size);
        EXPECT_GE(sent, 2U);
        EXPECT_EQ(send_pattern(pair.client, size, 0, kMs), -ETIMEDOUT);
        EXPECT_EQ(send_pattern(pair.client, kLarge + 1, 0, 0), -EMSGSIZE);
        for (size_t key = 0; key < sent; key++)
            ASSERT_TRUE(receives(pair.server, size, key));
        EXPECT_EQ(try_receive(pair.server), -EAGAIN);
        EXPECT_TRUE(works(pair));
    }
}

TEST_F(Transfer, TheWindowBoundsUnreadLargeMessages)
{
    EXPECT_EQ(fill(Pair().client, kLarge), kMega / kLarge);
    EXPECT_EQ(fill(Pair({.send_window = 20 * kLarge}).client, kLarge), 20U);
    EXPECT_EQ(fill(Pair({.send_window = 1}).client, kLarge), 2U);
}

TEST_F(Transfer, ACloseComesAfterEveryMessage)
{
    Remote peer([](hdc_session *session) {
        must(send_pattern(session, 10, 1));
        must(send_pattern(session, kLarge, 2));
    });
    peer.child.join();
    EXPECT_EQ(hdc_session_alive(peer.session), -EPIPE);
    EXPECT_EQ(send_pattern(peer.session, 1, 0), -EPIPE);
    EXPECT_TRUE(receives(peer.session, 10, 1));
    EXPECT_TRUE(receives(peer.session, kLarge, 2));
    EXPECT_EQ(try_receive(peer.session), -EPIPE);
    EXPECT_EQ(hdc_next_size(peer.session, HDC_FOREVER), -EPIPE);
    EXPECT_TRUE(error_mentions("closed"));
}

TEST_F(Transfer, AShutdownEndsBothEndsButDeliversWhatWasSent)
{
    const Pair pair;
    EXPECT_EQ(hdc_session_alive(pair.client), 0);
    must(send_pattern(pair.client, kLarge, 1));
    must(send_pattern(pair.server, 10, 2));
    hdc_session_shutdown(pair.client);
    hdc_session_shutdown(pair.client);
    EXPECT_EQ(hdc_session_alive(pair.client), -ESHUTDOWN);
    EXPECT_EQ(send_pattern(pair.client, 1, 0), -ESHUTDOWN);
    EXPECT_EQ(try_receive(pair.client), -ESHUTDOWN);
    EXPECT_TRUE(receives(pair.server, kLarge, 1));
    EXPECT_EQ(try_receive(pair.server), -EPIPE);
}

TEST_F(Transfer, GatheredPiecesMakeOneMessage)
{
    const Pair pair;
    for (const size_t size : {size_t{10}, kKilo, kLarge}) {
        std::vector<std::byte> whole = pattern(size, size);
        const iovec pieces[] = {{&whole[0], 3}, {nullptr, 0}, {&whole[3], size - 3}};
        must(hdc_sendv(pair.client, pieces, 3, 0));
        EXPECT_TRUE(receives(pair.server, size, size));
    }
    must(hdc_sendv(pair.client, nullptr, 0, 0));
    EXPECT_TRUE(receives(pair.server, 0, 0));

    char byte;
    const iovec overflowing[] = {{&byte, SIZE_MAX}, {&byte, 2}, {&byte, 1}};
    EXPECT_EQ(hdc_sendv(pair.client, overflowing, 3, 0), -EMSGSIZE);
    EXPECT_EQ(try_receive(pair.server), -EAGAIN);
}

TEST_F(Transfer, ABatchStopsAtTheFirstMessageThatCannotGo)
{
    const Pair pair({.max_message_size = kLarge, .send_window = 1});
    std::vector<std::byte> bytes = pattern(kLarge + 1, 1);
    const iovec small{bytes.data(), 8}, large{bytes.data(), kLarge}, over{bytes.data(), kLarge + 1};
    const iovec messages[] = {small, over, large, large, large};
    EXPECT_EQ(hdc_send_batch(pair.client, messages, 0, 0), 0);
    EXPECT_EQ(hdc_send_batch(pair.client, messages, 5, HDC_FOREVER), 1);
    EXPECT_EQ(hdc_send_batch(pair.client, messages + 1, 4, HDC_FOREVER), -EMSGSIZE);
    EXPECT_EQ(hdc_send_batch(pair.client, messages + 2, 3, HDC_FOREVER), 2);
    EXPECT_EQ(hdc_send_batch(pair.client, messages + 4, 1, 0), -EAGAIN);

    const hdc_recv_slot narrow{bytes.data(), 8, 0}, wide{bytes.data(), kLarge, 0};
    hdc_recv_slot slots[] = {narrow, narrow, wide, wide, wide};
    EXPECT_EQ(hdc_recv_batch(pair.server, slots, 5, HDC_FOREVER), 1);
    EXPECT_EQ(hdc_recv_batch(pair.server, slots + 1, 4, HDC_FOREVER), -EMSGSIZE);
    EXPECT_EQ(hdc_recv_batch(pair.server, slots + 2, 3, HDC_FOREVER), 2);
    EXPECT_TRUE(slots[0].size == 8 && slots[2].size == kLarge && slots[3].size == kLarge);
    EXPECT_EQ(hdc_recv_batch(pair.server, slots, 5, 0), -EAGAIN);
}

TEST_F(Transfer, NullArgumentsAreRefused)
{
    const Pair pair;
    char byte{};
    hdc_session *session;
    const ssize_t results[] = {
        hdc_send(nullptr, &byte, 1, 0),
        hdc_send(pair.client, nullptr, 1, 0),
        hdc_recv(nullptr, &byte, 1, 0),
        hdc_recv(pair.client, nullptr, 1, 0),
        hdc_sendv(pair.client, nullptr, 1, 0),
        hdc_send_batch(pair.client, nullptr, 1, 0),
        hdc_next_size(nullptr, 0),
        hdc_recv_batch(pair.client, nullptr, 1, 0),
        hdc_recv_view(pair.client, 0, nullptr),
        hdc_take_loan(pair.client, 1, 0, nullptr),
        hdc_return_loan(pair.client, nullptr),
        hdc_send_loan(pair.client, nullptr, 0, 0),
        hdc_release_view(pair.client, nullptr),
        hdc_session_get_info(pair.client, nullptr),
        hdc_listen("name", nullptr, nullptr),
        hdc_connect(nullptr, nullptr, 0, &session),
        hdc_accept(nullptr, 0, &session),
        hdc_connector_finish(nullptr, 0, &session),
        hdc_session_fd(nullptr),
        hdc_session_poll(pair.client, 4),
    };
    for (const ssize_t &result : results)
        EXPECT_EQ(result, -EINVAL) << "call " << &result - results;
    hdc_session_shutdown(nullptr);
    hdc_listener_shutdown(nullptr);
    must(hdc_send(pair.client, nullptr, 0, 0));
    EXPECT_EQ(hdc_recv(pair.server, nullptr, 0, 0), 0);
}

TEST_F(Transfer, AMixedStreamArrivesWholeInOrderAndOnce)
{
    const uint64_t total = scaled(300'000);
    Remote peer([&](hdc_session *session) {
        for (StreamWriter writer(session); writer.sent() < total;)
            must(writer.step(HDC_FOREVER, total));
    });
    StreamReader reader(peer.session);
    while (reader.received() < total)
        must(reader.step(HDC_FOREVER));
    EXPECT_EQ(reader.step(kPatience), -EPIPE);
    peer.child.join();
}

TEST_F(Transfer, TheCppHeaderOwnsHandlesAndReturnsErrorsAsValues)
{
    const std::string name = unique_name();
    EXPECT_EQ(Session::connect(name).error(), std::errc::connection_refused);
    EXPECT_TRUE(last_error().contains("nobody listens"));
    Listener listener = Listener::listen(name).value();
    EXPECT_EQ(listener.accept(no_wait).error(), std::errc::resource_unavailable_try_again);
    Connector connector = Connector::open(name).value();
    EXPECT_TRUE(readable(listener.fd()) && listener.waiting() == 1U);
    std::optional<Session> server = listener.accept().value();
    EXPECT_TRUE(readable(connector.fd()));
    Session client = connector.finish().value();
    EXPECT_EQ(client.info().id, server->info().id);

    std::vector<std::byte> message = pattern(100, 1), buffer(100);
    const iovec piece{message.data(), message.size()};
    hdc_recv_slot slot{buffer.data(), buffer.size(), 0};
    EXPECT_TRUE(client.send(message) && client.sendv({&piece, 1}));
    EXPECT_TRUE(client.send_batch({&piece, 1}) == 1U && client.await_room());
    EXPECT_TRUE(readable(server->fd()) && server->poll(HDC_READY_RECV) == size_t{HDC_READY_RECV});
    EXPECT_TRUE(server->next_size() == 100U && server->recv(buffer) == 100U && buffer == message);
    EXPECT_TRUE(server->recv_batch({&slot, 1}) == 1U && server->recv(buffer, 1h) == 100U);
    EXPECT_EQ(server->recv(buffer, 1ms).error(), std::errc::timed_out);
    EXPECT_EQ(server->recv(buffer, -1ns).error(), std::errc::resource_unavailable_try_again);
    server.reset();
    EXPECT_EQ(client.alive().error(), std::errc::broken_pipe);
}

TEST_F(Transfer, CppLoansAndViewsGoBackWhenDropped)
{
    Pair pair;
    Session client(pair.client.release()), server(pair.server.release());
    Loan loan = client.take_loan(10).value();
    loan = client.take_loan(kLarge).value();
    EXPECT_EQ(client.stats().own.send.blocks_held, 1U);
    fill_pattern(loan.bytes(), 1);
    EXPECT_EQ(client.send(std::move(loan), kLarge + 1).error(), std::errc::message_size);
    // A send that fails keeps the loan.
    EXPECT_TRUE(client.send(std::move(loan)));
    {
        const View view = server.recv_view().value();
        EXPECT_TRUE(view.bytes().size() == kLarge && has_pattern(view.bytes(), 1));
        EXPECT_EQ(server.stats().own.recv.blocks_held, 1U);
    }
    EXPECT_EQ(server.stats().own.recv.blocks_held, 0U);
}

} // namespace
} // namespace hdc::test
