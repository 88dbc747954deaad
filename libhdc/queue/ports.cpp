// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "queue/ports.hpp"

#include "queue/grants.hpp"

#include <memory>

namespace hdc::queue {

Ports::~Ports()
{
    for (const Port *port : ports_)
        delete port;
}

Result<> Ports::check_id(QueueId id)
{
    if (id >= HDC_MAX_QUEUES)
        return fail(EINVAL, "a queue's id is below %d, and %u is not", HDC_MAX_QUEUES, id);
    return {};
}

Result<Fifo> Ports::look_up(QueueId id) const
{
    HDC_TRY(check_id(id));
    const Fifo fifo(memory_, id);
    if (fifo.config().phase() != QueueConfig::open)
        return fail(ENOENT, "there is no queue %u", id);
    return fifo;
}

Port &Ports::prepare(QueueId id)
{
    Port *port = ports_[id];
    if (port)
        return *port;
    auto made = std::make_unique<Port>(policy_);
    return ports_[id].compare_exchange_strong(port, made.get()) ? *made.release() : *port;
}

Result<uint32_t> Ports::try_attach(const Fifo &fifo)
{
    const uint32_t rights = rights_of(fifo.record(), identity_);
    if (fifo.gone())
        return vanished();
    if (rights)
        prepare(fifo.id()).pass = pass_for(fifo.config(), rights);
    return rights;
}

void Ports::detach(QueueId id)
{
    if (Port *port = ports_[id])
        port->pass = 0;
}

Result<> Ports::renew_pass(QueueId id, uint32_t rights)
{
    const Fifo fifo = HDC_TRY(look_up(id));
    const Port *port = ports_[id];
    if (!port || (port->pass & ~HDC_RIGHT_ALL) != pass_for(fifo.config(), 0))
        return fail(ENOTCONN, "this member has not attached to queue %u", id);
    if (const uint32_t missing = rights & ~HDC_TRY(try_attach(fifo)))
        return lacking(missing, id);
    return {};
}

} // namespace hdc::queue
