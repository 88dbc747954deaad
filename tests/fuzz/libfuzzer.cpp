// SPDX-License-Identifier: GPL-2.0 OR MIT
// The entry point for libFuzzer. HDC_FUZZ_TARGET names the target.
#include "fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    using namespace hdc::fuzz;
    static const Target *const target =
        std::ranges::find(kTargets, std::getenv("HDC_FUZZ_TARGET") ?: "", &Target::name);
    require(target != std::end(kTargets));
    target->run(Input({data, size}));
    return 0;
}
