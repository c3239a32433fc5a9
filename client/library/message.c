/* Each thread's last failure, and the library's other plain facts. */
#include "client/library/message.h"

#include "client/library/reserve.h"
#include "common/api/status.h"
#include "common/base/clock.h"
#include "common/base/escape.h"
#include "common/base/memory.h"
#include "common/base/thread.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* No options struct will grow to this, so a larger size was never set. */
#define LARGEST_OPTIONS 4096

#define MESSAGE_BYTES ((size_t)2 * PAWL_MAX_PATH)

/* Not _Thread_local: in a library loaded with dlopen, the C library would allocate that at its
 * first use, and end the process if it could not. */
static pthread_key_t message_key;
static bool has_message_key;

__attribute__((constructor)) static void make_message_key(void)
{
    has_message_key = pthread_key_create(&message_key, free) == 0;
}

/* NULL if this thread can have none. */
static char *message_buffer(void)
{
    if (!has_message_key) return NULL;
    char *buffer = pthread_getspecific(message_key);
    if (buffer != NULL) return buffer;
    buffer = memory_zeroed(MESSAGE_BYTES);
    if (pthread_setspecific(message_key, buffer) == 0) return buffer;
    free(buffer);
    return NULL;
}

enum pawl_status library_fail_with(enum pawl_status status, const char *text)
{
    char *message = message_buffer();
    if (message == NULL) return status;
    size_t size = strnlen(text, MESSAGE_BYTES - 1);
    memmove(message, text, size);
    message[size] = '\0';
    return status;
}

enum pawl_status library_fail(enum pawl_status status, const char *format, ...)
{
    char raw[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    char *escaped = escape_copy(text_of(raw));
    library_fail_with(status, escaped);
    free(escaped);
    return status;
}

enum pawl_status library_fail_to_start(int error)
{
    return library_fail(PAWL_SYSTEM_ERROR, "cannot start a client: %s",
                        error == ENOMEM ? OUT_OF_MEMORY_MESSAGE : thread_explain(error));
}

enum pawl_status library_fail_to_read(const char *problem, int error)
{
    if (error == EMFILE || error == ENFILE || error == ENOMEM) return library_fail_to_start(error);
    return library_fail(PAWL_BAD_CONFIG, "%s", problem);
}

enum pawl_status library_read_options(void *copy, size_t size, const void *options)
{
    memset(copy, 0, size);
    if (options == NULL) return PAWL_OK;
    size_t given = *(const size_t *)options;
    if (given < sizeof given || given > LARGEST_OPTIONS || given % sizeof(uint32_t) != 0)
        return library_fail(PAWL_INVALID, "set the options' `size` to the size of their struct");
    for (size_t i = size; i < given; i++)
        if (((const uint8_t *)options)[i] != 0)
            return library_fail(PAWL_UNSUPPORTED,
                                "an option is newer than libpawl " PAWL_RELEASE ": upgrade it");
    memcpy(copy, options, given < size ? given : size);
    return PAWL_OK;
}

const char *pawl_message(void)
{
    const char *message = message_buffer();
    return message != NULL ? message : "this process has no room for the library's message";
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
