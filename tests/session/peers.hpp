// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "support/harness.hpp"

#include <atomic>
#include <hdc/hdc.h>
#include <optional>
#include <thread>
#include <utility>

namespace hdc::test {

constexpr size_t kKilo = 1024;
constexpr size_t kMega = 1024 * kKilo;

// Too long for the ring, so it travels in a block.
constexpr size_t kLarge = 100 * kKilo;

// Owns a C handle and passes for it.
template <class T, void (*close)(T *)>
class Handle {
public:
    Handle() = default;
    Handle(Handle &&other) noexcept : raw_(std::exchange(other.raw_, nullptr)) {}
    ~Handle() { reset(); }

    Handle &operator=(Handle other) noexcept
    {
        std::swap(raw_, other.raw_);
        return *this;
    }

    operator T *() const { return raw_; }
    T *release() { return std::exchange(raw_, nullptr); }
    void reset() { close(release()); }

    T **out()
    {
        reset();
        return &raw_;
    }

private:
    T *raw_ = nullptr;
};

using OwnedSession = Handle<hdc_session, hdc_session_close>;
using OwnedListener = Handle<hdc_listener, hdc_listener_close>;
using OwnedConnector = Handle<hdc_connector, hdc_connector_close>;

// Ends the test if a call has failed; else gives its result.
size_t must(ssize_t result, const char *file = __builtin_FILE(), int line = __builtin_LINE());

testing::AssertionResult error_mentions(const std::string &words);

OwnedListener listen_on(const std::string &name, const hdc_options &options = {});
OwnedSession accept_from(hdc_listener *listener);
OwnedSession connect_to(const std::string &name, const hdc_options &options = {});
OwnedConnector start_connect(const std::string &name, const hdc_options &options = {});
hdc_session_info info_of(hdc_session *session);

// Both ends of a session in this process.
struct Pair {
    explicit Pair(const hdc_options &options = {}) : Pair(options, options) {}
    Pair(const hdc_options &of_client, const hdc_options &of_server);
    Pair(hdc_listener *listener, const std::string &name, const hdc_options &of_client = {});

    OwnedSession client;
    OwnedSession server;
};

// A session with a child process, which runs `body` on its end and then closes that.
class Remote {
public:
    explicit Remote(const std::function<void(hdc_session *)> &body,
                    const hdc_options &options = {});

private:
    std::string name_ = unique_name();
    OwnedListener listener_;

public:
    Child child;
    OwnedSession session;
};

[[noreturn]] void stay(hdc_session * = nullptr);

int send_pattern(hdc_session *session, size_t size, uint64_t key, int64_t timeout_ns = kPatience);
testing::AssertionResult receives(hdc_session *session, size_t size, uint64_t key);
testing::AssertionResult works(const Pair &pair);

// For a receive that should fail, or whose message does not matter.
ssize_t try_receive(hdc_session *session, int64_t timeout_ns = 0);

// Sends messages with the keys 0, 1, ... until there is no room, and says how many.
size_t fill(hdc_session *session, size_t size);

std::span<std::byte> bytes_of(const hdc_loan &loan);
std::span<const std::byte> bytes_of(const hdc_view &view);

// A call on another thread, which is asleep in it once the constructor returns.
class Blocked {
public:
    explicit Blocked(std::function<ssize_t()> call);
    ~Blocked();

    ssize_t result();

private:
    std::atomic<pid_t> task_ = 0;
    std::atomic<bool> returned_ = false;
    ssize_t result_ = 0;
    std::thread thread_;
};

// Sets a variable, or unsets it for null, until the end of the scope.
class Variable {
public:
    Variable(const char *name, const char *value);
    ~Variable();

private:
    const char *name_;
    std::optional<std::string> before_;
};

// A directory that every user may write, removed with what it holds.
class Scratch {
public:
    Scratch();
    ~Scratch();

    std::string file(const std::string &name = "socket") const { return path_ + "/" + name; }

private:
    std::string path_ = "/tmp/hdc-test-XXXXXX";
};

struct SharedMapping {
    std::byte *start;
    size_t size;
    bool writable;

    bool operator==(const SharedMapping &) const = default;
};

std::vector<SharedMapping> shared_mappings();
size_t resident_shared_bytes();

// Sets the soft limit, up to the hard one.
void set_limit(int resource, size_t value);

// Gives its directory, which the caller removes. For the VM.
std::string make_cgroup(size_t memory_max);

// For a child process of root.
void become_user(uid_t user);

// Whether a child process may unshare these namespaces.
bool may_unshare(int flags);

} // namespace hdc::test
