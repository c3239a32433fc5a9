#include "cell/store/problem.h"

#include "common/base/memory.h"

#include <errno.h>
#include <string.h>

char *folder_damaged(const char *path, const char *cause)
{
    return memory_format(
        "the data folder %s cannot be used: %s. Replace this replica with `pawl cell replace`. Do "
        "not format it again or put back an older copy: it would forget what it has promised.",
        path, cause);
}

char *folder_unusable(struct folder_problems *problems, const char *action, const char *cause)
{
    problems->may_pass = true;
    return memory_format("cannot %s the data folder %s: %s. Free some space, or repair the disk or "
                         "the permissions, and try again; nothing acknowledged has been lost.",
                         action, problems->path, cause);
}

char *folder_failed_call(struct folder_problems *problems, const char *action)
{
    return folder_unusable(problems, action, strerror(errno));
}
