#include "tools/pawl/files/files.h"

#include "tools/pawl/frame/report.h"

#include <inttypes.h>

uint32_t stat_flag(const struct invocation *call)
{
    return option_given(call, "stat") ? PAWL_WITH_STAT : 0;
}

int require_revision(const struct invocation *call, struct pawl_session *session, const char *path)
{
    if (!option_given(call, "if-revision")) return EXIT_DONE;
    uint64_t expected = option_number(call, "if-revision", 0);
    struct pawl_call *answer;
    int status = report_status(pawl_node_stat(session, path, NULL, &answer));
    uint64_t found = pawl_call_result(answer)->stat->revision;
    pawl_call_free(answer);
    if (status != EXIT_DONE || (found == expected && expected != 0)) return status;
    return report(EXIT_NO, "%s is at revision %" PRIu64 ", not %" PRIu64 "; nothing was changed",
                  path, found, expected);
}
