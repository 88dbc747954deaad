// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Usage: scripts/vm build/tests/kmod/selftest [PART-OF-A-NAME] */

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "harness.h"

#define MAX_TESTS	128
#define TEST_SECONDS	240
#define EXIT_SKIP	77

static struct test {
	const char *name;
	void (*body)(void);
} tests[MAX_TESTS];
static int test_count;

void register_test(const char *name, void (*body)(void))
{
	CHECK(test_count < MAX_TESTS);
	tests[test_count++] = (struct test){ name, body };
}

void check_equal(long long actual, long long expected, const char *what, const char *file,
		 int line)
{
	if (actual == expected)
		return;
	printf("# %s:%d: %s is %lld, not %lld (errno %d)\n", file, line, what, actual, expected,
	       errno);
	_exit(EXIT_FAILURE);
}

void skip_test(const char *reason)
{
	printf("# %s\n", reason);
	_exit(EXIT_SKIP);
}

/* A task that has been reaped may still be closing its files. */
static bool table_empties(void)
{
	int tries;

	for (tries = 0; tries < 1000 && count_sessions(); tries++)
		usleep(10000);
	if (count_sessions())
		printf("# sessions are left in the table\n");
	return !count_sessions();
}

static int run_alone(const struct test *test)
{
	long long max_ends = read_number(MAX_ENDS), max_bytes = read_number(MAX_BYTES);
	pid_t pid = fork();
	int status;

	if (!pid) {
		setpgid(0, 0);
		alarm(TEST_SECONDS);
		test->body();
		_exit(EXIT_SUCCESS);
	}
	status = reap(pid);
	kill(-pid, SIGKILL);
	while (wait(NULL) > 0)
		;

	write_number(MAX_ENDS, max_ends);
	write_number(MAX_BYTES, max_bytes);
	if (status < 0)
		printf("# killed by signal %d\n", -status);
	return table_empties() ? status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	int i, chosen = 0, failures = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	printf("TAP version 13\n");
	if (!getenv("HDC_VM")) {
		printf("1..0 # SKIP these tests unload the module: run them under scripts/vm\n");
		return EXIT_SKIP;
	}

	for (i = 0; i < test_count; i++)
		if (argc < 2 || strstr(tests[i].name, argv[1]))
			tests[chosen++] = tests[i];
	printf("1..%d\n", chosen);

	CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
	for (i = 0; i < chosen; i++) {
		int status = run_alone(&tests[i]);
		bool failed = status != EXIT_SUCCESS && status != EXIT_SKIP;

		printf("%s %d %s%s\n", failed ? "not ok" : "ok", i + 1, tests[i].name,
		       status == EXIT_SKIP ? " # SKIP" : "");
		failures += failed;
	}
	return failures || !chosen ? EXIT_FAILURE : EXIT_SUCCESS;
}
