/* common/wire/plain.h: decodes in one pass a value that is laid out as codec_encode writes it. It
 * judges nothing: for any other input, valid or not, the caller goes on to the general decoder,
 * which takes three passes. Where both succeed, they give the same value. */
#pragma once

#include "common/wire/codec.h"

/* Takes a value off the front of `rest`. If it returns false, `rest` is as it was and `value` is
 * garbage. */
bool plain_read(struct decoder *decoder, struct bytes *rest, const struct schema *schema,
                void *value);
