#include "gateways/http/core/sessions/names.h"

#include "common/api/carried.h"
#include "common/base/duration.h"
#include "gateways/http/core/base/answer.h"

#include <inttypes.h>
#include <stdio.h>

#define MOST_ID_DIGITS 20
#define SECRET_DIGITS ((size_t)2 * PAWL_SECRET_SIZE)

static const char digits[16] = "0123456789abcdef";

struct text http_session_name(struct http_exchange *exchange, struct carried session)
{
    char *name = http_allocate(exchange, MOST_ID_DIGITS + 2 + SECRET_DIGITS);
    size_t size = (size_t)snprintf(name, MOST_ID_DIGITS + 2, "%" PRIu64 "-", session.session);
    for (size_t i = 0; i < PAWL_SECRET_SIZE; i++) {
        name[size++] = digits[session.secret.data[i] >> 4];
        name[size++] = digits[session.secret.data[i] & 15];
    }
    return (struct text){name, size};
}

static bool parse(struct text name, uint64_t *id, uint8_t secret[PAWL_SECRET_SIZE])
{
    if (name.size < SECRET_DIGITS + 2 || name.size > MOST_ID_DIGITS + 1 + SECRET_DIGITS)
        return false;
    const char *hex = name.data + name.size - SECRET_DIGITS;
    for (size_t i = 0; i < SECRET_DIGITS; i++) {
        const char *digit = memchr(digits, hex[i], sizeof digits);
        if (digit == NULL) return false;
        secret[i / 2] = (uint8_t)(secret[i / 2] << 4 | (digit - digits));
    }
    char number[MOST_ID_DIGITS + 1] = "";
    memcpy(number, name.data, name.size - SECRET_DIGITS - 1);
    return hex[-1] == '-' && number_parse(number, id) && *id != 0;
}

bool http_read_session_name(struct http_exchange *exchange, struct text name,
                            struct carried *session)
{
    uint8_t *secret = http_allocate(exchange, PAWL_SECRET_SIZE);
    *session = (struct carried){.secret = bytes_of(secret, PAWL_SECRET_SIZE)};
    return parse(name, &session->session, secret) ||
           http_refuse(exchange, PAWL_SESSION_EXPIRED,
                       "that names no session: send the whole \"session\" that POST /v1/sessions "
                       "gave");
}

bool http_read_session(struct http_exchange *exchange, struct carried *session)
{
    struct text name = exchange->headers[HTTP_PAWL_SESSION];
    struct text key = exchange->headers[HTTP_IDEMPOTENCY_KEY];
    if (name.data == NULL)
        return key.data == NULL ||
               http_refuse(exchange, PAWL_INVALID,
                           "an Idempotency-Key is kept in a session: send Pawl-Session too");
    if (key.data != NULL && (key.size == 0 || key.size > MAX_KEY_BYTES))
        return http_refuse(exchange, PAWL_INVALID, "an Idempotency-Key is 1 to %d bytes",
                           MAX_KEY_BYTES);
    if (!http_read_session_name(exchange, name, session)) return false;
    session->key = text_bytes(key);
    return true;
}

bool http_require_session(struct http_exchange *exchange, struct carried *session)
{
    if (exchange->headers[HTTP_PAWL_SESSION].data != NULL)
        return http_read_session(exchange, session);
    return http_refuse(exchange, PAWL_INVALID,
                       "this request needs the header Pawl-Session: POST /v1/sessions makes one");
}
