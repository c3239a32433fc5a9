#include "common/net/failure.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void net_fail(struct net_failure *failure, enum net_cause cause, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->message, sizeof failure->message, format, arguments);
    va_end(arguments);
    failure->cause = cause;
}

void net_fail_with_errno(struct net_failure *failure, int error)
{
    enum net_cause cause = NET_UNREACHABLE;
    if (error == ECONNREFUSED) cause = NET_REFUSED;
    if (error == ECONNRESET || error == EPIPE) cause = NET_CLOSED;
    net_fail(failure, cause, "%s", strerror(error));
    failure->message[0] = (char)tolower((unsigned char)failure->message[0]);
}
