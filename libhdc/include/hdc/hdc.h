/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/**
 * DOC: Sessions
 *
 * A session is a two-way, ordered, reliable channel of whole messages between two processes.
 *
 * A failing call returns a negative errno value, and hdc_last_error() says why in words. Timeouts
 * are in nanoseconds on the monotonic clock: 0 never waits and fails with EAGAIN, HDC_FOREVER has
 * no limit, and any other runs out with ETIMEDOUT. A signal handler ends a sleep with EINTR, and
 * then nothing was sent or consumed. The same goes for pthread_cancel(), which acts in a wait and
 * nowhere else.
 *
 * Any thread may make any call, except that nothing may use a handle once its close has begun.
 * Handles belong to the process that made them: in a forked child they fail with EBADF, and
 * closing them there does not affect the parent. A signal handler may call hdc_cq_wake(), and one
 * that goes on to exit may close handles. No other call is safe there.
 */
#ifndef HDC_HDC_H
#define HDC_HDC_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

#ifdef __cplusplus
extern "C" {
#endif

#if __has_attribute(noplt)
#define HDC_API __attribute__((visibility("default"), noplt))
#else
#define HDC_API __attribute__((visibility("default")))
#endif

#define HDC_FOREVER INT64_C(-1)
#define HDC_NAME_MAX 107
#define HDC_DEFAULT_MAX_MESSAGE_SIZE (UINT64_C(64) << 20)
#define HDC_MAX_MESSAGE_SIZE (UINT64_C(1) << 30)
#define HDC_MAX_BLOCKS 4096

typedef struct hdc_listener hdc_listener;
typedef struct hdc_connector hdc_connector;
typedef struct hdc_session hdc_session;

/**
 * enum hdc_backend - what gives a session its memory, doorbell and death notice
 * @HDC_BACKEND_AUTO: what the HDC_BACKEND variable says; else the module if both ends can open it
 * @HDC_BACKEND_KMOD: the kernel module
 * @HDC_BACKEND_MEMFD: a memfd and a socket
 */
enum hdc_backend { HDC_BACKEND_AUTO, HDC_BACKEND_KMOD, HDC_BACKEND_MEMFD };

/**
 * enum hdc_wait_policy - how a blocking call waits
 * @HDC_WAIT_ADAPTIVE: spin or yield while that has been paying off, then sleep. If messages come on
 *     a clock, wake just before the next.
 * @HDC_WAIT_SPIN: never sleep; signals do not end the wait
 * @HDC_WAIT_SLEEP: never spin
 */
enum hdc_wait_policy { HDC_WAIT_ADAPTIVE, HDC_WAIT_SPIN, HDC_WAIT_SLEEP };

/**
 * enum hdc_priority - how urgent a session is
 * @HDC_PRIORITY_HIGH: a completion queue serves it first
 * @HDC_PRIORITY_LOW: served after those, but never starved; it never spins
 */
enum hdc_priority { HDC_PRIORITY_HIGH, HDC_PRIORITY_LOW };

/**
 * struct hdc_options - settings for one end; zero means the default in every field
 * @max_message_size: up to HDC_MAX_MESSAGE_SIZE. A session takes the smaller of its two ends'.
 * @send_window: how many bytes of large messages may lie unread before a copying send waits.
 *     The default is 1 MiB, and two messages always fit. Loans have a window of their own, of this
 *     or 16 MiB, whichever is more, and four always fit. Both shrink if the process lacks memory.
 * @backend: an enum hdc_backend
 * @wait_policy: an enum hdc_wait_policy
 * @priority: an enum hdc_priority
 * @reserved: zero
 */
struct hdc_options {
    uint64_t max_message_size;
    uint64_t send_window;
    uint32_t backend;
    uint32_t wait_policy;
    uint32_t priority;
    uint32_t reserved[9];
};

/**
 * struct hdc_credentials - who a process was when it connected or listened
 * @pid: its id in the caller's pid namespace, or 0 if it is not visible there
 * @uid: its effective user
 * @gid: its effective group
 */
struct hdc_credentials {
    pid_t pid;
    uid_t uid;
    gid_t gid;
};

/**
 * struct hdc_session_info - the fixed facts of a session
 * @id: the same at both ends, and in probes. With the module it is the session's unique value.
 * @max_message_size: the largest message that either end may send
 * @backend: the enum hdc_backend in use
 * @priority: this end's enum hdc_priority
 * @accepted: 1 at the end that accepted, 0 at the end that connected
 * @peer: the other end's process
 * @name: the name that was listened on or connected to
 */
struct hdc_session_info {
    uint64_t id;
    uint64_t max_message_size;
    uint32_t backend;
    uint32_t priority;
    uint32_t accepted;
    struct hdc_credentials peer;
    char name[HDC_NAME_MAX + 1];
};

/**
 * struct hdc_loan - a block of shared memory to fill in place
 * @data: its start, aligned to 64 bytes, and to a page if @size is a whole number of pages
 * @size: the size that was asked for
 * @token: identifies the loan to the library
 */
struct hdc_loan {
    void *data;
    size_t size;
    uint64_t token;
};

/**
 * struct hdc_view - a received message, read in place
 * @data: its start, aligned as a loan's is
 * @size: its length
 * @token: identifies the view to the library
 */
struct hdc_view {
    const void *data;
    size_t size;
    uint64_t token;
};

/**
 * struct hdc_recv_slot - room for one message of a batch
 * @buffer: where it goes
 * @capacity: the size of @buffer
 * @size: set to the length of the message
 */
struct hdc_recv_slot {
    void *buffer;
    size_t capacity;
    size_t size;
};

/**
 * enum hdc_ready - bits for hdc_session_poll()
 * @HDC_READY_RECV: a receive would not wait
 * @HDC_READY_SEND: the send or loan that last found no room would not wait
 */
enum hdc_ready { HDC_READY_RECV = 1, HDC_READY_SEND = 2 };

/**
 * hdc_last_error() - say why the calling thread's latest failed call failed
 *
 * Return: a message that is valid until the thread's next call.
 */
HDC_API const char *hdc_last_error(void);

/**
 * hdc_version() - name the library's release
 *
 * Return: a string such as "0.1.0".
 */
HDC_API const char *hdc_version(void);

/**
 * hdc_listen() - take a name and queue the clients that connect to it
 * @name: up to 80 bytes, private to this user; or, if it has a slash, a socket path of up to
 *     HDC_NAME_MAX bytes, open to whoever may write that file. A stale socket file is replaced.
 * @options: for the accepted sessions; NULL for the defaults
 * @out: receives the listener
 *
 * Return: 0, -EADDRINUSE if a live listener has the name, -EACCES, -ENAMETOOLONG or -EINVAL.
 */
HDC_API int hdc_listen(const char *name, const struct hdc_options *options, hdc_listener **out);

/**
 * hdc_accept() - open a session with the client that has waited longest
 * @listener: the listener
 * @timeout_ns: how long to wait for one
 * @out: receives the session
 *
 * Clients that are silent, faulty, refused or gone are passed over.
 *
 * Return: 0, -ESHUTDOWN, or -EMFILE, -ENOMEM, -EDQUOT or -EFBIG, after which the listener still
 * works.
 */
HDC_API int hdc_accept(hdc_listener *listener, int64_t timeout_ns, hdc_session **out);

/**
 * hdc_listener_fd() - get a descriptor that is readable while hdc_accept() has work
 * @listener: the listener, which keeps the descriptor
 *
 * When it is readable, accept with a timeout of 0 until that gives EAGAIN.
 *
 * Return: the descriptor.
 */
HDC_API int hdc_listener_fd(hdc_listener *listener);

/**
 * hdc_listener_waiting() - list the clients that wait to be accepted, oldest first
 * @listener: the listener
 * @clients: receives up to @capacity of them
 * @capacity: may be 0
 *
 * Return: how many wait, up to 256, or -ESHUTDOWN.
 */
HDC_API int hdc_listener_waiting(hdc_listener *listener, struct hdc_credentials *clients,
                                 size_t capacity);

/**
 * hdc_listener_shutdown() - refuse clients, and end every accept with ESHUTDOWN
 * @listener: the listener, which must still be closed
 */
HDC_API void hdc_listener_shutdown(hdc_listener *listener);

/**
 * hdc_listener_close() - give up the name and free the listener
 * @listener: the listener, or NULL. Its sessions go on.
 */
HDC_API void hdc_listener_close(hdc_listener *listener);

/**
 * hdc_connect() - open a session with a listener
 * @name: as given to hdc_listen()
 * @options: NULL for the defaults
 * @timeout_ns: how long to wait for the listener to accept
 * @out: receives the session
 *
 * Return: 0, -ECONNREFUSED at once if nobody listens, -EACCES, -EPROTO if the versions differ or
 * the name is something else's, -ENODEV if a forced back end cannot be had, or -EMFILE, -ENOMEM,
 * -EDQUOT or -EFBIG if either end has met a limit.
 */
HDC_API int hdc_connect(const char *name, const struct hdc_options *options, int64_t timeout_ns,
                        hdc_session **out);

/**
 * hdc_connector_open() - start to connect, without waiting
 * @name: as given to hdc_listen()
 * @options: NULL for the defaults
 * @out: receives the connector, which one thread at a time may use
 *
 * Return: 0, -EAGAIN if the listener's backlog is full, or an error of hdc_connect().
 */
HDC_API int hdc_connector_open(const char *name, const struct hdc_options *options,
                               hdc_connector **out);

/**
 * hdc_connector_fd() - get a descriptor that is readable once the listener has answered
 * @connector: the connector. Stop watching the descriptor when the connect has ended.
 *
 * Return: the descriptor, or -EMFILE or -ENOMEM if the first call cannot make it.
 */
HDC_API int hdc_connector_fd(hdc_connector *connector);

/**
 * hdc_connector_finish() - wait for the listener's answer
 * @connector: the connector, which must still be closed
 * @timeout_ns: how long to wait
 * @out: receives the session
 *
 * Return: 0, or an error of hdc_connect(). Call again after EAGAIN, ETIMEDOUT or EINTR.
 */
HDC_API int hdc_connector_finish(hdc_connector *connector, int64_t timeout_ns, hdc_session **out);

/**
 * hdc_connector_close() - free a connector, abandoning the connect if it has not finished
 * @connector: the connector, or NULL
 */
HDC_API void hdc_connector_close(hdc_connector *connector);

/**
 * hdc_send() - copy a message to the peer
 * @session: the session
 * @data: the message
 * @size: its length, which may be 0
 * @timeout_ns: how long to wait for room
 *
 * Once this succeeds the peer can receive the message, even if this process closes or dies.
 *
 * Return: 0, -EMSGSIZE, -EPIPE if the peer has closed, -ECONNRESET if it has died, -EPROTO if it
 * has broken the protocol, -ESHUTDOWN, -ENOMEM or -EDQUOT if memory cannot be committed, or
 * -ENOBUFS if this end's own loans leave no room.
 */
HDC_API int hdc_send(hdc_session *session, const void *data, size_t size, int64_t timeout_ns);

/**
 * hdc_sendv() - send one message gathered from several pieces
 * @session: the session
 * @pieces: the pieces, in order
 * @count: how many there are
 * @timeout_ns: how long to wait for room
 *
 * Return: as hdc_send().
 */
HDC_API int hdc_sendv(hdc_session *session, const struct iovec *pieces, size_t count,
                      int64_t timeout_ns);

/**
 * hdc_send_batch() - send several messages, waiting only for the first
 * @session: the session
 * @messages: one element for each message
 * @count: how many there are
 * @timeout_ns: how long to wait for room
 *
 * Return: how many were sent, or the error of hdc_send() if none was.
 */
HDC_API ssize_t hdc_send_batch(hdc_session *session, const struct iovec *messages, size_t count,
                               int64_t timeout_ns);

/**
 * hdc_recv() - copy the next message out
 * @session: the session
 * @buffer: where it goes. A call that fails may still have written to it.
 * @capacity: the size of @buffer
 * @timeout_ns: how long to wait for a message
 *
 * Return: the message's length; -EMSGSIZE if it does not fit, and then it stays queued; -EPIPE or
 * -ECONNRESET after the last message of a peer that has closed or died; -EPROTO; -ESHUTDOWN; or
 * -ENOMEM if it cannot be mapped, and then it stays queued too.
 */
HDC_API ssize_t hdc_recv(hdc_session *session, void *buffer, size_t capacity, int64_t timeout_ns);

/**
 * hdc_recv_batch() - receive several messages, waiting only for the first
 * @session: the session
 * @slots: room for each message
 * @count: how many slots there are
 * @timeout_ns: how long to wait for a message
 *
 * Return: how many were received, or the error of hdc_recv() if none was.
 */
HDC_API ssize_t hdc_recv_batch(hdc_session *session, struct hdc_recv_slot *slots, size_t count,
                               int64_t timeout_ns);

/**
 * hdc_next_size() - learn the length of the next message without taking it
 * @session: the session
 * @timeout_ns: how long to wait for a message
 *
 * Return: as hdc_recv().
 */
HDC_API ssize_t hdc_next_size(hdc_session *session, int64_t timeout_ns);

/**
 * hdc_take_loan() - borrow a block to fill in place
 * @session: the session
 * @size: up to the session's largest message
 * @timeout_ns: how long to wait for the peer to read, or to release, enough
 * @out: receives the loan. The block may hold earlier messages of this session.
 *
 * It waits while the loans that lie unread fill their window; see struct hdc_options.
 *
 * Each direction has HDC_MAX_BLOCKS blocks, in four times the largest message or 16 MiB, whichever
 * is more. Loans, unread large messages and the peer's views share them.
 *
 * Return: as hdc_send().
 */
HDC_API int hdc_take_loan(hdc_session *session, size_t size, int64_t timeout_ns,
                          struct hdc_loan *out);

/**
 * hdc_send_loan() - send a borrowed block without copying it
 * @session: the session that lent it
 * @loan: the loan, which ends if the call succeeds
 * @size: the length of the message, at most the loan's size
 * @timeout_ns: how long to wait for room
 *
 * Return: as hdc_send(), or -ESTALE if the loan has ended or is another session's.
 */
HDC_API int hdc_send_loan(hdc_session *session, const struct hdc_loan *loan, size_t size,
                          int64_t timeout_ns);

/**
 * hdc_return_loan() - give a borrowed block back unsent
 * @session: the session that lent it
 * @loan: the loan
 *
 * Return: 0, or -ESTALE if the loan has ended or is another session's.
 */
HDC_API int hdc_return_loan(hdc_session *session, const struct hdc_loan *loan);

/**
 * hdc_recv_view() - take the next message without copying it
 * @session: the session
 * @timeout_ns: how long to wait for a message
 * @out: receives a read-only view, valid until it is released or this end is closed
 *
 * A message of up to 16 KiB that was sent by copy is copied once more, to private memory.
 *
 * Return: 0, -ENOBUFS if HDC_MAX_BLOCKS views are held, or an error of hdc_recv().
 */
HDC_API int hdc_recv_view(hdc_session *session, int64_t timeout_ns, struct hdc_view *out);

/**
 * hdc_release_view() - give a view back, in any order
 * @session: the session that it came from
 * @view: the view
 *
 * Return: 0, or -ESTALE if the view has been released or is another session's.
 */
HDC_API int hdc_release_view(hdc_session *session, const struct hdc_view *view);

/**
 * hdc_session_fd() - get an armed descriptor for an event loop
 * @session: the session, which keeps the descriptor. Only poll it; never read or write it.
 *
 * It is readable once there is a message, a close or a death, and until a receive returns EAGAIN,
 * which arms it again. It works level- or edge-triggered.
 *
 * Return: the descriptor, or -EMFILE or -ENOMEM if the first call cannot make it.
 */
HDC_API int hdc_session_fd(hdc_session *session);

/**
 * hdc_session_room_fd() - get a second descriptor, for a task or a thread that only sends
 * @session: the session, which keeps the descriptor. Only poll it; never read or write it.
 *
 * It is readable until a send or a loan returns EAGAIN, and again once that would not wait or the
 * session has ended. It works level- or edge-triggered, whatever other threads receive.
 *
 * Return: as hdc_session_fd().
 */
HDC_API int hdc_session_room_fd(hdc_session *session);

/**
 * hdc_session_poll() - see what would not wait, and arm the descriptor for the rest
 * @session: the session
 * @wanted: bits of enum hdc_ready
 *
 * This is how an event loop awaits room: the descriptor of hdc_session_fd() becomes readable once
 * a wanted bit that was not returned holds. Call it last, after the receives and sends of a turn.
 *
 * Return: the wanted bits that hold now, or an error of hdc_session_fd(). Both hold once the
 * session has ended.
 */
HDC_API int hdc_session_poll(hdc_session *session, unsigned wanted);

/**
 * hdc_session_await_room() - wait until the send or loan that last found no room would fit
 * @session: the session
 * @timeout_ns: how long to wait
 *
 * Return: 0 once it would not wait, or an error of hdc_session_alive().
 */
HDC_API int hdc_session_await_room(hdc_session *session, int64_t timeout_ns);

/**
 * hdc_session_alive() - check on the peer, whatever is still queued
 * @session: the session
 *
 * Return: 0 if the peer is there, else -EPIPE, -ECONNRESET, -EPROTO or -ESHUTDOWN.
 */
HDC_API int hdc_session_alive(hdc_session *session);

/**
 * hdc_session_get_info() - get a session's identity, back end and peer
 * @session: the session
 * @out: receives them
 *
 * Return: 0.
 */
HDC_API int hdc_session_get_info(hdc_session *session, struct hdc_session_info *out);

/**
 * hdc_session_trim() - give the kernel back the memory that this end is not using, at once
 * @session: the session
 *
 * Other calls do that by themselves for memory that has been unused for two seconds.
 *
 * Return: 0.
 */
HDC_API int hdc_session_trim(hdc_session *session);

/**
 * hdc_session_shutdown() - end a session that other threads may be using
 * @session: the session, which must still be closed
 *
 * Blocked and later sends and receives fail with ESHUTDOWN. The peer sees a close.
 */
HDC_API void hdc_session_shutdown(hdc_session *session);

/**
 * hdc_session_close() - end a session and free it, with its loans and views
 * @session: the session, or NULL
 *
 * It does not wait: the peer still gets every message that was sent, then EPIPE.
 */
HDC_API void hdc_session_close(hdc_session *session);

#ifdef __cplusplus
}
#endif

#endif
