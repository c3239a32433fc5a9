/* Preloaded, it resolves NAME.test to the numeric address in the file $PAWL_TEST_NAMES/NAME.test.
 * With no such file the look-up fails, and if the file is a FIFO it hangs. */
#include <dlfcn.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__attribute__((visibility("default"))) int getaddrinfo(const char *name, const char *service,
                                                       const struct addrinfo *req,
                                                       struct addrinfo **pai)
{
    __typeof__(&getaddrinfo) real = dlsym(RTLD_NEXT, "getaddrinfo");
    const char *folder = getenv("PAWL_TEST_NAMES");
    if (folder == NULL || name == NULL || strstr(name, ".test") == NULL ||
        (req->ai_flags & AI_NUMERICHOST) != 0)
        return real(name, service, req, pai);

    char path[PATH_MAX];
    char address[64];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (file == NULL) return EAI_NONAME;
    char *line = fgets(address, sizeof address, file);
    fclose(file);
    return line != NULL ? real(address, service, req, pai) : EAI_NONAME;
}
