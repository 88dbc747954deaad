// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/child.hpp"

#include <cstring>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace hdcctl {

Descriptor watch_exit(pid_t pid)
{
    Descriptor process(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
    if (!process)
        fail_system(fmt::format("watch process {}", pid));
    return process;
}

Child::Child(const std::function<void()> &body) : pid_(fork())
{
    if (pid_ < 0)
        fail_system("start a process");
    if (pid_ > 0) {
        exited_ = watch_exit(pid_);
        return;
    }
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    try {
        body();
    } catch (const std::exception &error) {
        complain(error.what());
        _exit(EXIT_FAILURE);
    }
    _exit(EXIT_SUCCESS);
}

Child::~Child()
{
    if (pid_ > 0) {
        kill(pid_, SIGKILL);
        wait();
    }
}

int Child::wait()
{
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void execute(const std::vector<std::string> &command)
{
    std::vector<char *> words(command.size() + 1);
    for (size_t index = 0; index < command.size(); index++)
        words[index] = const_cast<char *>(command[index].c_str());
    sigset_t none;
    sigemptyset(&none);
    pthread_sigmask(SIG_SETMASK, &none, nullptr);
    execvp(words[0], words.data());
    const int error = errno;
    complain(fmt::format("cannot run {}: {}", command[0], std::strerror(error)));
    _exit(error == ENOENT ? 127 : 126);
}

std::string output_of(const std::vector<std::string> &command)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        fail_system("create a pipe");
    const Descriptor reader(ends[0]);
    Descriptor writer(ends[1]);
    const Child child([&] {
        dup2(writer.get(), STDOUT_FILENO);
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO);
        execute(command);
    });
    writer = Descriptor();
    return read_to_end(reader.get()).value_or("");
}

std::string find_program(const std::string &name)
{
    const auto runnable = [](const std::string &path) {
        struct stat file{};
        return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) &&
               access(path.c_str(), X_OK) == 0;
    };
    if (name.contains('/'))
        return runnable(name) ? name : "";
    for (const std::string &directory : split(std::getenv("PATH") ?: "/bin:/usr/bin", ':'))
        if (std::string path = fmt::format("{}/{}", directory, name); runnable(path))
            return path;
    return "";
}

} // namespace hdcctl
