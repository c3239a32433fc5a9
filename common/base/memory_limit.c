#include "common/base/memory_limit.h"

#include "common/base/duration.h"
#include "common/base/file.h"
#include "common/base/memory.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

/* A host with many containers has a long table of mounts. */
#define MAX_FILE_BYTES ((size_t)16 << 20)

/* The caller frees the text, which is empty if the file cannot be read. */
static char *read_text(const char *folder, const char *name)
{
    char *path = memory_format("%s/%s", folder, name);
    struct buffer contents = {0};
    bool found = file_read(path, MAX_FILE_BYTES, &contents) == 0;
    char *text = memory_format("%s", found ? (const char *)contents.data : "");
    buffer_free(&contents);
    free(path);
    return text;
}

/* The number on the line that starts with `label`; UINT64_MAX for none, or for "max". */
static uint64_t read_limit(const char *folder, const char *name, const char *label)
{
    char *text = read_text(folder, name);
    uint64_t limit = UINT64_MAX;
    uint64_t number = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (strncmp(line, label, strlen(label)) == 0 && number_parse(line + strlen(label), &number))
            limit = number;
    }
    free(text);
    return limit;
}

static uint64_t limit_of_group(const char *folder)
{
    /* Past memory.high a process is slowed too much to serve. Version 1's memory.stat also covers
     * the ancestors that a container cannot see. */
    const uint64_t limits[] = {read_limit(folder, "memory.max", ""),
                               read_limit(folder, "memory.high", ""),
                               read_limit(folder, "memory.limit_in_bytes", ""),
                               read_limit(folder, "memory.stat", "hierarchical_memory_limit ")};
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < COUNT_OF(limits); i++) lowest = MIN(lowest, limits[i]);
    return lowest;
}

/* `root` is the cgroup that is mounted at `mount_point`. */
static uint64_t limit_under_mount(const char *mount_point, const char *root, const char *group)
{
    size_t root_size = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(group, root, root_size) != 0 ||
        (group[root_size] != '/' && group[root_size] != '\0'))
        return UINT64_MAX;
    char *folder = memory_format("%s%s", mount_point, group + root_size);
    uint64_t lowest = limit_of_group(folder);
    for (char *slash; (slash = strrchr(folder + strlen(mount_point), '/')) != NULL;) {
        *slash = '\0';
        uint64_t limit = limit_of_group(folder);
        lowest = MIN(lowest, limit);
    }
    free(folder);
    return lowest;
}

/* The table of mounts spells a space or a backslash as a backslash and three octal digits. */
static char *unescape(char *path)
{
    char *out = path;
    for (const char *in = path; *in != '\0'; in++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out++ = (char)(escaped ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        if (escaped) in += 3;
    }
    *out = '\0';
    return path;
}

/* `type` is that of the file system, as the table of mounts has it. */
static uint64_t limit_in_hierarchy(const char *process, const char *type, const char *group)
{
    char *mounts = read_text(process, "mountinfo");
    uint64_t lowest = UINT64_MAX;
    for (char *rest = mounts, *line; (line = strsep(&rest, "\n")) != NULL;) {
        if (strstr(line, type) == NULL) continue;
        char *fields[5]; /* The mount, its parent, the device, the root and the mount point. */
        for (size_t i = 0; i < COUNT_OF(fields); i++) fields[i] = strsep(&line, " ");
        if (fields[4] == NULL) continue;
        uint64_t limit = limit_under_mount(unescape(fields[4]), unescape(fields[3]), group);
        lowest = MIN(lowest, limit);
    }
    free(mounts);
    return lowest;
}

uint64_t memory_limit_of_cgroups(const char *process)
{
    char *groups = read_text(process, "cgroup");
    uint64_t lowest = UINT64_MAX;
    for (char *rest = groups, *line; (line = strsep(&rest, "\n")) != NULL;) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line == NULL || (*controllers != '\0' && strstr(controllers, "memory") == NULL))
            continue;
        const char *type = *controllers == '\0' ? " - cgroup2 " : " - cgroup ";
        uint64_t limit = limit_in_hierarchy(process, type, line);
        lowest = MIN(lowest, limit);
    }
    free(groups);
    return lowest;
}

static uint64_t resource_limit(int resource)
{
    struct rlimit limit;
    bool limited = getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return limited ? limit.rlim_cur : UINT64_MAX;
}

struct memory_limits memory_limits_find(void)
{
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    struct memory_limits limits = {
        .physical = (uint64_t)sysconf(_SC_PHYS_PAGES) * page_bytes,
        .cgroup = memory_limit_of_cgroups("/proc/self"),
        .data = resource_limit(RLIMIT_DATA),
        .address_space = resource_limit(RLIMIT_AS),
    };
    if (limits.address_space == UINT64_MAX) return limits;
    char *pages = read_text("/proc/self", "statm");
    uint64_t mapped = strtoull(pages, NULL, 10) * page_bytes;
    limits.address_space -= MIN(mapped, limits.address_space);
    free(pages);
    return limits;
}
