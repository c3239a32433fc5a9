#include "tools/pawl/frame/report.h"

#include <pawl.h>
#include <string.h>

/* The library's messages carry remedies too; these are the ones that only a command can offer. */
static const char *remedy_for(enum pawl_status status)
{
    switch (status) {
    case PAWL_NOT_SENT:
        return "; \"pawl status\" shows each replica";
    case PAWL_PENDING:
    case PAWL_OUTCOME_UNKNOWN:
        return "; the outcome is unknown, so look before you repeat it";
    case PAWL_DENIED:
    case PAWL_BAD_ACL_LIST:
        if (strstr(pawl_message(), "credential") == NULL) return "";
        return "; to log in, put user:password in the file that $PAWL_LOGIN_FILE names";
    default:
        return "";
    }
}

int report_status(enum pawl_status status)
{
    if (status == PAWL_OK) return EXIT_DONE;
    return report(exit_status_of(status), "%s%s", pawl_message(), remedy_for(status));
}
