#include "common/base/memory_limit.h"
#include "tests/unit/scratch.h"

#include <sys/stat.h>

TestSuite(memory_limit, .timeout = 120, .init = scratch_enter, .fini = scratch_leave);

static void make_group(const char *folder, const char *file, const char *contents)
{
    mkdir(folder, 0700);
    char path[128];
    (void)snprintf(path, sizeof path, "%s/%s", folder, file);
    scratch_write(path, contents);
}

Test(memory_limit, version_2_gives_the_lowest_limit_of_a_group_and_its_ancestors)
{
    scratch_write("cgroup", "0::/system.slice/pawld.service\n");
    scratch_write("mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                               "30 22 0:26 / ./cgroup\\040two rw shared:4 - cgroup2 cgroup2 rw\n");
    make_group("cgroup two", "cgroup.procs", "");
    make_group("cgroup two/system.slice", "memory.max", "max\n");
    make_group("cgroup two/system.slice/pawld.service", "memory.max", "max\n");
    make_group("cgroup two/user.slice", "memory.max", "1000\n");
    cr_assert_eq(memory_limit_of_cgroups("."), UINT64_MAX);

    make_group("cgroup two/system.slice/pawld.service", "memory.max", "9000\n");
    cr_assert_eq(memory_limit_of_cgroups("."), 9000);
    make_group("cgroup two/system.slice", "memory.max", "8000\n");
    cr_assert_eq(memory_limit_of_cgroups("."), 8000);
    make_group("cgroup two/system.slice/pawld.service", "memory.high", "7000\n");
    cr_assert_eq(memory_limit_of_cgroups("."), 7000);
}

Test(memory_limit, a_container_with_its_own_namespace_finds_its_limit_at_the_mount_point)
{
    scratch_write("cgroup", "0::/\n");
    scratch_write("mountinfo", "30 22 0:26 / ./two ro - cgroup2 cgroup rw\n");
    make_group("two", "memory.max", "5000\n");
    cr_assert_eq(memory_limit_of_cgroups("."), 5000);
}

Test(memory_limit, version_1_counts_ancestors_that_a_container_cannot_see)
{
    scratch_write("cgroup", "5:cpu,cpuacct:/other\n4:memory:/docker/a:b\n0::/\n");
    scratch_write("mountinfo", "40 36 0:36 /docker/a:b ./one rw - cgroup cgroup rw,memory\n"
                               "41 36 0:36 /docker/a ./stranger rw - cgroup cgroup rw,memory\n");
    make_group("stranger", "memory.limit_in_bytes", "1000\n");
    make_group("one", "memory.limit_in_bytes", "6000\n");
    cr_assert_eq(memory_limit_of_cgroups("."), 6000);
    make_group("one", "memory.stat",
               "rss 7\nhierarchical_memory_limit 4000\nhierarchical_memsw_limit 8\n");
    cr_assert_eq(memory_limit_of_cgroups("."), 4000);
}

Test(memory_limit, a_host_without_cgroups_has_no_such_limit)
{
    cr_assert_eq(memory_limit_of_cgroups("."), UINT64_MAX);
}
