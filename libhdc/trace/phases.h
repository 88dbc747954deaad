/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The one table of operations and their phases, in plain C so that the tracer can share it.
 *
 * Each row gives the operation, its USDT probe in the provider "hdc", its default threshold in
 * nanoseconds and its phases. A phase named "idle" is the wait for a message or a client to
 * arrive, and is no part of the operation's total.
 *
 * Every probe has the same arguments: the id and the name of the session or queue, the message's
 * length, its one-way time from post to receive or 0, the total, and the address of five phases.
 * Times are 64-bit nanoseconds. bpftrace can read no more than six arguments.
 */
#ifndef HDC_TRACE_PHASES_H
#define HDC_TRACE_PHASES_H

#define HDC_OPERATIONS(X)                                                                          \
    X(CONNECT, connect, 10000000, reach, wait, allocate, map, handshake)                           \
    X(ACCEPT, accept, 10000000, reach, idle, allocate, map, handshake)                             \
    X(SEND, send, 10000, find, room, copy, post, ring)                                             \
    X(RECV, recv, 10000, idle, poll, copy, release)                                                \
    X(CLOSE, close, 1000000000, notify, wake, release, unmap)                                      \
    X(ENQUEUE, enqueue, 10000, room, copy, post, ring)                                             \
    X(DEQUEUE, dequeue, 10000, idle, take, copy, ring)                                             \
    X(ROUTE, route, 10000, lock, share, post, ring)

#endif
