#include "cell/daemon/on_demand.h"

#include "common/base/memory.h"

#include <dlfcn.h>

void *on_demand_find(const char *library, const char *name, char **error)
{
    if (*error != NULL) return NULL;
    void *handle = dlopen(library, RTLD_NOW);
    void *function = handle != NULL ? dlsym(handle, name) : NULL;
    if (function == NULL)
        *error = memory_format("%s; install the package of %s", dlerror(), library);
    return function;
}
