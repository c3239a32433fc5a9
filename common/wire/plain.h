/* common/wire/plain.h: decodes in one pass a value that is laid out as codec_encode writes it. It
 * judges nothing: for any other input, valid or not, the caller goes on to the general decoder,
 * which takes three passes. Where both succeed, they give the same value. */
#pragma once

#include "common/wire/codec.h"

/* Takes a value off the front of `rest`. If it returns false, `rest` is as it was and `value` is
 * garbage. */
bool plain_read(struct decoder *decoder, struct bytes *rest, const struct schema *schema,
                void *value);
/* As frame_scan and decoder_unpack together, for the value at the start of `input`. Returns its
 * size, or zero if it is unusual or has not all come: then it has taken no memory. */
size_t plain_unpack(struct decoder *decoder, struct bytes input, msgpack_object *object);
