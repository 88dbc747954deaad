// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "bench/peers.hpp"
#include "bench/workloads.hpp"

#include <ucp/api/ucp.h>
#include <utility>

namespace bench {
namespace {

void require(ucs_status_t status)
{
    if (status != UCS_OK)
        die(std::string("UCX: ") + ucs_status_string(status));
}

// A single-threaded worker and its endpoint, which last as long as the process.
class UcxWorker {
public:
    UcxWorker(const Meeting &meeting, uint64_t features)
    {
        setenv("UCX_TLS", "sm,self", 0);
        ucp_params_t wanted{};
        wanted.field_mask = UCP_PARAM_FIELD_FEATURES;
        wanted.features = features;
        ucp_context_h context;
        require(ucp_init(&wanted, nullptr, &context));
        ucp_worker_params_t threading{};
        threading.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
        threading.thread_mode = UCS_THREAD_MODE_SINGLE;
        require(ucp_worker_create(context, &threading, &worker_));

        const auto address_of = [&](bool leader) {
            return static_cast<std::byte *>(meeting.shared) + (leader ? 0 : kMiB);
        };
        ucp_address_t *address;
        size_t length;
        require(ucp_worker_get_address(worker_, &address, &length));
        std::memcpy(address_of(meeting.leader), address, length);
        meeting.barrier();
        ucp_ep_params_t peer{};
        peer.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
        peer.address = reinterpret_cast<ucp_address_t *>(address_of(!meeting.leader));
        require(ucp_ep_create(worker_, &peer, &endpoint_));
    }

protected:
    void complete(ucs_status_ptr_t request) const
    {
        if (!UCS_PTR_IS_PTR(request))
            return require(UCS_PTR_STATUS(request));
        ucs_status_t status;
        while ((status = ucp_request_check_status(request)) == UCS_INPROGRESS)
            ucp_worker_progress(worker_);
        ucp_request_free(request);
        require(status);
    }

    static constexpr ucp_request_param_t kPlain{};

    ucp_worker_h worker_ = nullptr;
    ucp_ep_h endpoint_ = nullptr;
};

class UcxTags : UcxWorker {
public:
    explicit UcxTags(const Meeting &meeting) : UcxWorker(meeting, UCP_FEATURE_TAG) {}

    void send(const void *data, size_t size) const
    {
        complete(ucp_tag_send_nbx(endpoint_, data, size, 1, &kPlain));
    }

    void recv(void *buffer, size_t size) const
    {
        complete(ucp_tag_recv_nbx(worker_, buffer, size, 1, UINT64_MAX, &kPlain));
    }
};

// One progress call can deliver many active messages. The first goes straight to the caller's
// buffer, and the rest wait in an inbox.
class UcxActiveMessages : UcxWorker {
public:
    static constexpr size_t kLargest = 4 * kKiB;

    explicit UcxActiveMessages(const Meeting &meeting)
        : UcxWorker(meeting, UCP_FEATURE_AM), inbox_(kInboxMessages * kLargest)
    {
        ucp_am_handler_param_t handler{};
        handler.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_CB |
                             UCP_AM_HANDLER_PARAM_FIELD_ARG;
        handler.cb = arrived;
        handler.arg = this;
        require(ucp_worker_set_am_recv_handler(worker_, &handler));
        eager_.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS;
        eager_.flags = UCP_AM_SEND_FLAG_EAGER;
    }

    void send(const void *data, size_t size) const
    {
        complete(ucp_am_send_nbx(endpoint_, 0, nullptr, 0, data, size, &eager_));
    }

    void recv(void *buffer, size_t size)
    {
        if (taken_ < stored_) {
            std::memcpy(buffer, &inbox_[taken_], size);
            taken_ += size;
            return;
        }
        taken_ = stored_ = 0;
        for (awaited_ = buffer; awaited_;)
            ucp_worker_progress(worker_);
    }

private:
    static constexpr size_t kInboxMessages = 256;

    static ucs_status_t arrived(void *context, const void *, size_t, void *data, size_t size,
                                const ucp_am_recv_param_t *)
    {
        auto &self = *static_cast<UcxActiveMessages *>(context);
        if (self.awaited_) {
            std::memcpy(std::exchange(self.awaited_, nullptr), data, size);
        } else {
            std::memcpy(&self.inbox_.at(self.stored_ + size) - size, data, size);
            self.stored_ += size;
        }
        return UCS_OK;
    }

    ucp_request_param_t eager_{};
    std::vector<std::byte> inbox_;
    size_t stored_ = 0;
    size_t taken_ = 0;
    void *awaited_ = nullptr;
};

} // namespace

Contenders ucx(Work work, size_t size)
{
    Contenders settings{with_setting("tags", copying<UcxTags>(kUcx, work, size))};
    if (size <= UcxActiveMessages::kLargest)
        settings.push_back(
            with_setting("active messages", copying<UcxActiveMessages>(kUcx, work, size)));
    return settings;
}

} // namespace bench
