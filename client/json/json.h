/* client/json/json.h: building the objects that --json prints and the HTTP gateway serves. Each
 * call adds one field to an object from json_object(), and none fails. */
#pragma once

#include "common/base/buffer.h"

#include <jansson.h>
#include <pawl_types.h>

/* Exact. Counters and revisions stay below 2^63; a number past that becomes a decimal string. */
void json_put_number(json_t *object, const char *key, uint64_t number);
/* Null for NULL. Text that is not UTF-8 is escaped as it would be on a terminal. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_span(json_t *object, const char *key, struct text text);
void json_put_flag(json_t *object, const char *key, bool flag);
/* "value", or "value_base64" if the contents are not UTF-8. */
void json_put_value(json_t *object, struct bytes contents);

/* Replaces `bytes`. False unless the text is base64 in the standard alphabet, with padding. */
bool json_decode_base64(struct text text, struct buffer *bytes);
