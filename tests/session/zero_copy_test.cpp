// SPDX-License-Identifier: GPL-2.0 OR MIT
// Loans and views, and a random run of every call against a model.
#include "session/peers.hpp"

#include <algorithm>
#include <deque>
#include <random>

namespace hdc::test {
namespace {

using ZeroCopy = LeakChecked;

hdc_loan borrow(hdc_session *session, size_t size, uint64_t key = 0)
{
    hdc_loan loan;
    must(hdc_take_loan(session, size, 0, &loan));
    fill_pattern(bytes_of(loan), key);
    return loan;
}

void send_borrowed(hdc_session *session, size_t size, uint64_t key)
{
    const hdc_loan loan = borrow(session, size, key);
    must(hdc_send_loan(session, &loan, size, kPatience));
}

hdc_view view_from(hdc_session *session)
{
    hdc_view view;
    must(hdc_recv_view(session, kPatience, &view));
    return view;
}

bool is_blank(const hdc_loan &loan)
{
    return std::ranges::equal(bytes_of(loan), std::vector<std::byte>(loan.size));
}

TEST_F(ZeroCopy, AViewIsTheVeryMemoryThatWasLent)
{
    const Pair pair;
    const hdc_loan loan = borrow(pair.client, kKilo, 1);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(loan.data) % 64, 0U);
    must(hdc_send_loan(pair.client, &loan, 512, 0));
    const hdc_view view = view_from(pair.server);
    EXPECT_TRUE(view.size == 512 && has_pattern(bytes_of(view), 1));
    fill_pattern(bytes_of(loan), 2);
    EXPECT_TRUE(has_pattern(bytes_of(view), 2));
    for (const SharedMapping &mapping : shared_mappings())
        EXPECT_FALSE(mapping.writable && view.data >= mapping.start &&
                     view.data < mapping.start + mapping.size);
}

TEST_F(ZeroCopy, EitherEndMayCopyWhileTheOtherDoesNot)
{
    const Pair pair;
    for (const size_t size :
         {size_t{0}, size_t{1}, size_t{57}, 16 * kKilo, 16 * kKilo + 1, kMega}) {
        send_borrowed(pair.client, size, 1);
        must(send_pattern(pair.client, size, 2));
        EXPECT_TRUE(receives(pair.server, size, 1));
        const hdc_view view = view_from(pair.server);
        EXPECT_TRUE(view.size == size && has_pattern(bytes_of(view), 2));
        EXPECT_EQ(reinterpret_cast<uintptr_t>(view.data) % 16, 0U);
        EXPECT_EQ(hdc_release_view(pair.server, &view), 0);
    }
}

TEST_F(ZeroCopy, EveryBlockCanBeHeldAtOnceAndReleasedInAnyOrder)
{
    const Pair pair;
    std::vector<std::pair<hdc_view, uint64_t>> held;
    for (uint64_t key = 0; key < HDC_MAX_BLOCKS; key++) {
        send_borrowed(pair.client, key % 300, key);
        held.emplace_back(view_from(pair.server), key);
    }
    hdc_loan loan;
    hdc_view extra;
    EXPECT_EQ(hdc_take_loan(pair.client, 1, 0, &loan), -EAGAIN);
    must(send_pattern(pair.client, 10, 1));
    EXPECT_EQ(hdc_recv_view(pair.server, 0, &extra), -ENOBUFS);
    EXPECT_TRUE(receives(pair.server, 10, 1));

    std::ranges::shuffle(held, std::mt19937_64(seed()));
    for (const auto &[view, key] : held) {
        ASSERT_TRUE(has_pattern(bytes_of(view), key));
        must(hdc_release_view(pair.server, &view));
        borrow(pair.client, 1);
    }
    EXPECT_EQ(hdc_take_loan(pair.client, 1, HDC_FOREVER, &loan), -ENOBUFS);
}

TEST_F(ZeroCopy, HeldViewsDoNotStopTheStream)
{
    const Pair pair;
    must(send_pattern(pair.client, 10, 1));
    must(send_pattern(pair.client, kLarge, 2));
    const hdc_view small = view_from(pair.server), large = view_from(pair.server);
    for (size_t key = 0; key < 200; key++) {
        const size_t size = key % 8 ? 8 * kKilo : kLarge;
        must(send_pattern(pair.client, size, key, 0));
        ASSERT_TRUE(receives(pair.server, size, key));
    }
    EXPECT_TRUE(has_pattern(bytes_of(small), 1) && has_pattern(bytes_of(large), 2));
}

TEST_F(ZeroCopy, AViewOutlivesThePeer)
{
    for (const int ending : {-EPIPE, -ECONNRESET}) {
        Remote peer([&](hdc_session *session) {
            send_borrowed(session, kLarge, 1);
            must(try_receive(session, kPatience));
            hdc_session_trim(session);
            if (ending == -ECONNRESET)
                _exit(0);
        });
        const hdc_view view = view_from(peer.session);
        must(send_pattern(peer.session, 1, 0));
        peer.child.join();
        EXPECT_EQ(try_receive(peer.session, kPatience), ending);
        EXPECT_TRUE(has_pattern(bytes_of(view), 1));
        EXPECT_EQ(hdc_release_view(peer.session, &view), 0);
    }
}

TEST_F(ZeroCopy, ALoanSurvivesAFailedSend)
{
    Pair pair;
    const hdc_loan loan = borrow(pair.client, kKilo, 1);
    EXPECT_EQ(hdc_send_loan(pair.client, &loan, kKilo + 1, 0), -EMSGSIZE);
    fill(pair.client, 0);
    EXPECT_EQ(hdc_send_loan(pair.client, &loan, kKilo, 0), -EAGAIN);
    pair.server.reset();
    EXPECT_EQ(hdc_send_loan(pair.client, &loan, kKilo, 0), -EPIPE);
    EXPECT_TRUE(has_pattern(bytes_of(loan), 1));
    EXPECT_EQ(hdc_return_loan(pair.client, &loan), 0);
}

TEST_F(ZeroCopy, MisuseIsRefusedAndHarmsNothing)
{
    const Pair pair, other;
    const hdc_loan returned = borrow(pair.client, kKilo);
    must(hdc_return_loan(pair.client, &returned));
    const hdc_loan sent = borrow(pair.client, kKilo);
    must(hdc_send_loan(pair.client, &sent, kKilo, 0));
    const hdc_view released = view_from(pair.server);
    must(hdc_release_view(pair.server, &released));

    send_borrowed(pair.client, kKilo, 1);
    send_borrowed(pair.server, kKilo, 0);
    send_borrowed(other.client, kKilo, 0);
    const hdc_view view = view_from(pair.server);
    const hdc_loan loan = borrow(pair.client, kKilo, 2);
    for (const hdc_loan &wrong :
         {returned, sent, borrow(pair.server, kKilo), borrow(other.client, kKilo), hdc_loan{},
          hdc_loan{loan.data, kMega, loan.token}, hdc_loan{loan.data, kKilo, ~0ULL}}) {
        EXPECT_EQ(hdc_send_loan(pair.client, &wrong, 0, 0), -ESTALE);
        EXPECT_EQ(hdc_return_loan(pair.client, &wrong), -ESTALE);
    }
    for (const hdc_view &wrong : {released, view_from(pair.client), view_from(other.server),
                                  hdc_view{}, hdc_view{view.data, view.size, ~0ULL}})
        EXPECT_EQ(hdc_release_view(pair.server, &wrong), -ESTALE);
    hdc_loan huge;
    EXPECT_EQ(hdc_take_loan(pair.client, SIZE_MAX, 0, &huge), -EMSGSIZE);

    must(hdc_send_loan(pair.client, &loan, kKilo, 0));
    EXPECT_TRUE(receives(pair.server, kKilo, 2));
    EXPECT_TRUE(has_pattern(bytes_of(view), 1));
    EXPECT_EQ(hdc_release_view(pair.server, &view), 0);
}

TEST_F(ZeroCopy, AThreadThatWaitsForABlockGetsOneThatEitherEndGivesUp)
{
    constexpr size_t kQuarter = 4 * kMega;
    const Pair pair({.max_message_size = kQuarter});
    hdc_loan loans[4], waited;
    for (hdc_loan &loan : loans)
        must(hdc_take_loan(pair.client, kQuarter, 0, &loan));
    EXPECT_EQ(hdc_take_loan(pair.client, 1, HDC_FOREVER, &waited), -ENOBUFS);
    must(hdc_send_loan(pair.client, &loans[0], 1, 0));
    const hdc_view view = view_from(pair.server);
    const auto take = [&] { return hdc_take_loan(pair.client, kQuarter, HDC_FOREVER, &waited); };

    Blocked for_own(take);
    must(hdc_return_loan(pair.client, &loans[1]));
    EXPECT_EQ(for_own.result(), 0);
    Blocked for_peers(take);
    must(hdc_release_view(pair.server, &view));
    EXPECT_EQ(for_peers.result(), 0);
}

TEST_F(ZeroCopy, TrimFreesOnlyUnusedBlocks)
{
    const Pair pair;
    EXPECT_EQ(hdc_session_trim(pair.client), 0);
    const hdc_loan unused = borrow(pair.client, kMega, 1), kept = borrow(pair.client, 100, 2);
    send_borrowed(pair.client, kLarge, 3);
    must(hdc_send_loan(pair.client, &unused, kMega, 0));
    const hdc_view held = view_from(pair.server);
    EXPECT_TRUE(receives(pair.server, kMega, 1));

    const size_t before = resident_shared_bytes();
    EXPECT_EQ(hdc_session_trim(pair.client), 0);
    EXPECT_EQ(before - resident_shared_bytes(), 2 * kMega) << "once in the mapping of each end";
    EXPECT_TRUE(has_pattern(bytes_of(kept), 2) && has_pattern(bytes_of(held), 3));
    hdc_loan again;
    must(hdc_take_loan(pair.client, kMega, 0, &again));
    EXPECT_TRUE(is_blank(again));
}

TEST_F(ZeroCopy, ANewSessionsBlocksAreZero)
{
    for (int round = 0; round < 3; round++) {
        const Pair pair;
        hdc_loan loan;
        must(hdc_take_loan(pair.client, kLarge, 0, &loan));
        EXPECT_TRUE(is_blank(loan));
        fill_pattern(bytes_of(loan), 1);
    }
}

// One direction of a session, as a queue. No call waits, so every outcome can be predicted.
class Model {
public:
    static constexpr size_t kLimit = 200 * kKilo;

    Model(hdc_session *from, hdc_session *to, std::mt19937_64 &random)
        : from_(from), to_(to), descriptor_(hdc_session_fd(to)), random_(random)
    {
    }

    void step(bool favour_sending)
    {
        static constexpr void (Model::*kSending[])() = {&Model::send, &Model::send_gathered,
                                                        &Model::send_batch, &Model::take_loan,
                                                        &Model::end_loan};
        static constexpr void (Model::*kReceiving[])() = {&Model::receive, &Model::receive_batch,
                                                          &Model::take_view, &Model::release_view,
                                                          &Model::look};
        const bool sending = (random_() % 8 != 0) == favour_sending;
        (this->*(sending ? kSending : kReceiving)[random_() % 5])();
    }

private:
    struct Message {
        size_t size;
        uint64_t key;
    };

    Message invent()
    {
        static constexpr size_t kBounds[] = {64, 64, 64, 64, kKilo, 18 * kKilo, 18 * kKilo, kLimit};
        const size_t size = random_() % kBounds[random_() % std::size(kBounds)];
        return {random_() % 256 ? size : kLimit + random_() % 2, random_()};
    }

    // Says whether a send or a loan of `size` went through.
    bool admitted(ssize_t code, size_t size) const
    {
        if (size > kLimit)
            EXPECT_EQ(code, -EMSGSIZE);
        else if (code < 0)
            EXPECT_TRUE(code == -EAGAIN && !queue_.empty()) << code;
        return code >= 0;
    }

    // Says whether a receive into `capacity` bytes went through.
    bool delivered(ssize_t code, size_t capacity) const
    {
        if (queue_.empty())
            EXPECT_TRUE(code == -EAGAIN && !readable(descriptor_)) << code;
        else if (queue_.front().size > capacity)
            EXPECT_EQ(code, -EMSGSIZE);
        else
            EXPECT_GE(code, 0);
        return code >= 0 && !queue_.empty();
    }

    Message pop(const void *data, size_t size)
    {
        const Message message = queue_.at(0);
        queue_.pop_front();
        EXPECT_EQ(size, message.size);
        EXPECT_TRUE(has_pattern({static_cast<const std::byte *>(data), size}, message.key));
        return message;
    }

    void send()
    {
        const Message message = invent();
        if (admitted(send_pattern(from_, message.size, message.key, 0), message.size))
            queue_.push_back(message);
    }

    void send_gathered()
    {
        const Message message = invent();
        std::vector<std::byte> bytes = pattern(message.size, message.key);
        const size_t cut = random_() % (message.size + 1);
        const iovec pieces[] = {{bytes.data(), cut}, {bytes.data() + cut, message.size - cut}};
        if (admitted(hdc_sendv(from_, pieces, 2, 0), message.size))
            queue_.push_back(message);
    }

    void send_batch()
    {
        const Message first = invent(), second = invent();
        std::vector<std::byte> one = pattern(first.size, first.key),
                               two = pattern(second.size, second.key);
        const iovec messages[] = {{one.data(), one.size()}, {two.data(), two.size()}};
        const ssize_t sent = hdc_send_batch(from_, messages, 2, 0);
        if (admitted(sent, first.size))
            queue_.push_back(first);
        if (sent == 2)
            queue_.push_back(second);
    }

    void take_loan()
    {
        const Message message = invent();
        hdc_loan loan;
        if (loans_.size() < kMostHeld &&
            admitted(hdc_take_loan(from_, message.size, 0, &loan), message.size)) {
            fill_pattern(bytes_of(loan), message.key);
            loans_.emplace_back(loan, message);
        }
    }

    void end_loan()
    {
        if (loans_.empty())
            return;
        std::swap(loans_[random_() % loans_.size()], loans_.back());
        const auto [loan, message] = loans_.back();
        if (random_() % 4 == 0)
            must(hdc_return_loan(from_, &loan));
        else if (admitted(hdc_send_loan(from_, &loan, loan.size, 0), loan.size))
            queue_.push_back(message);
        else
            return;
        loans_.pop_back();
        EXPECT_EQ(hdc_return_loan(from_, &loan), -ESTALE);
    }

    void receive()
    {
        const size_t capacity = random_() % 4 ? kLimit : random_() % 64;
        if (const ssize_t size = hdc_recv(to_, buffer_.data(), capacity, 0);
            delivered(size, capacity))
            pop(buffer_.data(), size);
    }

    void receive_batch()
    {
        hdc_recv_slot slots[] = {{&buffer_[0], kLimit, 0}, {&buffer_[kLimit], kLimit, 0}};
        const ssize_t count = hdc_recv_batch(to_, slots, 2, 0);
        if (!delivered(count, kLimit))
            return;
        EXPECT_EQ(count, std::min<ssize_t>(std::ssize(queue_), 2));
        for (const hdc_recv_slot &slot : std::span(slots, count))
            pop(slot.buffer, slot.size);
    }

    void take_view()
    {
        hdc_view view;
        if (views_.size() < kMostHeld && delivered(hdc_recv_view(to_, 0, &view), kLimit))
            views_.emplace_back(view, pop(view.data, view.size));
    }

    void release_view()
    {
        if (views_.empty())
            return;
        std::swap(views_[random_() % views_.size()], views_.back());
        const auto [view, message] = views_.back();
        views_.pop_back();
        EXPECT_TRUE(has_pattern(bytes_of(view), message.key));
        must(hdc_release_view(to_, &view));
        EXPECT_EQ(hdc_release_view(to_, &view), -ESTALE);
    }

    void look()
    {
        EXPECT_TRUE(queue_.empty() || readable(descriptor_));
        EXPECT_EQ(hdc_session_poll(to_, HDC_READY_RECV), queue_.empty() ? 0 : HDC_READY_RECV);
        if (const ssize_t size = hdc_next_size(to_, 0); delivered(size, kLimit)) {
            EXPECT_EQ(static_cast<size_t>(size), queue_.front().size);
        }
        if (random_() % 64 == 0)
            must(hdc_session_trim(from_));
    }

    // So few cannot use up the blocks.
    static constexpr size_t kMostHeld = 16;

    hdc_session *from_;
    hdc_session *to_;
    int descriptor_;
    std::mt19937_64 &random_;
    std::deque<Message> queue_;
    std::vector<std::pair<hdc_loan, Message>> loans_;
    std::vector<std::pair<hdc_view, Message>> views_;
    std::vector<std::byte> buffer_{2 * kLimit};
};

TEST_F(ZeroCopy, ARandomRunOfAllCallsMatchesAModel)
{
    constexpr size_t kStepsPerPhase = 700;
    const Pair pair({.max_message_size = Model::kLimit});
    std::mt19937_64 random(seed());
    Model directions[] = {{pair.client, pair.server, random}, {pair.server, pair.client, random}};
    for (size_t step = 0, steps = scaled(60'000); step < steps; step++) {
        directions[random() % 2].step(step / kStepsPerPhase % 3 == 0);
        ASSERT_FALSE(HasFailure()) << "at step " << step;
    }
}

} // namespace
} // namespace hdc::test
