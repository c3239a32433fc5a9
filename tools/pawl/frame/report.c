#include "tools/pawl/frame/report.h"

#include <pawl.h>

/* The library's messages carry remedies too; these are the ones that only a command can offer. */
static const char *remedy_for(enum pawl_status status)
{
    switch (status) {
    case PAWL_NOT_SENT:
        return "; \"pawl status\" shows each replica";
    case PAWL_PENDING:
    case PAWL_OUTCOME_UNKNOWN:
        return "; the outcome is unknown, so look before you repeat it";
    default:
        return "";
    }
}

int report_status(enum pawl_status status)
{
    if (status == PAWL_OK) return EXIT_DONE;
    return report(exit_status_of(status), "%s%s", pawl_message(), remedy_for(status));
}
