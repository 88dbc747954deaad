// SPDX-License-Identifier: GPL-2.0 OR MIT
// A camera process draws video frames straight into shared memory, and a viewer reads them there.
#include <algorithm>
#include <cstdio>
#include <hdc/hdc.hpp>
#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr size_t kFrameSize = 1280 * 720 * 3;
constexpr int kFrames = 10;

template <class T>
T must(hdc::Result<T> result)
{
    if (!result) {
        std::fprintf(stderr, "zero_copy: %s\n", hdc_last_error());
        std::exit(EXIT_FAILURE);
    }
    return *std::move(result);
}

int camera(const std::string &name)
{
    hdc::Session session = must(hdc::Session::connect(name));
    for (int shade = 0; shade < kFrames; shade++) {
        hdc::Loan frame = must(session.take_loan(kFrameSize));
        std::ranges::fill(frame.bytes(), static_cast<std::byte>(shade));
        must(session.send(std::move(frame)));
    }
    return EXIT_SUCCESS;
}

int last_pixel(const hdc::View &frame)
{
    return static_cast<int>(frame.bytes().back());
}

} // namespace

int main()
{
    const std::string name = "zero-copy-" + std::to_string(getpid());
    hdc::Listener listener = must(hdc::Listener::listen(name));
    if (fork() == 0)
        return camera(name);

    // The viewer keeps each frame until it has compared it with the next.
    hdc::Session session = must(listener.accept());
    hdc::View previous = must(session.recv_view());
    int brighter = 0;
    while (hdc::Result<hdc::View> frame = session.recv_view()) {
        brighter += last_pixel(*frame) == last_pixel(previous) + 1;
        previous = *std::move(frame);
    }

    // A view outlives the process that sent it.
    int status;
    const bool whole = wait(&status) > 0 && status == 0 && last_pixel(previous) == kFrames - 1 &&
                       previous.bytes().size() == kFrameSize;
    std::printf("%d frames were brighter than the one before\n", brighter);
    return whole && brighter == kFrames - 1 ? EXIT_SUCCESS : EXIT_FAILURE;
}
