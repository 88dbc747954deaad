// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "ascend/hal/session.hpp"

#include <condition_variable>

namespace hdc::ascend {

class Server final : public Target, public SessionCount {
public:
    using Target::Target;
    ~Server() override { hdc_listener_close(listener_); }

    // These two return 0 or a negative errno value.
    int listen();
    int accept(hdc_session **out);

    // For a retired server. The name is free when it returns.
    void stop();

    int fd() override { return hdc_listener_fd(listener_); }
    Readiness poll(unsigned mask, unsigned &events) override;

    // While this is on, an accept takes only requests that a callback has announced.
    void await_announcements(bool on);

    // The pids behind the requests that are new. If there are any, accepts wait for announced().
    std::vector<pid_t> start_announcing();
    void announced();

private:
    void await_client(int descriptor);
    bool must_await_announcement() const;

    hdc_listener *listener_ = nullptr; // closed only once no wait set has this server
    std::mutex mutex_;                 // guards all below
    std::condition_variable changed_;
    int pollers_ = 0;
    bool awaits_announcements_ = false;
    bool announcing_ = false;
    std::vector<pid_t> announced_;
};

} // namespace hdc::ascend
