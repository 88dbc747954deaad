// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "fixture.h"

#include <dirent.h>
#include <ftw.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

static const char directory_pattern[] = "/tmp/hdc-ascend-XXXXXX";
static char test_directory[sizeof directory_pattern];
static _Atomic int *shared_step;
static _Atomic int signals_seen;
static int capture_fd;
static int real_stderr;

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

void join_child(pid_t pid)
{
    CHECK_OK(reap(pid));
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
    CHECK_OK(pthread_create(&blocked->thread, NULL, run_blocked, blocked));
    AWAIT(blocked->tid);
    await_asleep(blocked->tid);
    CHECK(!blocked->done);
}

int finish_blocked(struct blocked *blocked)
{
    CHECK_OK(pthread_join(blocked->thread, NULL));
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

    CHECK_OK(sigaction(SIGALRM, &action, NULL));
    CHECK_OK(setitimer(ITIMER_REAL, &often, NULL));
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

    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    if (spare >= 0) {
        const int lowest_free = dup(STDOUT_FILENO);
        close(lowest_free);
        limit.rlim_cur = lowest_free + spare;
    }
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
}

void capture_stderr(void)
{
    real_stderr = dup(STDERR_FILENO);
    capture_fd = memfd_create("stderr", MFD_CLOEXEC);
    CHECK_EQ(dup2(capture_fd, STDERR_FILENO), STDERR_FILENO);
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

void set_up_test(void)
{
    memcpy(test_directory, directory_pattern, sizeof directory_pattern);
    CHECK(mkdtemp(test_directory));
    CHECK_OK(setenv("HDC_ASCEND_DIR", test_directory, 1));
    shared_step = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared_step != MAP_FAILED);
}

bool tear_down_test(void)
{
    munmap((void *)shared_step, 1);
    return nftw(test_directory, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0;
}
