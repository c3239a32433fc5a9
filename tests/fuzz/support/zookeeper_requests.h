/* tests/fuzz/support/zookeeper_requests.h: makes ZooKeeper's requests from a fuzzer's input, as
 * input.h makes Pawl's. Most are well formed and about the same few nodes. */
#pragma once

#include "common/base/buffer.h"

/* Appends an opcode and its body. */
void take_zookeeper_request(struct bytes *input, struct buffer *out);
