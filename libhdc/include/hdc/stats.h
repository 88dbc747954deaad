/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/**
 * DOC: Statistics
 *
 * Counters are always kept, and connect, accept and close are always timed. Other operations are
 * timed only while timing is on or a tracer is attached; otherwise they read no clock.
 */
#ifndef HDC_STATS_H
#define HDC_STATS_H

#include <hdc/hdc.h>

#ifdef __cplusplus
extern "C" {
#endif

#define HDC_MAX_PHASES 5

/**
 * enum hdc_operation - what is timed
 * @HDC_OP_CONNECT: a connect, from its start to the session
 * @HDC_OP_ACCEPT: an accept
 * @HDC_OP_SEND: a send of any kind
 * @HDC_OP_RECV: a receive of any kind
 * @HDC_OP_CLOSE: the close of a session
 * @HDC_OP_ENQUEUE: an enqueue on a buffer queue
 * @HDC_OP_DEQUEUE: a dequeue
 * @HDC_OP_ROUTE: forwarding along the routes of one source
 * @HDC_OP_COUNT: how many there are
 */
enum hdc_operation {
    HDC_OP_CONNECT,
    HDC_OP_ACCEPT,
    HDC_OP_SEND,
    HDC_OP_RECV,
    HDC_OP_CLOSE,
    HDC_OP_ENQUEUE,
    HDC_OP_DEQUEUE,
    HDC_OP_ROUTE,
    HDC_OP_COUNT
};

/**
 * struct hdc_timing - where the time of one operation went
 * @total_ns: the sum of its phases, less any wait for a message or a client to arrive
 * @phase_ns: each phase, as hdc_phase_name() names them
 */
struct hdc_timing {
    uint64_t total_ns;
    uint64_t phase_ns[HDC_MAX_PHASES];
};

/**
 * struct hdc_direction_stats - the sends, or the receives, of one end
 * @messages: messages moved
 * @bytes: their total length
 * @stalls: calls that found no room, or no message
 * @sleeps: times that a call slept in the kernel
 * @wakeups: times that this end rang its peer's doorbell
 * @timeouts: failures with ETIMEDOUT
 * @interruptions: failures with EINTR
 * @too_big: failures with EMSGSIZE
 * @disconnects: failures with EPIPE, ECONNRESET or ESHUTDOWN
 * @protocol_errors: failures with EPROTO
 * @other_errors: all other failures but EAGAIN, such as a lack of memory
 * @blocks_held: loans not yet sent, or views not yet released
 * @slow: timed operations that passed their threshold
 * @slowest: the slowest timed operation
 */
struct hdc_direction_stats {
    uint64_t messages;
    uint64_t bytes;
    uint64_t stalls;
    uint64_t sleeps;
    uint64_t wakeups;
    uint64_t timeouts;
    uint64_t interruptions;
    uint64_t too_big;
    uint64_t disconnects;
    uint64_t protocol_errors;
    uint64_t other_errors;
    uint64_t blocks_held;
    uint64_t slow;
    struct hdc_timing slowest;
};

/**
 * struct hdc_end_stats - one end of a session
 * @send: its sends
 * @recv: its receives
 * @open: its connect or accept
 */
struct hdc_end_stats {
    struct hdc_direction_stats send;
    struct hdc_direction_stats recv;
    struct hdc_timing open;
};

/**
 * struct hdc_session_stats - both ends of a session
 * @own: this end
 * @peer: the other end, as it reports itself
 */
struct hdc_session_stats {
    struct hdc_end_stats own;
    struct hdc_end_stats peer;
};

/**
 * struct hdc_anticipation_stats - how one end has fared in waking ahead of what it waits for
 * @period_ns: the period that it has learnt, or 0 if the traffic is on no clock
 * @hits: expected messages, or bursts of them, that found it awake
 * @misses: those that found it asleep
 * @spent_ns: the time that it has polled for them
 */
struct hdc_anticipation_stats {
    uint64_t period_ns;
    uint64_t hits;
    uint64_t misses;
    uint64_t spent_ns;
};

/**
 * struct hdc_anticipation - the two kinds of wait on a session's end or a buffer queue
 * @send: waits for room
 * @recv: waits for a message, also those of a completion queue
 */
struct hdc_anticipation {
    struct hdc_anticipation_stats send;
    struct hdc_anticipation_stats recv;
};

/**
 * struct hdc_slow_report - an operation that passed its threshold
 * @operation: an enum hdc_operation
 * @suppressed: how many of its kind went unreported since the last report
 * @id: the session's or the queue's
 * @name: likewise
 * @size: the length of the message, if there was one
 * @timing: the breakdown
 * @text: all of this on one line, with control characters escaped
 */
struct hdc_slow_report {
    uint32_t operation;
    uint32_t suppressed;
    uint64_t id;
    const char *name;
    uint64_t size;
    struct hdc_timing timing;
    const char *text;
};

typedef void hdc_log_callback(void *context, const struct hdc_slow_report *report);

/**
 * hdc_session_get_stats() - read the counters of both ends
 * @session: the session, which may have ended
 * @out: receives them. Each counter is read whole, but not all at one instant.
 *
 * Return: 0.
 */
HDC_API int hdc_session_get_stats(hdc_session *session, struct hdc_session_stats *out);

/**
 * hdc_session_get_anticipation() - see how well this end wakes ahead of periodic traffic
 * @session: the session
 * @out: receives the counters
 *
 * Return: 0.
 */
HDC_API int hdc_session_get_anticipation(hdc_session *session, struct hdc_anticipation *out);

/**
 * hdc_set_timing() - switch the timing of every operation in this process on or off
 * @on: nonzero for on. It starts as the HDC_TIMING variable says, or off.
 */
HDC_API void hdc_set_timing(int on);

/**
 * hdc_set_threshold() - say how long an operation may take before it counts as slow
 * @operation: which one
 * @threshold_ns: the defaults are 10 ms to connect or accept, 1 s to close and 10 us for the rest
 *
 * Return: 0 or -EINVAL.
 */
HDC_API int hdc_set_threshold(enum hdc_operation operation, uint64_t threshold_ns);

/**
 * hdc_set_log_callback() - hear of slow operations, at most once a second for each kind
 * @callback: runs on the slow call's thread just before that returns, with no lock held, and may
 *     make any call; NULL for none
 * @context: passed to it
 */
HDC_API void hdc_set_log_callback(hdc_log_callback *callback, void *context);

/**
 * hdc_operation_name() - name an operation
 * @operation: which one
 *
 * Return: its name, which is also its probe's, or NULL.
 */
HDC_API const char *hdc_operation_name(enum hdc_operation operation);

/**
 * hdc_phase_name() - name a phase of an operation
 * @operation: which one
 * @phase: an index into the phases of struct hdc_timing
 *
 * Return: its name, or NULL past the last phase.
 */
HDC_API const char *hdc_phase_name(enum hdc_operation operation, unsigned phase);

#ifdef __cplusplus
}
#endif

#endif
