// SPDX-License-Identifier: GPL-2.0 OR MIT
// Members of a group that are short of descriptors or of private memory.
#include "queue/fixture.hpp"
#include "session/countdown.hpp"

#include <csignal>
#include <list>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace hdc::test {
namespace {

// A group whose first members are all in one other process.
class Shortages : public LeakChecked {
protected:
    static constexpr uint32_t kCrowd = 6;

    Shortages() { gathered.take(); }

    // Opens descriptors until only `spare` numbers below `end` are vacant.
    static void crowd_out(int end, int spare)
    {
        std::vector<int> opened;
        for (int fd = 0; fd >= 0 && fd < end - 1;)
            opened.push_back(fd = dup(STDERR_FILENO));
        for (const int fd : std::span(opened).first(spare))
            close(fd);
    }

    const std::string name = unique_name();
    const Baton gathered;
    const Child crowd{[this] {
        std::list<Member> members;
        while (members.size() < kCrowd)
            members.emplace_back(name);
        gathered.pass();
        pause();
    }};
};

// The library allocates when it first meets a high descriptor, so each gets its turn to be that.
TEST_F(Shortages, AJoinThatCannotAllocateLeavesNoDescriptorOpen)
{
    for (int spare = 0; spare < 20; spare++) {
        Child([&] {
            crowd_out(960, spare);
            const Resources before = Resources::count();
            hdc_group *group = nullptr;
            int code = -ENOMEM;
            for (int allowed = 0; code == -ENOMEM; allowed++) {
                heap.start(allowed);
                code = hdc_group_join(name.c_str(), nullptr, kPatience, &group);
                heap.stop();
            }
            EXPECT_EQ(code, 0) << hdc_last_error();
            hdc_group_leave(group);
            EXPECT_EQ(Resources::count(), before) << "with " << spare << " low descriptors";
        }).join();
    }
}

TEST_F(Shortages, AMemberWithFewDescriptorsToSpareStillSeesANewcomerDie)
{
    const Baton ready;
    const Baton bereaved;
    Child survivor([&] {
        const Member member(name);
        const rlimit low{256, 256};
        ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
        crowd_out(256, 3);
        ready.pass();
        bereaved.take();
        EXPECT_TRUE(eventually([&] { return member.info().members == kCrowd + 1; }));
        EXPECT_EQ(member.info().buffers, 0U);
    });
    ready.take();
    kill(crowd.pid(), SIGSTOP);
    ASSERT_TRUE(eventually([&] { return has_changed(crowd, WSTOPPED | WNOHANG); }));
    Child([&] {
        const Member newcomer(name);
        newcomer.alloc(1);
        _exit(0);
    }).join();
    bereaved.pass();
    survivor.join();
}

} // namespace
} // namespace hdc::test
