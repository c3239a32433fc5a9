#include "handles/locks/outbox.h"

#include "common/api/sequencer.h"

#define KEPT_NOTICE_BYTES ((size_t)1024 * 1024)
#define REPORT_PAGE_HANDLES 64

void outbox_init(struct outbox *outbox, const struct tree *tree)
{
    *outbox = (struct outbox){.tree = tree};
    decoder_init(&outbox->arena);
}

void outbox_free(struct outbox *outbox)
{
    buffer_free(&outbox->notices);
    buffer_free(&outbox->delays);
    buffer_free(&outbox->backlogs);
    decoder_free(&outbox->arena);
    buffer_free(&outbox->scratch);
}

void outbox_clear(struct outbox *outbox)
{
    if (outbox->notices.size > 0) {
        buffer_clear(&outbox->notices, KEPT_NOTICE_BYTES);
        decoder_clear(&outbox->arena);
    }
    outbox->delays.size = 0;
    outbox->backlogs.size = 0;
}

struct text sequencer_of_holder(const struct tree *tree, const struct handle *holder,
                                struct buffer *storage)
{
    storage->size = 0;
    sequencer_write(storage, &(struct sequencer){
                                 .cell = tree->cell,
                                 .instance = handle_node(holder)->instance,
                                 .mode = holder->claim.mode,
                                 .token = holder->claim.revision,
                                 .path = node_path(handle_node(holder)),
                             });
    return bytes_text(buffer_bytes(storage));
}

void outbox_notify(struct outbox *outbox, const struct handle *handle, enum notice_type type)
{
    if (handle->owner->ended) return;
    struct notice notice = {
        .type = type,
        .session = handle->owner->session,
        .handle = handle->number,
        .number = handle->claim.number,
    };
    if (type == NOTICE_GRANTED) {
        struct text sequencer = sequencer_of_holder(outbox->tree, handle, &outbox->scratch);
        notice.token = handle->claim.revision;
        notice.sequencer =
            text_place(decoder_allocate(&outbox->arena, sequencer.size + 1), sequencer);
    }
    buffer_append(&outbox->notices, &notice, sizeof notice);
}

void outbox_add_delay(struct outbox *outbox, const struct delay *delay)
{
    buffer_append(&outbox->delays, delay, sizeof *delay);
}

void outbox_add_backlog(struct outbox *outbox, struct text path)
{
    buffer_append(&outbox->backlogs, &path, sizeof path);
}

static void report_handle(struct outbox *outbox, const struct handle *handle)
{
    if (handle_node(handle) == NULL) {
        outbox_notify(outbox, handle, NOTICE_INVALID);
    } else if (handle->claim.state == CLAIM_HOLDING) {
        outbox_notify(outbox, handle, NOTICE_GRANTED);
        /* Repeat the warning even if nobody waits now. The first may have been lost with the
         * connection, and a grant gets only one. */
        if (handle->claim.warned) outbox_notify(outbox, handle, NOTICE_CONFLICT);
    } else if (handle->claim.state == CLAIM_NONE && handle->claim.number != 0) {
        outbox_notify(outbox, handle, NOTICE_DENIED);
    }
}

uint64_t outbox_report_session(struct outbox *outbox, const struct session_resources *resources,
                               uint64_t from)
{
    if (resources == NULL) return 0;
    struct handle key = {.number = from};
    struct handle *handle = TREE_FROM(handle_tree, &resources->handles, &key);
    for (size_t count = 0; handle != NULL && count < REPORT_PAGE_HANDLES; count++) {
        report_handle(outbox, handle);
        handle = RB_NEXT(handle_tree, , handle);
    }
    return handle != NULL ? handle->number : 0;
}

struct consequences outbox_consequences(const struct outbox *outbox)
{
    return (struct consequences){
        .notices = {(const struct notice *)outbox->notices.data,
                    outbox->notices.size / sizeof(struct notice)},
        .delays = {(const struct delay *)outbox->delays.data,
                   outbox->delays.size / sizeof(struct delay)},
        .backlogs = {(const struct text *)outbox->backlogs.data,
                     outbox->backlogs.size / sizeof(struct text)},
    };
}
