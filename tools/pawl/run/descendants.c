#include "tools/pawl/run/descendants.h"

#include "common/base/buffer.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

bool descendants_visible(void)
{
    char name[16] = "";
    return readlink("/proc/self", name, sizeof name - 1) > 0 &&
           strtol(name, NULL, 10) == getpid() && access("/proc/thread-self/children", R_OK) == 0;
}

static bool is_listed(struct pid_list list, pid_t pid)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] == pid) return true;
    return false;
}

/* A thread that has gone has no children, so that is no failure. */
static bool add_children_of_thread(pid_t pid, pid_t thread, struct pid_list spared,
                                   struct buffer *found)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, thread);
    FILE *file = fopen(path, "re");
    if (file == NULL) return errno == ENOENT || errno == ESRCH;
    char *word = NULL;
    for (size_t size = 0; getdelim(&word, &size, ' ', file) > 0;) {
        pid_t child = (pid_t)strtol(word, NULL, 10);
        if (child > 0 && !is_listed(spared, child)) buffer_append(found, &child, sizeof child);
    }
    bool is_whole = feof(file) != 0;
    free(word);
    fclose(file);
    return is_whole;
}

/* False if the process exists and some of its children may be missing. */
static bool add_children(pid_t pid, struct pid_list spared, struct buffer *found)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *threads = opendir(path);
    if (threads == NULL) return kill(pid, 0) < 0 && errno == ESRCH;
    bool is_whole = true;
    for (struct dirent *entry; (entry = readdir(threads)) != NULL;) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0) is_whole &= add_children_of_thread(pid, thread, spared, found);
    }
    closedir(threads);
    return is_whole;
}

struct pid_list descendants_list(pid_t root, struct pid_list spared)
{
    if (!descendants_visible()) return (struct pid_list){.is_partial = true};
    struct buffer found = {0};
    bool is_whole = add_children(root, spared, &found);
    for (size_t i = 0; i < found.size / sizeof(pid_t); i++)
        is_whole &= add_children(((pid_t *)found.data)[i], spared, &found);
    return (struct pid_list){(pid_t *)found.data, found.size / sizeof(pid_t), !is_whole};
}

void descendants_signal(struct pid_list descendants, int signal_number)
{
    for (size_t i = 0; i < descendants.count; i++) kill(descendants.items[i], signal_number);
}

bool descendants_are_out_of_reach(void)
{
    struct pid_list descendants = descendants_list(getpid(), (struct pid_list){0});
    bool found = descendants.is_partial;
    for (size_t i = 0; i < descendants.count && !found; i++)
        found = kill(descendants.items[i], 0) < 0 && errno == EPERM;
    free(descendants.items);
    return found;
}
