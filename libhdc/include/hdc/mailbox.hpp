// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

// Mailboxes in C++23: move-only owners over the calls of <hdc/mailbox.h>, which documents each one.

#if __cplusplus <= 202002L
#error "<hdc/mailbox.hpp> needs C++23. With an older standard, include <hdc/mailbox.h>."
#else

#include <hdc/cq.hpp>
#include <hdc/mailbox.h>

namespace hdc {
inline namespace v0 {

// Owns a client's slot and cancels it unless it is posted. It must not outlive its Mailer.
using Slot = detail::Borrowed<hdc_slot, std::byte, hdc_mailer_cancel, hdc_mailer>;

// A slot, which it frees, or news of a client. It must not outlive its Mailbox.
class Mail {
public:
    Mail(hdc_mailbox *mailbox, const hdc_mail &mail) : mailbox_(mailbox), mail_(mail) {}
    Mail(Mail &&other) noexcept : mailbox_(other.mailbox_), mail_(other.release()) {}

    Mail &operator=(Mail other) noexcept
    {
        std::swap(mailbox_, other.mailbox_);
        std::swap(mail_, other.mail_);
        return *this;
    }

    ~Mail()
    {
        if (mail_.data)
            hdc_mailbox_free(mailbox_, &mail_);
    }

    hdc_mail_kind kind() const { return static_cast<hdc_mail_kind>(mail_.kind); }
    uint32_t client() const { return mail_.client; }
    uint16_t function() const { return mail_.function; }
    uint32_t aux() const { return mail_.aux; }
    std::span<const std::byte> bytes() const
    {
        return {static_cast<const std::byte *>(mail_.data), mail_.size};
    }

    const hdc_mail &get() const { return mail_; }
    hdc_mail release() { return std::exchange(mail_, {}); }

private:
    hdc_mailbox *mailbox_;
    hdc_mail mail_;
};

// The server's end. Any thread may call it.
class Mailbox : public detail::Owned<hdc_mailbox, hdc_mailbox_close> {
public:
    using Owned::Owned;

    struct Client {
        hdc_session_info info;
        hdc_session_stats stats;
    };

    [[nodiscard]] static Result<Mailbox> open(const std::string &name, size_t slot_size,
                                              uint32_t clients, const Options &options = {})
    {
        return make<Mailbox>(hdc_mailbox_open, name.c_str(), slot_size, clients, &options);
    }

    [[nodiscard]] Result<Mail> recv(Timeout timeout = forever)
    {
        hdc_mail mail;
        if (const int code = hdc_mailbox_recv(get(), detail::nanoseconds(timeout), &mail))
            return detail::failure(code);
        return Result<Mail>(std::in_place, get(), mail);
    }

    // These consume the mail only if they succeed.
    [[nodiscard]] Result<> rollback(Mail &&mail) { return undo(hdc_mailbox_rollback, mail); }
    [[nodiscard]] Result<> defer(Mail &&mail) { return undo(hdc_mailbox_defer, mail); }

    [[nodiscard]] Result<> pin(uint32_t client)
    {
        return detail::status(hdc_mailbox_pin(get(), client));
    }

    [[nodiscard]] Result<Client> client(uint32_t number) const
    {
        Client found;
        if (const int code = hdc_mailbox_get_client(get(), number, &found.info, &found.stats))
            return detail::failure(code);
        return found;
    }

    [[nodiscard]] Result<> add_to(CompletionQueue &queue, uint64_t cookie)
    {
        return detail::status(hdc_cq_add_mailbox(queue.get(), get(), cookie));
    }

    [[nodiscard]] Result<> remove_from(CompletionQueue &queue)
    {
        return detail::status(hdc_cq_remove_mailbox(queue.get(), get()));
    }

    int fd() { return hdc_mailbox_fd(get()); }
    void unpin() { hdc_mailbox_unpin(get()); }
    void shutdown() { hdc_mailbox_shutdown(get()); }

private:
    Result<> undo(int (*call)(hdc_mailbox *, const hdc_mail *), Mail &mail)
    {
        const int code = call(get(), &mail.get());
        if (code == 0)
            mail.release();
        return detail::status(code);
    }
};

// A client's end, which quits when it is destroyed. Any thread may call it.
class Mailer : public detail::Owned<hdc_mailer, hdc_mailer_close> {
public:
    using Owned::Owned;

    [[nodiscard]] static Result<Mailer> connect(const std::string &name, Timeout timeout = forever,
                                                const Options &options = {})
    {
        return make<Mailer>(hdc_mailer_connect, name.c_str(), &options,
                            detail::nanoseconds(timeout));
    }

    [[nodiscard]] Result<Slot> alloc(Timeout timeout = forever)
    {
        hdc_slot slot;
        if (const int code = hdc_mailer_alloc(get(), detail::nanoseconds(timeout), &slot))
            return detail::failure(code);
        return Result<Slot>(std::in_place, get(), slot);
    }

    // Consumes the slot unless it is another mailer's.
    [[nodiscard]] Result<> post(Slot &&slot, uint16_t function, uint32_t aux = 0)
    {
        const int code = hdc_mailer_post(get(), &slot.get(), function, aux);
        if (code != -ESTALE)
            slot.release();
        return detail::status(code);
    }

    int fd() { return hdc_mailer_fd(get()); }
    void shutdown() { hdc_mailer_shutdown(get()); }
};

} // namespace v0
} // namespace hdc

#endif // C++23
