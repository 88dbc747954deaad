// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tap.h"

#include <dirent.h>
#include <fnmatch.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>

enum { MAX_TESTS = 128, TIME_LIMIT_S = 45, SKIPPED = 77 };

static struct {
    const char *name;
    void (*body)(void);
} tests[MAX_TESTS];
static int test_count;

static _Atomic int *shared_step;
static _Atomic int signals_seen;
static int capture_fd;
static int real_stderr;

void add_test(const char *name, void (*body)(void))
{
    const char *filter = getenv("GTEST_FILTER");

    CHECK(test_count < MAX_TESTS);
    if (filter && fnmatch(filter, name, FNM_CASEFOLD) != 0)
        return;
    tests[test_count].name = name;
    tests[test_count++].body = body;
}

void fail_test(long long actual, long long expected, const char *what, const char *file, int line)
{
    printf("# %s:%d: %s is %lld, not %lld\n", file, line, what, actual, expected);
    kill(0, SIGKILL);
    _exit(EXIT_FAILURE);
}

void skip_test(void)
{
    _exit(SKIPPED);
}

pid_t start_child(void)
{
    const pid_t pid = fork();

    CHECK(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

pid_t end_child(void)
{
    _exit(EXIT_SUCCESS);
}

static int status_of(pid_t pid)
{
    int status = -1;

    while (waitpid(pid, &status, 0) < 0 && errno == EINTR) {
    }
    return status;
}

void join_child(pid_t pid)
{
    const int status = status_of(pid);

    if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
        skip_test();
    OK(status);
}

void kill_child(pid_t pid)
{
    OK(kill(pid, SIGKILL));
    EQ(status_of(pid), SIGKILL);
}

void reach_step(int step)
{
    *shared_step = step;
}

void await_step(int step)
{
    AWAIT(*shared_step >= step);
}

static bool is_asleep(pid_t tid)
{
    char text[512];

    snprintf(text, sizeof text, "/proc/%d/stat", tid);
    FILE *file = fopen(text, "re");
    CHECK(file && fgets(text, sizeof text, file));
    fclose(file);
    return strstr(text, ") S ") != NULL;
}

void await_asleep(pid_t tid)
{
    for (int in_a_row = 0; in_a_row < 3; usleep(300))
        in_a_row = is_asleep(tid) ? in_a_row + 1 : 0;
}

static void *run_blocked(void *argument)
{
    struct blocked *blocked = argument;

    blocked->tid = gettid();
    blocked->result = blocked->call(blocked->argument);
    blocked->error_number = errno;
    blocked->done = true;
    return NULL;
}

void start_blocked(struct blocked *blocked, int (*call)(void *), void *argument)
{
    *blocked = (struct blocked){.call = call, .argument = argument};
    OK(pthread_create(&blocked->thread, NULL, run_blocked, blocked));
    AWAIT(blocked->tid);
    await_asleep(blocked->tid);
    CHECK(!blocked->done);
}

int finish_blocked(struct blocked *blocked)
{
    OK(pthread_join(blocked->thread, NULL));
    return blocked->result;
}

static void count_signal(int number)
{
    (void)number;
    signals_seen++;
}

void start_signal_storm(void)
{
    const struct sigaction action = {.sa_handler = count_signal};
    const struct itimerval often = {{.tv_usec = 3000}, {.tv_usec = 3000}};

    OK(sigaction(SIGALRM, &action, NULL));
    OK(setitimer(ITIMER_REAL, &often, NULL));
}

void await_signals(int count)
{
    const int goal = signals_seen + count;

    AWAIT(signals_seen >= goal);
}

int64_t now_ms(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int open_descriptors(void)
{
    DIR *directory = opendir("/proc/self/fd");
    int count = 0;

    CHECK(directory);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

void limit_descriptors(int spare)
{
    struct rlimit limit;

    OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    if (spare >= 0) {
        const int lowest_free = dup(STDOUT_FILENO);
        close(lowest_free);
        limit.rlim_cur = lowest_free + spare;
    }
    OK(setrlimit(RLIMIT_NOFILE, &limit));
}

void capture_stderr(void)
{
    real_stderr = dup(STDERR_FILENO);
    capture_fd = memfd_create("stderr", MFD_CLOEXEC);
    EQ(dup2(capture_fd, STDERR_FILENO), STDERR_FILENO);
}

const char *captured_stderr(void)
{
    static char text[4096];
    const ssize_t size = pread(capture_fd, text, sizeof text - 1, 0);

    CHECK(size >= 0);
    text[size] = '\0';
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    close(capture_fd);
    return text;
}

static int remove_entry(const char *path, const struct stat *facts, int type, struct FTW *where)
{
    (void)facts, (void)type, (void)where;
    return remove(path);
}

static int run_test(const char *name, void (*body)(void))
{
    const struct timespec limit = {.tv_sec = TIME_LIMIT_S};
    char directory[] = "/tmp/hdc-ascend-XXXXXX";
    sigset_t child_signal;

    sigemptyset(&child_signal);
    sigaddset(&child_signal, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child_signal, NULL);
    CHECK(mkdtemp(directory));
    reach_step(0);

    const pid_t pid = start_child();
    if (pid == 0) {
        setpgid(0, 0);
        setenv("HDC_ASCEND_DIR", directory, 1);
        body();
        exit(EXIT_SUCCESS);
    }
    const bool hung = sigtimedwait(&child_signal, NULL, &limit) < 0;
    kill(-pid, SIGKILL);
    const int status = status_of(pid);
    nftw(directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    if (hung) {
        printf("Bail out! %s ran out of time\n", name);
        exit(EXIT_FAILURE);
    }
    return status;
}

int main(void)
{
    int failures = 0;

    setvbuf(stdout, NULL, _IOLBF, 0);
    shared_step = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    printf("TAP version 13\n1..%d\n", test_count);
    for (int i = 0; i < test_count; i++) {
        const int status = run_test(tests[i].name, tests[i].body);
        const bool skipped = WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED;

        failures += status != 0 && !skipped;
        printf("%s %d - %s%s\n", status == 0 || skipped ? "ok" : "not ok", i + 1, tests[i].name,
               skipped ? " # SKIP it needs privileges" : "");
    }
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
