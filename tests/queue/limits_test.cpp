// SPDX-License-Identifier: GPL-2.0 OR MIT
// Members whose address space, locked memory, file size or cgroup is limited.
#include "queue/fixture.hpp"

#include <fstream>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

namespace hdc::test {
namespace {

size_t status_bytes(const std::string &label)
{
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);)
        if (line.starts_with(label))
            return std::stoul(line.substr(label.size())) * kKiB;
    return 0;
}

void leave_address_space(size_t room)
{
    set_limit(RLIMIT_AS, status_bytes("VmSize:") + room);
}

// Sends a buffer of 1 MiB through a new queue.
void expect_to_work(const Member &member)
{
    const uint32_t queue = member.create(1);
    hdc_buffer buffer = member.patterned(kMiB, 1);
    must(hdc_enqueue(member, queue, buffer.handle, 0));
    must(hdc_dequeue(member, queue, 0, &buffer));
    EXPECT_TRUE(has_pattern(bytes_of(buffer), 1));
    must(hdc_buffer_free(member, buffer.handle));
}

class Limits : public LeakChecked {
protected:
    void SetUp() override
    {
        if (sanitized())
            GTEST_SKIP() << "a sanitizer cannot run within these limits";
    }

    const Scratch scratch;
    const std::string path = scratch.file();
};

TEST_F(Limits, MlockallCommitsOnlyWhatIsUsedAndATrimStillFrees)
{
    if (geteuid() != 0)
        GTEST_SKIP() << "needs root, to lock the whole process";
    for (const bool before_join : {true, false}) {
        Child([&] {
            if (before_join)
                must(mlockall(MCL_CURRENT | MCL_FUTURE));
            const Member member(path);
            expect_to_work(member);
            if (!before_join)
                must(mlockall(MCL_CURRENT | MCL_FUTURE));
            EXPECT_LT(status_bytes("RssShmem:"), 6 * kMiB);
            must(hdc_buffer_free(member, member.alloc(16 * kMiB).handle));
            std::vector<hdc_handle> small(scaled(100'000));
            for (hdc_handle &handle : small)
                handle = member.alloc(1).handle;
            for (const hdc_handle handle : small)
                must(hdc_buffer_free(member, handle));
            must(hdc_group_trim(member));
            EXPECT_LT(status_bytes("RssShmem:"), 6 * kMiB);
        }).join();
    }
}

TEST_F(Limits, TheUsualLimitOnLockedMemoryServesAMemberThatIsFarBehind)
{
    constexpr uint32_t kBacklog = 20;
    const Member producer(path);
    chmod(path.c_str(), 0666);
    const uint32_t queue = producer.create(kBacklog);
    for (const int flags : {MCL_FUTURE, MCL_FUTURE | MCL_ONFAULT}) {
        for (uint32_t i = 0; i < kBacklog; i++) {
            const hdc_buffer buffer = producer.alloc(kMiB);
            fill_pattern(bytes_of(buffer).last(100), i);
            must(hdc_enqueue(producer, queue, buffer.handle, 0));
        }
        spawn([&] {
            set_limit(RLIMIT_MEMLOCK, 8 * kMiB);
            if (geteuid() == 0)
                become_user(12345);
            must(mlockall(flags));
            const Member consumer(path);
            consumer.attach({queue});
            for (uint32_t i = 0; i < kBacklog; i++) {
                hdc_buffer buffer;
                must(hdc_dequeue(consumer, queue, 0, &buffer));
                EXPECT_TRUE(has_pattern(bytes_of(buffer).last(100), i));
            }
            expect_to_work(Member(unique_name()));
        }).join();
    }
}

TEST_F(Limits, TheDefaultPoolFitsAddressSpaceAndFileSize)
{
    Child([&] {
        set_limit(RLIMIT_FSIZE, 400 * kMiB);
        expect_to_work(Member(path));
        set_limit(RLIMIT_FSIZE, kMiB);
        EXPECT_EQ(try_join(path, 0), -EFBIG);
        EXPECT_TRUE(error_mentions("ulimit -f"));
        set_limit(RLIMIT_FSIZE, RLIM_INFINITY);

        const size_t limit = status_bytes("VmSize:") + 48 * kMiB;
        set_limit(RLIMIT_AS, limit);
        const Member member(path);
        EXPECT_LE(member.info().pool_size, limit / 8);
        expect_to_work(member);
        for (size_t i = 0; i < scaled(1000); i++)
            must(hdc_queue_destroy(member, member.create(1)));
    }).join();
}

TEST_F(Limits, AMessageThatCannotBeMappedStaysQueued)
{
    const Member producer(path);
    const uint32_t queue = producer.create(4);
    const hdc_buffer near = producer.alloc(1);
    hdc_buffer reference;
    must(hdc_buffer_share(producer, near.handle, &reference));
    must(hdc_buffer_free(producer, reference.handle));
    const hdc_buffer far = producer.alloc(17 * kMiB);
    fill_pattern(bytes_of(far).last(100), 1);
    must(producer.put(queue, 7));
    must(hdc_buffer_share(producer, far.handle, &reference));
    must(hdc_chain_append(producer, near.handle, reference.handle));
    must(hdc_enqueue(producer, queue, near.handle, 0));

    spawn([&] {
        const Member consumer(path);
        consumer.attach({queue});
        leave_address_space(8 * kMiB);
        EXPECT_EQ(consumer.take(queue), 7);
        hdc_buffer buffer;
        hdc_message message{};
        EXPECT_EQ(hdc_queue_peek(consumer, queue, 0, &message), -ENOMEM);
        EXPECT_EQ(hdc_dequeue(consumer, queue, kPatience, &buffer), -ENOMEM);
        EXPECT_TRUE(error_mentions("ulimit -v"));
        EXPECT_EQ(hdc_buffer_alloc(consumer, kMiB, &buffer), -ENOMEM);
        EXPECT_EQ(hdc_buffer_free(consumer, far.handle + (1 << 20)), -ESTALE);

        set_limit(RLIMIT_AS, RLIM_INFINITY);
        must(hdc_dequeue(consumer, queue, 0, &buffer));
        must(hdc_chain_get(consumer, buffer.handle, 1, &buffer));
        EXPECT_TRUE(has_pattern(bytes_of(buffer).last(100), 1));
    }).join();
}

TEST_F(Limits, ARouteThatOneMemberCannotMapIsServedByAnother)
{
    const Member owner(path);
    const uint32_t source = owner.create(4);
    const Baton limited;
    const Baton bound;
    Child producer = spawn([&] {
        const Member member(path);
        member.attach({source});
        must(hdc_buffer_free(member, member.alloc(1).handle));
        leave_address_space(4 * kMiB);
        limited.pass();
        const uint32_t destination = bound.take();
        must(member.put(source, 1));
        must(member.put(source, 2));
        EXPECT_EQ(hdc_queue_attach(member, destination, 0), -ENOMEM);
        bound.take();
    });
    limited.take();
    uint32_t destination = 0;
    while (destination < 130)
        destination = owner.create(4);
    must(owner.bind(source, destination));
    bound.pass(destination);
    EXPECT_EQ(owner.take(destination, kPatience), 1);
    EXPECT_EQ(owner.take(destination, kPatience), 2);
    bound.pass();
    producer.join();
}

TEST_F(Limits, AnotherMembersChurnOfQueuesStaysWithinReach)
{
    const Member owner(path);
    const Baton joined;
    const Baton churned;
    Child limited = spawn([&] {
        set_limit(RLIMIT_AS, 256 * kMiB);
        const Member member(path);
        joined.pass();
        churned.take();
    });
    joined.take();
    uint32_t highest = 0;
    for (int turn = 0; turn < 300; turn++) {
        const uint32_t queue = owner.create(1);
        highest = std::max(highest, queue);
        must(hdc_queue_destroy(owner, queue));
    }
    EXPECT_EQ(highest, 255U);
    churned.pass();
    limited.join();
}

TEST_F(Limits, ACgroupShrinksTheDefaultPoolAndFailsAnAllocationInTime)
{
    if (!in_vm())
        GTEST_SKIP() << "needs the VM, to make a cgroup";
    const std::string cgroup = make_cgroup(24 * kMiB);
    const Member founder(path);
    spawn([&] {
        std::ofstream(cgroup + "/cgroup.procs") << 0;
        EXPECT_EQ(Member(unique_name()).info().pool_size, 12 * kMiB);
        const Member member(path);
        hdc_buffer buffer;
        int count = 0;
        while (hdc_buffer_alloc(member, kMiB, &buffer) == 0)
            count++;
        EXPECT_TRUE(error_mentions("memory.max"));
        EXPECT_GT(count, 12);
    }).join();
    rmdir(cgroup.c_str());
}

} // namespace
} // namespace hdc::test
