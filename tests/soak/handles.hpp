// SPDX-License-Identifier: GPL-2.0 OR MIT
#pragma once

#include "session/peers.hpp"

#include <hdc/jetty.h>
#include <hdc/mailbox.h>
#include <hdc/queue.h>

namespace hdc::test {

using OwnedCq = Handle<hdc_cq, hdc_cq_close>;
using OwnedJetty = Handle<hdc_jetty, hdc_jetty_close>;
using OwnedMailbox = Handle<hdc_mailbox, hdc_mailbox_close>;
using OwnedMailer = Handle<hdc_mailer, hdc_mailer_close>;
using OwnedGroup = Handle<hdc_group, hdc_group_leave>;

inline OwnedJetty jetty_on(hdc_session *session)
{
    OwnedJetty jetty;
    must(hdc_jetty_open(session, nullptr, jetty.out()));
    return jetty;
}

inline OwnedMailbox open_mailbox(const std::string &name, size_t slot_size, uint32_t clients,
                                 const hdc_options &options = {})
{
    OwnedMailbox mailbox;
    must(hdc_mailbox_open(name.c_str(), slot_size, clients, &options, mailbox.out()));
    return mailbox;
}

inline OwnedMailer mailer_to(const std::string &name, const hdc_options &options = {})
{
    OwnedMailer mailer;
    must(hdc_mailer_connect(name.c_str(), &options, kPatience, mailer.out()));
    return mailer;
}

inline OwnedGroup join_group(const std::string &name, uint64_t pool_size = 0)
{
    const hdc_group_options options{.pool_size = pool_size};
    OwnedGroup group;
    must(hdc_group_join(name.c_str(), &options, kPatience, group.out()));
    return group;
}

inline uint32_t create_queue(hdc_group *group, uint32_t depth = 0)
{
    const hdc_queue_options options{.depth = depth, .everyone = HDC_RIGHT_ALL};
    uint32_t queue;
    must(hdc_queue_create(group, nullptr, &options, &queue));
    return queue;
}

} // namespace hdc::test
