/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the Ascend tests share. Each has a fresh HDC_ASCEND_DIR. */
#ifndef HDC_TESTS_ASCEND_FIXTURE_H
#define HDC_TESTS_ASCEND_FIXTURE_H

#include "support/harness.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Waits for the condition. The test's time limit ends a wait that is in vain. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    usleep(200)

/* Runs the statement that follows in a child, whose pid goes to `pid`. */
#define IN_CHILD(pid) for ((pid) = start_child(); (pid) == 0; (pid) = end_child())

pid_t start_child(void);
pid_t end_child(void); /* never returns */
void join_child(pid_t pid);

/* The processes of a test keep in step through one shared number, which only rises. */
void reach_step(int step);
void await_step(int step);

/* A call that blocks, on a thread. */
struct blocked {
    int (*call)(void *);
    void *argument;
    pthread_t thread;
    _Atomic pid_t tid;
    _Atomic bool done;
    int result;
    int error_number;
};

/* Returns once the call sleeps. */
void start_blocked(struct blocked *blocked, int (*call)(void *), void *argument);
int finish_blocked(struct blocked *blocked);
void await_asleep(pid_t tid);

/* From now on a handler interrupts this process's system calls every few milliseconds. */
void start_signal_storm(void);
void await_signals(int count);

int64_t now_ms(void);
int open_descriptors(void);

/* Leaves room for only `spare` more descriptors, until it is called with -1. */
void limit_descriptors(int spare);

/* Standard error goes to memory between these two calls. */
void capture_stderr(void);
const char *captured_stderr(void);

#endif
