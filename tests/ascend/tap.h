/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Runs each TEST in a process of its own, with a fresh HDC_ASCEND_DIR, and prints TAP. */
#ifndef HDC_TESTS_ASCEND_TAP_H
#define HDC_TESTS_ASCEND_TAP_H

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

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        add_test(#name, name);                                                                     \
    }                                                                                              \
    static void name(void)

#define EQ(actual, expected)                                                                       \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK(condition) EQ(!!(condition), 1)
#define OK(call) EQ(call, 0)

/* Waits for the condition. The test's time limit ends a wait that is in vain. */
#define AWAIT(condition)                                                                           \
    while (!(condition))                                                                           \
    usleep(200)

/* Runs the statement that follows in a child, whose pid goes to `pid`. */
#define IN_CHILD(pid) for ((pid) = start_child(); (pid) == 0; (pid) = end_child())

void add_test(const char *name, void (*body)(void));
_Noreturn void fail_test(long long actual, long long expected, const char *what, const char *file,
                         int line);
_Noreturn void skip_test(void);

static inline void check_equal(long long actual, long long expected, const char *what,
                               const char *file, int line)
{
    if (actual != expected)
        fail_test(actual, expected, what, file, line);
}

pid_t start_child(void);
pid_t end_child(void); /* never returns */
void join_child(pid_t pid);
void kill_child(pid_t pid);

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
