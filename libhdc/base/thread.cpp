// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/thread.hpp"

#include "base/mapping.hpp"

#include <csignal>
#include <dlfcn.h>
#include <link.h>
#include <memory>
#include <span>

namespace hdc {
namespace {

constexpr size_t kSmallStack = 256 * kKiB;

struct Launch {
    const char *name;
    std::function<void()> body;
};

// glibc takes the thread-local variables out of the stack, so they are added to this.
size_t small_stack_size = kSmallStack;

// Of the library that holds this code, while that could be unloaded.
std::atomic<const char *> plugin_path;

bool is_never_unloaded(const dl_phdr_info &object, const ElfW(Phdr) & dynamic)
{
    for (auto *entry = reinterpret_cast<const ElfW(Dyn) *>(object.dlpi_addr + dynamic.p_vaddr);
         entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == DT_FLAGS_1)
            return entry->d_un.d_val & DF_1_NODELETE;
    return false;
}

int inspect(dl_phdr_info *object, size_t, void *)
{
    const uintptr_t own_address = reinterpret_cast<uintptr_t>(&plugin_path) - object->dlpi_addr;
    bool is_own = false;
    bool is_plugin = object->dlpi_name && *object->dlpi_name;
    for (const auto &segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
        if (segment.p_type == PT_TLS)
            small_stack_size += round_up(segment.p_memsz + segment.p_align, page_size());
        else if (segment.p_type == PT_LOAD)
            is_own |= own_address - segment.p_vaddr < segment.p_memsz;
        else if (segment.p_type == PT_DYNAMIC)
            is_plugin &= !is_never_unloaded(*object, segment);
    }
    if (is_own && is_plugin)
        plugin_path = object->dlpi_name;
    return 0;
}

// At load, because in a forked child the lock on the list of libraries may be taken for good.
[[gnu::constructor(kFirstConstructor)]] void inspect_libraries()
{
    dl_iterate_phdr(inspect, nullptr);
}

void *run(void *argument)
{
    const std::unique_ptr<Launch> launch(static_cast<Launch *>(argument));
    pthread_setname_np(pthread_self(), launch->name);
    launch->body();
    return nullptr;
}

} // namespace

Result<Thread> Thread::start(const char *name, Stack stack, std::function<void()> body)
{
    std::unique_ptr<Launch> launch(new (std::nothrow) Launch{name, std::move(body)});
    if (!launch)
        return fail_plainly(ENOMEM, "out of memory");
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (stack == Stack::small)
        pthread_attr_setstacksize(&attributes, small_stack_size);
    size_t stack_size = 0;
    pthread_attr_getstacksize(&attributes, &stack_size);

    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    Thread thread;
    int code = pthread_create(&thread.handle_, &attributes, run, launch.get());
    // A tunable of glibc can reserve more for thread-local variables.
    if (code == EINVAL)
        code = pthread_create(&thread.handle_, nullptr, run, launch.get());
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    pthread_attr_destroy(&attributes);
    if (code != 0)
        return fail(ENOMEM,
                    "cannot start a thread with a stack of %zu bytes; raise RLIMIT_NPROC (ulimit "
                    "-u), the cgroup's pids.max, RLIMIT_AS (ulimit -v) or, under mlockall, "
                    "RLIMIT_MEMLOCK (ulimit -l)",
                    stack_size);
    std::ignore = launch.release();
    return thread;
}

void Thread::join() const
{
    const NoCancel no_cancel;
    pthread_join(handle_, nullptr);
}

// The new thread cannot do this itself: a plugin's constructor, which may be waiting for it, holds
// the dynamic linker's lock. musl never unloads anything.
void stay_loaded()
{
#ifdef __GLIBC__
    const char *path = plugin_path.exchange(nullptr);
    if (!path)
        return;
    // Naming dlopen() would make the linker warn about every static program.
    const NoCancel no_cancel;
    if (const auto open =
            reinterpret_cast<void *(*)(const char *, int)>(dlsym(RTLD_DEFAULT, "dlopen")))
        open(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
#endif
}

} // namespace hdc
