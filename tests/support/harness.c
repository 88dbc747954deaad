// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "support/harness.h"

#include <errno.h>
#include <fnmatch.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TESTS = 128, EXIT_USAGE = 2, EXIT_SKIP = 77 };

static struct test {
    const char *name;
    void (*body)(void);
} tests[MAX_TESTS];
static int test_count;
static bool in_test;

void register_test(const char *name, void (*body)(void))
{
    CHECK(test_count < MAX_TESTS);
    tests[test_count++] = (struct test){name, body};
}

void fail_test(long long actual, long long expected, const char *what, const char *file, int line)
{
    printf("%s:%d: %s is %lld, not %lld (errno %d)\n", file, line, what, actual, expected, errno);
    // The test's other processes may be waiting for this one.
    if (in_test)
        kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

void skip_test(const char *reason)
{
    printf("Skipped: %s\n", reason);
    _exit(EXIT_SKIP);
}

int reap(pid_t pid)
{
    int status;

    CHECK(pid > 0);
    while (waitpid(pid, &status, 0) < 0)
        CHECK_EQ(errno, EINTR);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void kill_and_reap(pid_t pid)
{
    CHECK(pid > 0);
    CHECK_OK(kill(pid, SIGKILL));
    CHECK_EQ(reap(pid), -SIGKILL);
}

/* `patterns` has `length` bytes of wildcard patterns, with colons between them. */
static bool matches_any(const char *name, const char *patterns, size_t length)
{
    char *copy = strndup(patterns, length), *rest = copy;
    bool found = false;

    while (rest && !found)
        found = fnmatch(strsep(&rest, ":"), name, 0) == 0;
    free(copy);
    return found;
}

/* A filter has the patterns to run, and after a minus those to leave out. */
static bool passes_filter(const char *name, const char *filter)
{
    const size_t minus = strcspn(filter, "-");

    return (minus == 0 || matches_any(name, filter, minus)) &&
           !(filter[minus] && matches_any(name, filter + minus + 1, strlen(filter + minus + 1)));
}

static int run_alone(const struct test *test)
{
    set_up_test();
    const pid_t pid = fork();
    if (pid == 0) {
        CHECK_OK(setpgid(0, 0));
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        in_test = true;
        test->body();
        exit(EXIT_SUCCESS);
    }
    const int status = reap(pid);
    kill(-pid, SIGKILL);
    while (wait(NULL) > 0) {
    }
    if (status < 0)
        printf("Ended by signal %d\n", -status);
    return tear_down_test() ? status : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {{"gtest_list_tests", no_argument, NULL, 'l'},
                                            {"gtest_filter", required_argument, NULL, 'f'},
                                            {0}};
    const char *filter = getenv("GTEST_FILTER");
    int passed = 0, failed = 0;
    bool listing = false;

    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == 'l')
            listing = true;
        else if (option == 'f')
            filter = optarg;
        else
            return EXIT_USAGE;
    }

    setvbuf(stdout, NULL, _IOLBF, 0);
    // So that run_alone() can wait for the processes that a test leaves behind.
    CHECK_OK(prctl(PR_SET_CHILD_SUBREAPER, 1));
    for (const struct test *test = tests; test < tests + test_count; test++) {
        if (filter && !passes_filter(test->name, filter))
            continue;
        if (listing) {
            printf("  %s\n", test->name);
            continue;
        }
        const int status = run_alone(test);
        const bool skipped = status == EXIT_SKIP;
        passed += status == 0;
        failed += status != 0 && !skipped;
        printf("%s: %s\n", status == 0 ? "ok" : skipped ? "skipped" : "FAILED", test->name);
    }
    return failed ? EXIT_FAILURE : passed || listing ? EXIT_SUCCESS : EXIT_SKIP;
}
