/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Each test runs in a process of its own, which a failed check ends. */
#ifndef HDC_TESTS_HARNESS_H
#define HDC_TESTS_HARNESS_H

#include <errno.h>
#include <stdbool.h>

#include "fixture.h"

#define TEST(name)								\
	static void name(void);							\
	static void __attribute__((constructor)) register_##name(void)		\
	{									\
		register_test(#name, name);					\
	}									\
	static void name(void)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define CHECK_EQ(actual, expected) check_equal(actual, expected, #actual, __FILE__, __LINE__)
#define CHECK(condition) check_equal(!!(condition), 1, #condition, __FILE__, __LINE__)
#define CHECK_OK(call) check_equal(call, 0, #call, __FILE__, __LINE__)

void register_test(const char *name, void (*body)(void));
void check_equal(long long actual, long long expected, const char *what, const char *file,
		 int line);
void skip_test(const char *reason);

#endif /* HDC_TESTS_HARNESS_H */
