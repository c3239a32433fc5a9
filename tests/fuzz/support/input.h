/* tests/fuzz/support/input.h: reads a fuzzer's input as a series of choices. Each call takes what
 * it needs off the front, and an input that has run out gives zeros. Most choices are small numbers
 * and the same few paths, so that messages get past the parsers and refer to each other; the rest
 * are anything at all. What is made borrows from the input and from `arena`. */
#pragma once

#include "common/wire/methods.h"

#define FUZZ_SECRET text_bytes(TEXT("0123456789abcdef")) /* It is one of the words. */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

uint8_t take_byte(struct bytes *input);
uint64_t take_number(struct bytes *input);
/* Up to 255 bytes, as they are. */
struct bytes take_raw(struct bytes *input);
struct bytes take_word(struct bytes *input);
/* Fills the fields that the schema names. */
void take_value(struct bytes *input, struct decoder *arena, const struct schema *schema,
                void *value);
struct request take_request(struct bytes *input, struct decoder *arena, enum method method);
/* Alters, cuts or extends what lies from `start` on. */
void take_damage(struct bytes *input, struct buffer *bytes, size_t start);
/* Fills an empty buffer with the value of a slot of the log. */
void take_batch(struct bytes *input, struct decoder *arena, struct buffer *batch);
