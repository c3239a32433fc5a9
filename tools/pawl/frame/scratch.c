#include "tools/pawl/frame/scratch.h"

#include "common/base/memory.h"
#include "tools/pawl/frame/report.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *folder(void)
{
    const char *given = getenv("TMPDIR");
    return given != NULL && given[0] != '\0' ? given : P_tmpdir;
}

int scratch_open(FILE **file)
{
    char *name = memory_format("%s/.pawl-XXXXXX", folder());
    int descriptor = mkostemp(name, O_CLOEXEC);
    *file = descriptor >= 0 && unlink(name) == 0 ? fdopen(descriptor, "w+") : NULL;
    int error = errno;
    free(name);
    if (*file != NULL) return EXIT_DONE;
    if (descriptor >= 0) close(descriptor);
    return scratch_fail(error);
}

int scratch_fail(int error)
{
    return report(EXIT_NO,
                  "cannot keep a temporary copy in %s: %s; set TMPDIR to a folder that has room",
                  folder(), strerror(error));
}

void scratch_close_output_to_others(void)
{
    struct stat facts;
    if (fstat(STDOUT_FILENO, &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size == 0 &&
        facts.st_uid == geteuid())
        fchmod(STDOUT_FILENO, facts.st_mode & S_IRWXU);
}
