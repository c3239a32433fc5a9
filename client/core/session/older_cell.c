#include "client/core/session/older_cell.h"

#include "common/api/methods.h"

/* The release has no status of its own for these, so they are known by how its messages begin. */
#define UNKNOWN_FIELD "the parameters do not fit the method"
static const char *const refusals[] = {UNKNOWN_FIELD, "flags 0x", "unknown lifetime ",
                                       "unknown operation "};

static bool says(struct failure failure, const char *start)
{
    return failure.status == PAWL_INVALID &&
           bytes_start_with(text_bytes(failure.message), text_bytes(text_of(start)));
}

struct failure older_cell_failure(void)
{
    return client_failure(PAWL_UNSUPPORTED, "the cell still runs at a version that cannot do this: "
                                            "upgrade and start every replica");
}

struct failure older_cell_explain(struct failure failure)
{
    for (size_t i = 0; i < COUNT_OF(refusals); i++)
        if (says(failure, refusals[i])) return older_cell_failure();
    return failure;
}

bool older_cell_could_not_read(const struct client_outcome *outcome)
{
    return says(outcome->failure, UNKNOWN_FIELD) ||
           (outcome->failure.status == PAWL_UNSUPPORTED &&
            methods[outcome->method].least_version > CELL_VERSION_1);
}
