// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/harness.hpp"

#include <unistd.h>

namespace {

// Ends the program if one test hangs.
class TimeLimit : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo &) override
    {
        constexpr unsigned kSeconds = 120;
        alarm(std::getenv("HDC_TEST_SCALE") ? 30 * kSeconds : kSeconds);
    }
};

} // namespace

int main(int argc, char **argv)
{
    testing::InitGoogleTest(&argc, argv);
    testing::UnitTest::GetInstance()->listeners().Append(new TimeLimit);
    return RUN_ALL_TESTS();
}
