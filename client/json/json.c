#include "client/json/json.h"

#include "common/base/escape.h"
#include "common/base/invariant.h"
#include "common/base/memory.h"

#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>

static void put(json_t *object, const char *key, json_t *value)
{
    int failed = json_object_set_new(object, key, value);
    INVARIANT(!failed);
}

void json_put_number(json_t *object, const char *key, uint64_t number)
{
    put(object, key,
        number <= INT64_MAX ? json_integer((json_int_t)number) : json_sprintf("%" PRIu64, number));
}

void json_put_span(json_t *object, const char *key, struct text text)
{
    if (text_is_utf8(text)) {
        put(object, key, json_stringn_nocheck(text.size > 0 ? text.data : "", text.size));
        return;
    }
    char *safe = escape_copy(text);
    put(object, key, json_string(safe));
    free(safe);
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    if (text != NULL)
        json_put_span(object, key, text_of(text));
    else
        put(object, key, json_null());
}

void json_put_flag(json_t *object, const char *key, bool flag)
{
    put(object, key, json_boolean(flag));
}

void json_put_value(json_t *object, struct bytes contents)
{
    if (text_is_utf8(bytes_text(contents))) {
        put(object, "value",
            json_stringn_nocheck(contents.size > 0 ? (const char *)contents.data : "",
                                 contents.size));
        return;
    }
    unsigned char *encoded = memory_allocate((contents.size + 2) / 3 * 4 + 1);
    EVP_EncodeBlock(encoded, contents.data, (int)contents.size);
    put(object, "value_base64", json_string((const char *)encoded));
    free(encoded);
}

bool json_decode_base64(struct text text, struct buffer *bytes)
{
    bytes->size = 0;
    uint8_t *room = buffer_reserve(bytes, text.size + 1);
    EVP_ENCODE_CTX *decoder = EVP_ENCODE_CTX_new();
    int size = 0;
    int last = 0;
    if (decoder != NULL) EVP_DecodeInit(decoder);
    /* OpenSSL takes "-" for the end of a PEM block, and would drop the rest in silence. */
    bool is_sound =
        decoder != NULL && memchr(text.data, '-', text.size) == NULL &&
        EVP_DecodeUpdate(decoder, room, &size, (const uint8_t *)text.data, (int)text.size) >= 0 &&
        EVP_DecodeFinal(decoder, room + size, &last) >= 0;
    bytes->size = (size_t)size + (size_t)last;
    EVP_ENCODE_CTX_free(decoder);
    return is_sound;
}
