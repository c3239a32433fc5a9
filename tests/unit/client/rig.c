#include "tests/unit/client/rig.h"

#include <stdio.h>
#include <stdlib.h>

#define CELL 7

struct rig rig;

static const char *const addresses[] = {"", "1", "2", "3", "4"};

static void *on_dial(void *context, struct client_link *link, const char *address)
{
    (void)context;
    struct wire *wire = memory_zeroed(sizeof *wire);
    wire->link = link;
    wire->dialled_ms = rig.now_ms;
    wire->replica = (uint32_t)(address[0] - '0');
    rig.replicas[wire->replica].dials++;
    cr_assert_lt(rig.wire_count, COUNT_OF(rig.wires));
    return rig.wires[rig.wire_count++] = wire;
}

static size_t on_send(void *context, void *wire, struct bytes bytes)
{
    (void)context;
    buffer_append(&((struct wire *)wire)->received, bytes.data, bytes.size);
    return rig.backlog;
}

static void on_close(void *context, void *wire)
{
    (void)context;
    ((struct wire *)wire)->link = NULL;
}

static void on_complete(void *context, void *call_context, const struct client_outcome *outcome)
{
    (void)context;
    struct told *told = call_context;
    if (told->turn != 0) cr_assert_fail("a call ended twice");
    told->turn = ++rig.completions;
    told->status = outcome->failure.status;
    told->token = outcome->result.token;
    told->revision = outcome->result.revision;
    told->count = outcome->changes.count + outcome->replicas.count;
    snprintf(told->contents, sizeof told->contents, "%.*s",
             TEXT_ARGUMENTS(bytes_text(outcome->result.contents)));
}

static void on_overdue(void *context, void *call_context)
{
    (void)context;
    ((struct told *)call_context)->overdue = true;
}

static void on_event(void *context, const struct client_event *event)
{
    (void)context;
    if (event->type == PAWL_EVENT_RENEWED)
        rig.renewals++;
    else
        rig.events[rig.event_count++] = event->type;
}

static void on_events_ready(void *context, void *handle_context)
{
    (void)context;
    (void)handle_context;
    rig.events_ready++;
}

static void on_changes(void *context, void *watch_context, const struct notice *notice)
{
    (void)context;
    (void)watch_context;
    rig.changes += notice->changes.count;
    if (notice->status != PAWL_OK) rig.watch_end = notice->status;
}

static void on_watched(void *context, void *session_context)
{
    (void)context;
    (void)session_context;
    rig.watched++;
}

static void create_client(uint64_t seed)
{
    rig = (struct rig){.now_ms = 1000000, .first_member = 1, .master = 1, .epoch = 1};
    for (size_t i = 0; i < COUNT_OF(rig.replicas); i++) rig.replicas[i].cell = CELL;
    decoder_init(&rig.decoder);
    rig.client = client_create(&(struct client_settings){
        .effects = {NULL, on_dial, on_send, on_close, on_complete, on_overdue, on_event,
                    on_events_ready, on_changes, on_watched},
        .lineage = CELL,
        .addresses = addresses + 1,
        .address_count = REPLICAS,
        .seed = {seed, 2},
    });
}

void rig_start_bare(void)
{
    create_client(1);
}

void rig_start(void)
{
    rig_start_seeded(1);
}

void rig_start_seeded(uint64_t seed)
{
    create_client(seed);
    struct told opened = {0};
    struct session_settings settings = {.lease_ms = LEASE_MS, .grace_ms = GRACE_MS};
    rig.session = client_session_open(rig.client, &settings, ticket(&opened), rig.now_ms);
    rig_run();
    assert_ended(opened, PAWL_OK);
}

void rig_stop(void)
{
    client_destroy(rig.client);
    for (size_t i = 0; i < rig.wire_count; i++) {
        cr_assert_null(rig.wires[i]->link);
        buffer_free(&rig.wires[i]->received);
        free(rig.wires[i]);
    }
    for (size_t i = 0; i < rig.asked_count; i++) free(rig.asked[i]);
    decoder_free(&rig.decoder);
}

/* In two pieces, so that every test also exercises a frame that is cut short. */
static void feed(struct wire *wire, struct buffer *bytes)
{
    size_t half = bytes->size / 2;
    if (wire->link != NULL)
        client_on_input(rig.client, wire->link, bytes_of(bytes->data, half), rig.now_ms);
    if (wire->link != NULL)
        client_on_input(rig.client, wire->link, bytes_after(buffer_bytes(bytes), half), rig.now_ms);
    buffer_free(bytes);
}

static void write_result(struct asked *asked, struct result result)
{
    struct buffer bytes = {0};
    asked->answered = asked->taken = true;
    result_write(&bytes, asked->id, asked->request.method, &result);
    feed(asked->wire, &bytes);
}

static void write_view(struct asked *asked)
{
    struct member_entry members[REPLICAS];
    uint32_t replica = asked->wire->replica;
    uint32_t first = rig.replicas[replica].lags ? 1 : rig.first_member;
    uint32_t heir = 0;
    for (uint32_t id = first; id < first + REPLICAS; id++) {
        members[id - first] = (struct member_entry){
            id, text_of(addresses[rig.behind_nat ? REPLICAS + 1 : id]), .voting = true};
        if (heir == 0 && id != rig.master && rig.replicas[id].state != DOWN) heir = id;
    }
    write_result(asked, (struct result){.view = {PROTOCOL_VERSION,
                                                 rig.replicas[replica].cell,
                                                 CELL,
                                                 replica,
                                                 rig.master,
                                                 rig.epoch,
                                                 {members, REPLICAS},
                                                 heir}});
}

static bool serve(struct asked *asked)
{
    const struct request *request = &asked->request;
    if (asked->answered || asked->wire->link == NULL) return false;
    if (rig.replicas[asked->wire->replica].state == SILENT) return false;
    if (request->method == METHOD_HELLO || request->method == METHOD_STATUS ||
        (request->method == METHOD_LOCATE &&
         (rig.now_ms >= asked->arrived_ms + request->locate.wait_ms ||
          (rig.master != 0 && rig.epoch > request->epoch)))) {
        write_view(asked);
        return true;
    }
    if (methods[request->method].class != CLASS_LEASE || rig.holds_renewals) return false;
    rig.sessions_made += request->method == METHOD_CREATE_SESSION;
    write_result(asked, (struct result){.session = rig.sessions_made,
                                        .lease_ms = LEASE_MS,
                                        .member_changes = rig.first_member - 1});
    return true;
}

static void read_requests(struct wire *wire)
{
    struct rpc_message message;
    struct bytes input = buffer_bytes(&wire->received);
    while (input.size > 0) {
        size_t size = 0;
        frame_scan(&(struct frame_scanner){0}, input, CLIENT_MAX_FRAME, &size);
        struct asked *asked = memory_zeroed(sizeof *asked + size);
        struct bytes frame = bytes_of(memcpy(asked->frame, input.data, size), size);
        if (rpc_read(&rig.decoder, &(struct frame_scanner){0}, frame, size, &message) !=
                FRAME_COMPLETE ||
            request_read(&rig.decoder, &message, &asked->request) != PAWL_OK ||
            rig.asked_count == COUNT_OF(rig.asked))
            cr_assert_fail("the client sent a bad request, or too many");
        asked->wire = wire;
        asked->id = message.id;
        asked->arrived_ms = rig.now_ms;
        asked->taken = asked->request.method == METHOD_LOCATE;
        rig.asked[rig.asked_count++] = asked;
        input = bytes_after(input, size);
    }
    wire->received.size = 0;
}

static void break_wire(struct wire *wire, enum pawl_status status)
{
    struct client_link *link = wire->link;
    wire->link = NULL;
    client_on_closed(rig.client, link, status, "it broke", rig.now_ms);
}

static bool accept_wire(struct wire *wire)
{
    unsigned state = rig.replicas[wire->replica].state;
    if (wire->link == NULL || wire->connected || state == SILENT) return false;
    if (state == UP && rig.now_ms < wire->dialled_ms + rig.handshake_ms) return false;
    wire->connected = true;
    if (state == UP)
        client_on_connected(rig.client, wire->link, wire->replica, rig.now_ms);
    else
        break_wire(wire, state == REFUSING ? PAWL_BAD_CERTIFICATE : PAWL_NOT_SENT);
    return true;
}

void rig_run(void)
{
    bool busy = true;
    while (busy) {
        client_flush(rig.client, rig.now_ms);
        busy = client_deadline_ms(rig.client) <= rig.now_ms;
        for (size_t i = 0; i < rig.wire_count; i++) {
            busy |= accept_wire(rig.wires[i]);
            read_requests(rig.wires[i]);
        }
        for (size_t i = 0; i < rig.asked_count; i++) busy |= serve(rig.asked[i]);
    }
}

void rig_wait(uint64_t duration_ms)
{
    uint64_t end_ms = rig.now_ms + duration_ms;
    rig_run();
    while (client_deadline_ms(rig.client) <= end_ms) {
        rig.now_ms = client_deadline_ms(rig.client);
        rig_run();
    }
    rig.now_ms = end_ms;
}

void rig_reset(uint32_t replica)
{
    for (size_t i = 0; i < rig.wire_count; i++)
        if (rig.wires[i]->link != NULL && rig.wires[i]->replica == replica)
            break_wire(rig.wires[i], PAWL_NOT_SENT);
}

void rig_fail_over(void)
{
    rig_reset(rig.master);
    rig.master = rig.master % REPLICAS + 1;
    rig.epoch++;
    rig_run();
}

struct client_ticket ticket(struct told *told)
{
    *told = (struct told){0};
    return (struct client_ticket){.context = told, .call = &told->call};
}

struct client_ticket ticket_within(struct told *told, uint64_t timeout_ms)
{
    struct client_ticket made = ticket(told);
    made.deadline_ms = rig.now_ms + timeout_ms;
    return made;
}

void submit(struct client_handle *handle, struct request request, struct client_ticket given)
{
    client_submit(rig.session, handle, &request, given, rig.now_ms);
}

struct client_handle *open_handle(uint32_t flags, uint64_t events)
{
    struct told opened;
    struct request open = {.method = METHOD_OPEN, .path = TEXT("/a"), .flags = flags};
    struct client_handle *handle = client_handle_open(
        rig.session, &open, &(struct handle_settings){&rig, events}, ticket(&opened), rig.now_ms);
    answer(take(METHOD_OPEN), (struct result){.revision = 10, .path = TEXT("/a")});
    assert_ended(opened, PAWL_OK);
    return handle;
}

static bool is_untaken(const struct asked *asked)
{
    return !asked->taken && asked->wire->link != NULL;
}

struct asked *take(enum method method)
{
    rig_run();
    for (size_t i = 0; i < rig.asked_count; i++) {
        if (!is_untaken(rig.asked[i])) continue;
        if (rig.asked[i]->request.method != method)
            cr_assert_fail("%s came, not %s", methods[rig.asked[i]->request.method].name.data,
                           methods[method].name.data);
        rig.asked[i]->taken = true;
        return rig.asked[i];
    }
    cr_assert_fail("no %s came", methods[method].name.data);
    return NULL;
}

size_t untaken(void)
{
    rig_run();
    size_t count = 0;
    for (size_t i = 0; i < rig.asked_count; i++) count += is_untaken(rig.asked[i]);
    return count;
}

size_t count_asked(enum method method)
{
    size_t count = 0;
    for (size_t i = 0; i < rig.asked_count; i++) count += rig.asked[i]->request.method == method;
    return count;
}

void answer(struct asked *asked, struct result result)
{
    write_result(asked, result);
    rig_run();
}

void fail_with(struct asked *asked, struct failure failure)
{
    struct buffer bytes = {0};
    asked->answered = true;
    failure_write(&bytes, asked->id, &failure);
    feed(asked->wire, &bytes);
    rig_run();
}

void notify(struct notice notice)
{
    notice.session = client_session_id(rig.session);
    for (size_t i = 0; i < rig.wire_count; i++) {
        if (rig.wires[i]->replica != rig.master) continue;
        struct buffer bytes = {0};
        notice_write(&bytes, &notice);
        feed(rig.wires[i], &bytes);
    }
    rig_run();
}
