// SPDX-License-Identifier: GPL-2.0 OR MIT
// Usage: host PLUGIN STAY
// A thread uses the plugin that exchange.c makes, unloads it, and exits. Then the process forks.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void *use_plugin(void *arguments)
{
    char **argv = arguments;
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) {
        puts(dlerror());
        _exit(1);
    }
    ((void (*)(int))dlsym(plugin, "exchange"))(argv[2][0] == '1');
    dlclose(plugin);
    puts(dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD) ? "still loaded" : "unloaded");
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t user;
    int status = -1;
    if (argc != 3 || pthread_create(&user, NULL, use_plugin, argv) || pthread_join(user, NULL))
        return 2;
    if (fork() == 0)
        _exit(0);
    wait(&status);
    return status != 0;
}
