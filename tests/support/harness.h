/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The harness of the tests in C. Each TEST runs in a process group of its own, which a failed
 * check ends. As with GoogleTest, --gtest_list_tests lists the tests, and --gtest_filter or
 * GTEST_FILTER picks some.
 */
#ifndef HDC_TESTS_HARNESS_H
#define HDC_TESTS_HARNESS_H

#include <stdbool.h>
#include <sys/types.h>

#define TEST(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void register_##name(void)                                 \
    {                                                                                              \
        register_test(#name, name);                                                                \
    }                                                                                              \
    static void name(void)

#define CHECK_EQ(actual, expected)                                                                 \
    check_equal((long long)(actual), (long long)(expected), #actual, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_OK(call) check_equal((long long)(call), 0, #call, __FILE__, __LINE__)

/* Each suite defines these. They run outside the test's process, before and after it. */
void set_up_test(void);
bool tear_down_test(void); /* false fails the test */

void register_test(const char *name, void (*body)(void));
_Noreturn void fail_test(long long actual, long long expected, const char *what, const char *file,
                         int line);
_Noreturn void skip_test(const char *reason);

static inline void check_equal(long long actual, long long expected, const char *what,
                               const char *file, int line)
{
    if (actual != expected)
        fail_test(actual, expected, what, file, line);
}

/* Waits for a child, and returns its exit status, or minus the signal that ended it. */
int reap(pid_t pid);
void kill_and_reap(pid_t pid);

#endif
