/* cell/core/storage/layout.h: the keys of a data folder and the form of a backup;
 * docs/internals/storage.md and docs/operate/backup.md describe both. The replicated state lives
 * under a generation, so that a snapshot can be written beside it and take its place in one write.
 */
#pragma once

#include "cell/core/machine/machine.h"
#include "cell/core/storage/format.h"
#include "cell/core/storage/record_list.h"

#define STORAGE_FORMAT 1
/* A folder's format from cell version 2. The first release reads the state before the cell version,
 * and without this would take the newer records for damage. */
#define FOLDER_FORMAT_2 2
#define FIRST_GENERATION 1
#define DEFAULT_HISTORY_BYTES ((size_t)16 << 20)
/* A value in the log that has each replica sum its state. No batch of entries can be equal to it,
 * because MessagePack never uses its first byte. */
#define CHECKSUM_MARKER text_bytes(TEXT("\xc1verify"))

/* A key's first byte. Start-up relies on their order. */
enum {
    KEY_FOLDER = 'f',
    KEY_GENERATION = 'g',
    KEY_INCARNATION = 'i',
    KEY_PAXOS = 'p',
    KEY_STATE = 's', /* Then a generation, then a state key. */
};

/* A state key's first byte. The header and the trailer are only in a backup. */
enum {
    STATE_BACKUP_HEADER = 'b',
    STATE_CONSENSUS = 'c',
    STATE_MACHINE = 'm',
    STATE_BACKUP_TRAILER = 'z',
};

#define KEY_OF(letter) bytes_of(&(const uint8_t){letter}, 1)
#define BACKUP_MAGIC text_bytes(TEXT("pawl backup\n"))

struct folder_record {
    uint32_t format;
    uint64_t cell;
    uint64_t lineage;
    uint32_t replica;
    uint32_t founding_version;
    bool joined;
    ARRAY_OF(struct paxos_founder) members;
};

extern const struct schema folder_schema;
extern const struct schema backup_header_schema;

/* Whether it goes to the store by the `write` effect, and not by `save`. No scan reads these. */
bool key_is_journaled(struct bytes key);

void layout_put_number(struct record_sink *sink, struct bytes key, uint64_t number);
/* False unless it is a number other than zero. */
bool layout_read_number(struct bytes value, uint64_t *number);

#define GENERATION_PREFIX_SIZE 9

struct state_prefix {
    uint8_t data[GENERATION_PREFIX_SIZE + 1];
};

struct state_prefix state_prefix(uint64_t generation);
/* What goes before a state key; and before a key of the machine's. */
struct bytes state_prefix_bytes(const struct state_prefix *prefix);
struct bytes state_prefix_machine(const struct state_prefix *prefix);

/* Whether it is one of the machine's, and the same on every replica: not history. */
bool state_key_is_shared(struct bytes state_key);

/* Extends a checksum over a sequence of records. It starts at zero. */
uint64_t digest_add(uint64_t digest, struct bytes key, struct bytes value);

/* Appends a backup to `file`: its header, its shared state keys in order, and its trailer. */
struct backup_writer {
    struct buffer *file;
    uint64_t digest;
};

struct backup_writer backup_write_header(struct buffer *file, struct backup_header header,
                                         const struct paxos_members *members);
void backup_write_record(struct backup_writer *writer, struct bytes key, struct bytes value);
void backup_write_trailer(struct backup_writer *writer);

/* Builds a state from its records, whether a disk, a peer or a backup holds them. */
struct state_loader {
    struct machine *machine; /* To keep it, take it and leave NULL. */
    struct buffer consensus; /* Empty if no slot has applied. */
    struct buffer last_key;
};

struct state_loader state_loader(const struct machine_settings *settings);
/* False if it is damaged or out of order. Finish with machine_finish_load. */
bool state_loader_add(struct state_loader *loader, struct bytes state_key, struct bytes value);
void state_loader_free(struct state_loader *loader);
