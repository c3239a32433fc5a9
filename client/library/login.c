#include "client/library/login.h"

#include "client/library/message.h"
#include "common/base/file.h"

#include <stdlib.h>

#define MAX_FILE_BYTES ((size_t)2 * PAWL_MAX_IDENTITIES * PAWL_MAX_ID)

/* Spaces stay, since a password may start or end with one. */
static enum pawl_status add_line(struct login *login, struct text line, const char *source,
                                 size_t number)
{
    if (line.size > 0 && line.data[line.size - 1] == '\r') line.size--;
    if (line.size == 0) return PAWL_OK;
    const char *colon = memchr(line.data, ':', line.size);
    if (colon == NULL || colon == line.data || !text_is_utf8(line))
        return library_fail(PAWL_BAD_CONFIG, "%s: line %zu must be user:password, in UTF-8", source,
                            number);
    if (line.size > PAWL_MAX_ID)
        return library_fail(PAWL_BAD_CONFIG, "%s: line %zu is over the limit of %d bytes", source,
                            number, PAWL_MAX_ID);
    if (login->count == PAWL_MAX_IDENTITIES)
        return library_fail(PAWL_BAD_CONFIG, "%s is over the limit of %d logins", source,
                            PAWL_MAX_IDENTITIES);
    login->credentials[login->count++] = (struct credential){TEXT("digest"), line};
    return PAWL_OK;
}

static enum pawl_status parse(struct login *login, const char *source)
{
    struct bytes rest = buffer_bytes(&login->text), mark = text_bytes(TEXT("\xEF\xBB\xBF"));
    if (bytes_start_with(rest, mark)) rest = bytes_after(rest, mark.size);
    for (size_t number = 1; rest.size > 0; number++) {
        const uint8_t *end = memchr(rest.data, '\n', rest.size);
        size_t size = end != NULL ? (size_t)(end - rest.data) : rest.size;
        enum pawl_status status =
            add_line(login, bytes_text(bytes_of(rest.data, size)), source, number);
        if (status != PAWL_OK) return status;
        rest = bytes_after(rest, size + (end != NULL));
    }
    if (login->count > 0) return PAWL_OK;
    return library_fail(PAWL_BAD_CONFIG, "%s has no login: write user:password in it", source);
}

static enum pawl_status read_text(struct login *login, const char *text, const char *source)
{
    if (text == NULL || text[0] == '\0') return PAWL_OK;
    buffer_append(&login->text, text, strlen(text));
    return parse(login, source);
}

enum pawl_status login_read(struct login *login, const char *given)
{
    if (given != NULL) return read_text(login, given, "the option `login`");
    const char *path = secure_getenv("PAWL_LOGIN_FILE");
    if (path == NULL || path[0] == '\0')
        return read_text(login, secure_getenv("PAWL_LOGIN"), "$PAWL_LOGIN");
    int error = file_read(path, MAX_FILE_BYTES, &login->text);
    if (error == 0) return parse(login, path);
    char *problem =
        memory_format("cannot read the login file %s: %s", path, file_error_text(error));
    enum pawl_status status = library_fail_to_read(problem, error);
    free(problem);
    return status;
}

void login_free(struct login *login)
{
    if (login->text.data != NULL) explicit_bzero(login->text.data, login->text.size);
    buffer_free(&login->text);
}
