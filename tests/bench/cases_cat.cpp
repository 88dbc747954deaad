// SPDX-License-Identifier: GPL-2.0 OR MIT
// A pipeline through `hdcctl cat` at both ends, beside one through cat(1) and a named pipe.
#include "bench/workloads.hpp"

#include <cstdio>
#include <unistd.h>

namespace bench {
namespace {

// The leader writes to one command's input, and its partner reads the other's output.
struct Pipeline {
    Pipeline(const Meeting &meeting, const std::string &writer, const std::string &reader)
    {
        setenv("NAME", meeting.name.c_str(), 1);
        FILE *stream = meeting.leader ? popen(writer.c_str(), "we") : popen(reader.c_str(), "re");
        if (!stream)
            die("cannot start a pipeline");
        fd = fileno(stream);
    }

    void send(const void *data, size_t size) const
    {
        if (write(fd, data, size) != static_cast<ssize_t>(size))
            die("write");
    }

    void recv(void *buffer, size_t size) const
    {
        for (size_t done = 0; done < size;) {
            const ssize_t more = read(fd, static_cast<std::byte *>(buffer) + done, size - done);
            if (more <= 0)
                die("read");
            done += more;
        }
    }

    int fd;
};

Case pipelines(size_t size)
{
    const auto through = [=](std::string name, std::string writer, std::string reader) {
        return copying<Pipeline>(name, Work::stream, size, writer, reader);
    };
    const std::string cat = HDCCTL " cat \"$NAME\"";
    const std::string fifo = "\"/tmp/$NAME\"";
    return {.name = "pipeline " + size_name(size),
            .work = Work::stream,
            .bytes = size,
            .contenders = {through("hdcctl cat", "sleep 0.2; " + cat + " >/dev/null",
                                   cat + " --listen </dev/null"),
                           through("cat", "sleep 0.2; cat >" + fifo,
                                   "mkfifo " + fifo + " && { rm " + fifo + "; cat; } <" + fifo)},
            .placement = Placement::unpinned,
            .round_ns = 10'000'000};
}

const Cases cases([] { return std::vector{pipelines(200), pipelines(9000), pipelines(300'000)}; });

} // namespace
} // namespace bench
