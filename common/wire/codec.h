/* common/wire/codec.h: turns structs into MessagePack arrays and back, by a table of their fields.
 * Every message and stored record goes through it. Fields are only ever appended: one that is
 * missing or nil decodes as zero, and one past those known is ignored, unless the schema is closed.
 * Decoded bytes and text point into the input, and decoded arrays into the decoder; both last until
 * the input goes or the decoder is cleared. Decoding checks types and ranges, not meaning. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/memory.h"
#include "common/wire/frame.h"

#include <msgpack.h>

enum field_type {
    FIELD_U64,
    FIELD_U32, /* Enums too. */
    FIELD_BOOL,
    FIELD_BYTES, /* Written as bin; str is accepted. From here on, types may borrow memory. */
    FIELD_TEXT,  /* A struct text, or two members that are laid out as one. */
    FIELD_STRUCT,
    FIELD_ARRAY, /* An ARRAY_OF. */
};

struct field {
    enum field_type type;
    size_t offset;
    const struct schema *schema; /* Of a struct, or of an array's items. */
    bool optional;               /* Left out while it and all later fields are zero or empty. */
};

enum schema_form {
    SCHEMA_OPEN,   /* Ignores unknown fields at the end. */
    SCHEMA_CLOSED, /* Refuses an unknown field that is set, which could be a newer guard. */
    SCHEMA_BARE,   /* A single field with no array around it. */
};

struct schema {
    enum schema_form form;
    size_t size; /* Of the struct. */
    const struct field *fields;
    size_t field_count;
};

/* clang-format off */
#define FIELD_TYPE(type, member)                                                                   \
    _Generic(((type *)0)->member, uint64_t: FIELD_U64, uint32_t: FIELD_U32, bool: FIELD_BOOL,      \
             struct bytes: FIELD_BYTES, struct text: FIELD_TEXT)
#define FIELD(type, member) {FIELD_TYPE(type, member), offsetof(type, member), NULL}
#define OPTIONAL_FIELD(type, member) {FIELD_TYPE(type, member), offsetof(type, member), NULL, true}
#define OPTIONAL_STRUCT_FIELD(type, member, schema) {FIELD_STRUCT, offsetof(type, member), &(schema), true}
#define OPTIONAL_ARRAY_FIELD(type, member, schema) {FIELD_ARRAY, offsetof(type, member), &(schema), true}
#define STRUCT_FIELD(type, member, schema) {FIELD_STRUCT, offsetof(type, member), &(schema)}
#define ARRAY_FIELD(type, member, schema) {FIELD_ARRAY, offsetof(type, member), &(schema)}
/* An initializer, at file scope: const struct schema s = SCHEMA(SCHEMA_OPEN, struct x, FIELD(...)); */
#define SCHEMA(form, type, ...)                                                                    \
    {form, sizeof(type), (const struct field[]){__VA_ARGS__},                                      \
     sizeof((const struct field[]){__VA_ARGS__}) / sizeof(struct field)}
/* clang-format on */

/* Items of arrays of plain values. */
extern const struct schema u64_schema;
extern const struct schema bytes_schema;
extern const struct schema text_schema;

/* Appends `value`. */
void codec_encode(struct buffer *out, const struct schema *schema, const void *value);
/* How many fields that writes. */
size_t codec_field_count(const struct schema *schema, const void *value);
/* A msgpack-c packer that appends to `out`, for envelopes. */
msgpack_packer codec_packer(struct buffer *out);

/* Copies all that `value` borrows into `room`, and points `value` at the copies, so that it can
 * outlive its input. `room` has codec_borrowed_size bytes, and is aligned like a pointer. */
void codec_copy_borrowed(const struct schema *schema, void *value, void *room);
size_t codec_borrowed_size(const struct schema *schema, const void *value);

/* Memory for decoded values. One serves a whole thread: clear it after each message. */
struct decoder {
    msgpack_zone zone;
};

void decoder_init(struct decoder *decoder);
void decoder_clear(struct decoder *decoder);
void decoder_free(struct decoder *decoder);
/* Zeroed memory that lasts until the decoder is cleared. */
void *decoder_allocate(struct decoder *decoder, size_t size);
/* Unpacks a frame that frame_scan found complete. False if it nests too deeply. */
bool decoder_unpack(struct decoder *decoder, struct bytes frame, msgpack_object *object);
/* Fills `value`, zeroing it first. False if `object` does not fit the schema. */
bool decoder_convert(struct decoder *decoder, const msgpack_object *object,
                     const struct schema *schema, void *value);
/* Scans, unpacks and converts `input`, which must be exactly one value: a stored record, say. */
bool decoder_read(struct decoder *decoder, struct bytes input, const struct schema *schema,
                  void *value);
