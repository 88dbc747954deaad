/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/**
 * DOC: Jetties
 *
 * A jetty drives a session through queues of work requests. Posting never waits. Each request
 * completes exactly once, sends in their order and receives in theirs, and its buffer belongs to
 * the jetty until its completion has been polled. The peer may use a jetty or plain calls.
 *
 * A jetty has no thread: receives, and sends that found no room, advance while it is polled.
 */
#ifndef HDC_JETTY_H
#define HDC_JETTY_H

#include <hdc/cq.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HDC_JETTY_DEFAULT_DEPTH 64
#define HDC_JETTY_MAX_DEPTH 65536

typedef struct hdc_jetty hdc_jetty;

/**
 * struct hdc_jetty_options - how to open a jetty; zero means the default in every field
 * @cq: the queue that takes its completions. By default hdc_jetty_poll() does.
 * @cookie: names the jetty in completions
 * @send_depth: how many sends may be outstanding, up to HDC_JETTY_MAX_DEPTH
 * @recv_depth: how many receives may be
 * @reserved: zero
 */
struct hdc_jetty_options {
    hdc_cq *cq;
    uint64_t cookie;
    uint32_t send_depth;
    uint32_t recv_depth;
    uint32_t reserved[4];
};

/**
 * struct hdc_send_request - a message to send
 * @data: the message
 * @size: its length, which may be 0
 * @cookie: comes back as the completion's request
 */
struct hdc_send_request {
    const void *data;
    size_t size;
    uint64_t cookie;
};

/**
 * struct hdc_recv_request - room for one message
 * @buffer: where it goes
 * @capacity: the size of @buffer
 * @cookie: comes back as the completion's request
 */
struct hdc_recv_request {
    void *buffer;
    size_t capacity;
    uint64_t cookie;
};

/**
 * hdc_jetty_open() - turn a session into a jetty
 * @session: a session that is in no queue and that no other thread is using. On success the jetty
 *     owns it, and the handle stays good for information and statistics.
 * @options: NULL for the defaults
 * @out: receives the jetty
 *
 * Return: 0, -EBUSY if the session is in a queue or a jetty, -EINVAL, -EMFILE or -ENOMEM.
 */
HDC_API int hdc_jetty_open(hdc_session *session, const struct hdc_jetty_options *options,
                           hdc_jetty **out);

/**
 * hdc_jetty_post_send() - queue messages for sending
 * @jetty: the jetty
 * @requests: the requests, which are copied
 * @count: how many there are
 *
 * A send completes with status 0 once the peer can receive it whatever becomes of this process, or
 * else with an error of hdc_send(). While the peer leaves no room it stays outstanding.
 *
 * Return: how many were posted, from the start of the list. If not even the first was, -ENOBUFS
 * because the depth is used up, or -EINVAL because its pointer is null.
 */
HDC_API ssize_t hdc_jetty_post_send(hdc_jetty *jetty, const struct hdc_send_request *requests,
                                    size_t count);

/**
 * hdc_jetty_post_recv() - queue buffers for the next messages
 * @jetty: the jetty
 * @requests: the requests, which are copied
 * @count: how many there are
 *
 * A receive completes with status 0 or an error of hdc_recv(). With -EMSGSIZE, the completion's
 * length is that of the message, which stays queued for the next request.
 *
 * Return: as hdc_jetty_post_send().
 */
HDC_API ssize_t hdc_jetty_post_recv(hdc_jetty *jetty, const struct hdc_recv_request *requests,
                                    size_t count);

/**
 * hdc_jetty_poll() - take the completions of a jetty that is in no queue, waiting for the first
 * @jetty: the jetty
 * @completions: receives them
 * @capacity: how many fit, at least 1
 * @timeout_ns: how long to wait
 *
 * Return: how many were taken; -EPIPE, -ECONNRESET, -EPROTO or -ESHUTDOWN once the session has
 * ended and no request or message is left; -EBUSY if the jetty was opened on a queue.
 */
HDC_API ssize_t hdc_jetty_poll(hdc_jetty *jetty, struct hdc_completion *completions,
                               size_t capacity, int64_t timeout_ns);

/**
 * hdc_jetty_shutdown() - end the session, and complete what is outstanding with ESHUTDOWN
 * @jetty: the jetty, which must still be closed
 */
HDC_API void hdc_jetty_shutdown(hdc_jetty *jetty);

/**
 * hdc_jetty_close() - close the session and free the jetty
 * @jetty: the jetty, or NULL
 *
 * No buffer is touched afterwards. To learn what became of outstanding requests, shut the jetty
 * down and poll it first.
 */
HDC_API void hdc_jetty_close(hdc_jetty *jetty);

#ifdef __cplusplus
}
#endif

#endif
