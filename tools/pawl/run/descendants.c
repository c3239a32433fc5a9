#include "tools/pawl/run/descendants.h"

#include "common/base/buffer.h"
#include "common/base/memory.h"

#include <dirent.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct kinship {
    pid_t pid;
    pid_t parent;
};

bool descendants_visible(void)
{
    char name[16] = "";
    return readlink("/proc/self", name, sizeof name - 1) > 0 && strtol(name, NULL, 10) == getpid();
}

/* Zero if the process has gone. */
static pid_t parent_of(pid_t pid)
{
    char path[32], line[256];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0) return 0;
    ssize_t size = read(file, line, sizeof line - 1);
    close(file);
    if (size <= 0) return 0;
    line[size] = '\0';
    /* "PID (NAME) STATE PARENT ...", where the name may hold brackets of its own. */
    const char *name_end = strrchr(line, ')');
    size_t skipped = strlen(") S ");
    if (name_end == NULL || strlen(name_end) <= skipped) return 0;
    return (pid_t)strtol(name_end + skipped, NULL, 10);
}

static struct buffer read_every_kinship(void)
{
    struct buffer table = {0};
    DIR *folder = opendir("/proc");
    if (folder == NULL) return table;
    for (struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        struct kinship kinship = {.pid = (pid_t)strtol(entry->d_name, NULL, 10)};
        if (kinship.pid > 0) kinship.parent = parent_of(kinship.pid);
        if (kinship.parent > 0) buffer_append(&table, &kinship, sizeof kinship);
    }
    closedir(folder);
    return table;
}

static bool is_listed(struct pid_list list, pid_t pid)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] == pid) return true;
    return false;
}

struct pid_list descendants_list(struct pid_list spared)
{
    struct buffer table = read_every_kinship();
    struct kinship *kinships = (struct kinship *)table.data;
    size_t count = table.size / sizeof *kinships;
    struct pid_list found = {memory_allocate((count + 1) * sizeof(pid_t)), 0};

    pid_t parent = getpid();
    for (size_t visited = 0;; parent = found.items[visited++]) {
        for (size_t i = 0; i < count; i++) {
            if (kinships[i].parent != parent || is_listed(spared, kinships[i].pid)) continue;
            found.items[found.count++] = kinships[i].pid;
            kinships[i].parent = 0;
        }
        if (visited == found.count) break;
    }
    buffer_free(&table);
    return found;
}

void descendants_signal(struct pid_list descendants, int signal_number)
{
    for (size_t i = 0; i < descendants.count; i++) kill(descendants.items[i], signal_number);
}
