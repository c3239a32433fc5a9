/* Each thread's last failure, and the library's other plain facts. */
#include "client/shell/shell.h"
#include "common/base/clock.h"
#include "common/base/escape.h"
#include "common/wire/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* No options struct will grow to this, so a larger size was never set. */
#define LARGEST_OPTIONS 4096

static _Thread_local char message[2 * PAWL_MAX_PATH];

enum pawl_status shell_fail_with(enum pawl_status status, const char *text)
{
    size_t size = strnlen(text, sizeof message - 1);
    memmove(message, text, size);
    message[size] = '\0';
    return status;
}

enum pawl_status shell_fail(enum pawl_status status, const char *format, ...)
{
    char raw[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    char *escaped = escape_copy(text_of(raw));
    shell_fail_with(status, escaped);
    free(escaped);
    return status;
}

enum pawl_status shell_read_options(void *copy, size_t size, const void *options)
{
    memset(copy, 0, size);
    if (options == NULL) return PAWL_OK;
    size_t given = *(const size_t *)options;
    if (given < sizeof given || given > LARGEST_OPTIONS || given % sizeof(uint32_t) != 0)
        return shell_fail(PAWL_INVALID, "set the options' `size` to the size of their struct");
    for (size_t i = size; i < given; i++)
        if (((const uint8_t *)options)[i] != 0)
            return shell_fail(PAWL_UNSUPPORTED,
                              "an option is newer than libpawl " PAWL_RELEASE ": upgrade it");
    memcpy(copy, options, given < size ? given : size);
    return PAWL_OK;
}

const char *pawl_message(void)
{
    return message;
}

const char *pawl_status_name(enum pawl_status status)
{
    return status_name(status);
}

const char *pawl_status_description(enum pawl_status status)
{
    return status_description(status);
}

const char *pawl_version(void)
{
    return PAWL_RELEASE;
}

uint64_t pawl_now_ms(void)
{
    return clock_now_ms();
}
