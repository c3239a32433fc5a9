/* tools/pawl/data/reader.h: what the readers of an import's formats share. Malformed input fails
 * the stream and ends the reading. An entry that cannot be a node is an obstacle, and it goes on.
 */
#pragma once

#include "tools/pawl/data/access.h"
#include "tools/pawl/data/json_stream.h"
#include "tools/pawl/data/obstacles.h"
#include "tools/pawl/data/spool.h"

struct reader {
    struct json_stream stream;
    const char *top; /* Where the input goes in the cell. */
    struct spool *spool;
    struct obstacles *obstacles;
    struct access_rules *rules;

    uint64_t skipped;
    uint64_t flags_dropped; /* Keys of Consul that had flags. */
    char *namespace;        /* Of Consul's last key, with its partition. */
    bool has_acls;
    struct buffer path, key, contents, list; /* Of the entry that is being read. */
};

/* Spools the entry at `relative`, which is empty for the top. `label` is the input's name for it.
 */
void reader_add(struct reader *reader, struct text label, struct text relative,
                struct import_entry *entry);
/* Empty if the value is NULL or null. Any other type fails the stream. */
struct text reader_text(struct reader *reader, const json_t *value, const char *key);
/* Replaces `bytes` by what the value holds in base64. */
void reader_base64(struct reader *reader, const json_t *value, const char *key,
                   struct buffer *bytes);
void reader_free(struct reader *reader);
