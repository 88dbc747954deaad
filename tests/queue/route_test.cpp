// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/fixture.hpp"

#include <algorithm>
#include <deque>
#include <random>

namespace hdc::test {
namespace {

using Numbers = std::vector<int64_t>;

struct Routes : InGroup {
    int count(uint32_t source, uint32_t destination) const
    {
        return hdc_routes_query(self, source, destination, nullptr, 0);
    }

    const uint32_t a = self.create(2);
    const uint32_t b = self.create(2);
    const uint32_t c = self.create(2);
};

TEST_F(Routes, AreBoundEachOnItsOwnWithAStatus)
{
    hdc_route list[] = {{a, b, 1}, {b, c, 1},  {c, a, 1},    {c, c, 1},
                        {a, b, 1}, {a, 99, 1}, {a, 5000, 1}, {c, b, 1}};
    EXPECT_EQ(hdc_routes_bind(self, list, std::size(list)), -ELOOP);
    EXPECT_TRUE(error_mentions("both source and destination"));
    std::vector<int> statuses;
    for (const hdc_route &route : list)
        statuses.push_back(route.status);
    EXPECT_EQ(statuses, (std::vector{0, -ELOOP, -ELOOP, -ELOOP, 0, -ENOENT, -EINVAL, 0}));

    EXPECT_EQ(count(HDC_ANY_QUEUE, b), 2);
    EXPECT_EQ(count(a, c), 0);
    EXPECT_EQ(count(5000, HDC_ANY_QUEUE), 0);
    ASSERT_EQ(hdc_routes_query(self, c, HDC_ANY_QUEUE, list, 1), 1);
    EXPECT_TRUE(list[0].source == c && list[0].destination == b);

    EXPECT_EQ(hdc_queue_destroy(self, a), -EBUSY);
    EXPECT_EQ(hdc_queue_destroy(self, b), -EBUSY);
    EXPECT_EQ(self.unbind(a, b), 0);
    EXPECT_EQ(self.unbind(a, b), 0);
    EXPECT_EQ(self.unbind(99, b), 0);
    EXPECT_EQ(count(HDC_ANY_QUEUE, HDC_ANY_QUEUE), 1);
    EXPECT_EQ(hdc_queue_destroy(self, a), 0);
}

TEST_F(Routes, FanOutTheSameDataWithHeadersOfTheirOwn)
{
    must(self.bind(a, b) ?: self.bind(a, c));
    const hdc_buffer sent = self.alloc(100);
    must(hdc_chain_append(self, sent.handle, self.alloc(1).handle));
    must(hdc_buffer_set_user_data(self, sent.handle, 200, "x", 1));
    must(hdc_enqueue(self, a, sent.handle, 0));
    for (const uint32_t queue : {c, b}) {
        hdc_buffer got;
        char letter = 0;
        must(hdc_dequeue(self, queue, 0, &got));
        must(hdc_buffer_get_user_data(self, got.handle, 200, &letter, 1));
        EXPECT_TRUE(got.data == sent.data && got.length == 100 && letter == 'x');
        EXPECT_EQ(hdc_chain_count(self, got.handle), 2);
        must(hdc_buffer_set_length(self, got.handle, 0));
        must(hdc_buffer_free(self, got.handle));
    }
}

TEST_F(Routes, HoldASourceBackForOneFullDestination)
{
    must(self.bind(a, b) ?: self.bind(a, c));
    Numbers fast;
    int64_t sent = 0;
    for (; self.put(a, sent) == 0; sent++)
        std::ranges::copy(self.drain(b), std::back_inserter(fast));
    EXPECT_EQ(sent, 5);
    EXPECT_EQ(fast, (Numbers{0, 1, 2}));

    Blocked producer([&] { return self.put(a, 5, kPatience); });
    EXPECT_EQ(self.take(c), 0);
    EXPECT_EQ(producer.result(), 0);
    EXPECT_EQ(self.drain(b), Numbers{3});

    // The slow one is still owed number 3.
    must(self.unbind(a, c));
    EXPECT_EQ(self.info(a).unrouted, 1U);
    EXPECT_EQ(self.drain(c), (Numbers{1, 2}));
    EXPECT_EQ(self.drain(b), (Numbers{4, 5}));
}

TEST_F(Routes, ForwardABacklogAndLeaveWhatIsStalledInTheSource)
{
    must(self.put(a, 0) ?: self.put(a, 1));
    must(self.bind(a, b));
    must(self.put(a, 2) ?: self.put(a, 3));
    must(self.unbind(a, b));
    EXPECT_EQ(self.drain(b), (Numbers{0, 1}));
    EXPECT_EQ(self.drain(a), (Numbers{2, 3}));
    EXPECT_EQ(self.info(a).unrouted, 0U);
}

TEST_F(Routes, ServeSourcesInTurn)
{
    must(self.bind(a, c) ?: self.bind(b, c));
    for (const int number : {0, 1, 2, 3})
        must(self.put(a, number));
    must(self.put(b, 10) ?: self.put(b, 11));
    EXPECT_EQ(self.drain(c), (Numbers{0, 1, 2, 10, 3, 11}));
}

TEST_F(Routes, ReachHundredsOfDestinations)
{
    std::vector<hdc_route> list(300);
    for (hdc_route &route : list)
        route = {a, self.create(1), 0};
    must(hdc_routes_bind(self, list.data(), list.size()));
    must(self.put(a, 1) ?: self.put(a, 2));
    for (const int number : {1, 2})
        for (const hdc_route &route : list)
            ASSERT_EQ(self.take(route.destination), number);
}

// Plain queues, a route to one destination and a fan-out, as lists of the keys of chains.
class Model : public InGroup {
protected:
    using Chain = std::vector<uint64_t>;

    struct Line {
        uint32_t id;
        size_t depth;
        bool overwrites;
        std::vector<size_t> destinations;
        std::deque<Chain> messages = {};
        std::vector<size_t> owed = {};
        Chain in_transit = {};

        bool has_room() const { return overwrites || messages.size() < depth; }

        void push(const Chain &chain)
        {
            if (messages.size() == depth)
                messages.pop_front();
            messages.push_back(chain);
        }
    };

    struct Held {
        hdc_handle handle;
        Chain chain;
    };

    static size_t size_of(uint64_t key) { return 1 + key % (size_t{1} << key % 15); }

    size_t add(uint32_t depth, bool overwrites, const std::vector<size_t> &destinations = {})
    {
        lines.push_back({self.create(depth, overwrites ? HDC_QUEUE_OVERWRITE : 0), depth,
                         overwrites, destinations});
        for (const size_t destination : destinations)
            must(self.bind(lines.back().id, lines[destination].id));
        return lines.size() - 1;
    }

    void forward(Line &source)
    {
        const auto has_room = [&](size_t line) { return lines[line].has_room(); };
        for (;;) {
            std::erase_if(source.owed, [&](size_t line) {
                return has_room(line) && (lines[line].push(source.in_transit), true);
            });
            if (!source.owed.empty() || source.messages.empty() ||
                std::ranges::none_of(source.destinations, has_room))
                return;
            source.owed = source.destinations;
            source.in_transit = source.messages.front();
            source.messages.pop_front();
        }
    }

    void expect_contents(const Held &one) const
    {
        ASSERT_EQ(hdc_chain_count(self, one.handle), std::ssize(one.chain));
        for (uint32_t i = 0; i < one.chain.size(); i++) {
            hdc_buffer link;
            must(hdc_chain_get(self, one.handle, i, &link));
            ASSERT_EQ(link.length, size_of(one.chain[i]));
            ASSERT_TRUE(has_pattern(bytes_of(link), one.chain[i]));
        }
    }

    Held pick()
    {
        if (held.empty() || random() % 4 == 0) {
            const uint64_t key = random();
            return {self.patterned(size_of(key), key).handle, {key}};
        }
        std::swap(held[random() % held.size()], held.back());
        Held one = held.back();
        held.pop_back();
        return one;
    }

    void enqueue(Line &line)
    {
        const Held one = pick();
        ASSERT_EQ(hdc_enqueue(self, line.id, one.handle, 0), line.has_room() ? 0 : -EAGAIN);
        if (line.has_room())
            line.push(one.chain);
        else
            held.push_back(one);
    }

    void dequeue(Line &line)
    {
        hdc_buffer buffer;
        ASSERT_EQ(hdc_dequeue(self, line.id, 0, &buffer), line.messages.empty() ? -EAGAIN : 0);
        if (line.messages.empty())
            return;
        held.push_back({buffer.handle, line.messages.front()});
        line.messages.pop_front();
        expect_contents(held.back());
    }

    void share()
    {
        held.push_back(pick());
        hdc_buffer copy;
        must(hdc_buffer_share(self, held.back().handle, &copy));
        held.push_back({copy.handle, held.back().chain});
    }

    void append()
    {
        Held head = pick();
        const Held tail = pick();
        if (head.chain.size() + tail.chain.size() <= 6) {
            must(hdc_chain_append(self, head.handle, tail.handle));
            head.chain.insert(head.chain.end(), tail.chain.begin(), tail.chain.end());
        } else {
            held.push_back(tail);
        }
        held.push_back(head);
    }

    void free_one()
    {
        const Held one = pick();
        expect_contents(one);
        must(hdc_buffer_free(self, one.handle));
    }

    std::mt19937_64 random{seed()};
    std::vector<Line> lines;
    std::vector<Held> held;
};

TEST_F(Model, AgreesWithARandomRun)
{
    add(5, false);
    add(3, true);
    add(4, false, {add(2, false)});
    add(2, true, {add(1, false), add(3, false), add(2, true)});
    for (size_t step = 0; step < scaled(40'000) && !HasFailure(); step++) {
        Line &line = lines[random() % lines.size()];
        const uint64_t choice = random() % 100;
        if (choice < 40)
            enqueue(line);
        else if (choice < 75)
            dequeue(line);
        else if (choice < 80)
            share();
        else if (choice < 85)
            append();
        else if (step % 16 == 0)
            hdc_group_trim(self);
        else
            free_one();
        for (Line &each : lines)
            forward(each);
        ASSERT_EQ(self.info(line.id).backlog, line.messages.size()) << "at step " << step;
    }
    for (const Held &one : held)
        must(hdc_buffer_free(self, one.handle));
}

} // namespace
} // namespace hdc::test
