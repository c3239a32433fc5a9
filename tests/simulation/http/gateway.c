/* The shell around one gateway's core, and the way of errands to it and back. */
#include "tests/simulation/http/web.h"

#define LOST_PERCENT 2
#define LONGEST_DELAY SECOND

static uint64_t draw_delay(struct web *web)
{
    return draw_percent(web->world, 4) ? draw_below(web->world, LONGEST_DELAY)
                                       : draw_below(web->world, MILLISECOND);
}

static void deliver(void *context)
{
    struct errand *errand = context;
    if (errand->is_abandoned) return;
    json_t *body = json_loadb((const char *)errand->body.data, errand->body.size, 0, NULL);
    REQUIRE(errand->gateway->web->world, body != NULL || errand->status == 0,
            "an answer is no JSON");
    errand->on_answer(errand->context, errand->status, body);
    json_decref(body);
}

static void send_back(struct errand *errand, unsigned status, struct bytes body)
{
    struct web *web = errand->gateway->web;
    errand->is_answered = true;
    errand->exchange = NULL;
    errand->status = status;
    errand->body = sim_keep(web->sim, body);
    errand->timer = (struct timer){deliver, errand};
    if (errand->is_abandoned || (!errand->is_sure && draw_percent(web->world, LOST_PERCENT)))
        return;
    timer_set(web->world, &errand->timer, web->world->now + draw_delay(web));
}

void web_send(struct errand *errand)
{
    struct web_gateway *gateway = errand->gateway;
    errand->arrives = gateway->web->world->now + draw_delay(gateway->web);
    errand->hang_up_arrives = NEVER;
    if (gateway->core == NULL) {
        send_back(errand, 0, (struct bytes){0});
        return;
    }
    VECTOR_PUSH(gateway->errands, errand);
    host_wake_by(&gateway->process->host, errand->arrives);
}

void web_hang_up(struct errand *errand)
{
    struct web *web = errand->gateway->web;
    errand->is_abandoned = true;
    if (errand->is_answered || draw_percent(web->world, 30)) return;
    errand->hang_up_arrives = MAX(errand->arrives, web->world->now) + draw_delay(web);
    host_wake_by(&errand->gateway->process->host, errand->hang_up_arrives);
}

static void on_answer(void *context, void *socket, const struct http_answer *answer)
{
    struct web_gateway *gateway = context;
    struct errand *errand = socket;
    REQUIRE(gateway->web->world, !errand->is_answered, "a request was answered after its end");
    /* A gateway that has crashed says nothing. */
    if (gateway->core == NULL) return;
    TRACE(gateway->web->world, gateway->process->host.name, "answers %s with %u %.*s",
          errand->request.target.data, answer->status, (int)answer->body.size - 1,
          (const char *)answer->body.data);
    send_back(errand, answer->status, answer->body);
}

static void on_random(void *context, void *bytes, size_t size)
{
    struct web_gateway *gateway = context;
    for (size_t i = 0; i < size; i++) ((uint8_t *)bytes)[i] = (uint8_t)draw(gateway->web->world);
}

static uint64_t on_wall_ms(void *context)
{
    return host_wall_ms(&((struct web_gateway *)context)->process->host);
}

static uint64_t act(void *context)
{
    struct web_gateway *gateway = context;
    uint64_t now = gateway->web->world->now, now_ms = host_now_ms(&gateway->process->host);
    uint64_t due = NEVER;
    for (size_t i = gateway->errands.count; i-- > 0;) {
        struct errand *errand = gateway->errands.items[i];
        if (!errand->is_taken && errand->arrives <= now) {
            errand->is_taken = true;
            tally_path(gateway->web->sim->tally, "http_late_request", errand->is_abandoned);
            errand->exchange = http_gateway_take(gateway->core, errand, &errand->request, now_ms);
        }
        if (!errand->is_answered && errand->hang_up_arrives <= now) {
            tally_path(gateway->web->sim->tally, "http_hang_up", 1);
            http_on_closed(errand->exchange, now_ms);
            errand->is_answered = true;
        }
        if (errand->is_answered)
            VECTOR_REMOVE(gateway->errands, i);
        else
            due = MIN(due, errand->is_taken ? errand->hang_up_arrives : errand->arrives);
    }
    http_gateway_flush(gateway->core, now_ms);
    return due;
}

static void on_flushed(void *context)
{
    struct web_gateway *gateway = context;
    struct host *host = &gateway->process->host;
    if (http_gateway_needs_flush(gateway->core)) host_wake(host);
    host_wake_at(host, http_gateway_deadline_ms(gateway->core));
}

static void on_death(void *context)
{
    struct web_gateway *gateway = context;
    struct world *world = gateway->web->world;
    struct http_gateway *core = gateway->core;
    gateway->core = NULL;
    uint64_t now_ms = host_now_ms(&gateway->process->host);
    http_gateway_destroy(core, now_ms);
    for (size_t i = 0; i < gateway->errands.count; i++)
        if (!gateway->errands.items[i]->is_answered)
            send_back(gateway->errands.items[i], 0, (struct bytes){0});
    free(gateway->errands.items);
    memset(&gateway->errands, 0, sizeof gateway->errands);
    if (gateway->web->is_over)
        client_flush(gateway->process->core, now_ms);
    else
        timer_set(world, &gateway->restart,
                  world->now + draw_scale(world, 10 * MILLISECOND, SECOND));
}

static void restart(void *gateway)
{
    web_gateway_start(gateway);
}

void web_gateway_start(struct web_gateway *gateway)
{
    struct web *web = gateway->web;
    gateway->restart = (struct timer){restart, gateway};
    struct sim_program *program = sim_allocate(web->sim, sizeof *program);
    *program = (struct sim_program){http_client_effects(), on_flushed, on_death};
    struct sim_client *process = gateway->process = sim_program_start(web->sim, "admin", program);
    process->act = act;
    process->context = gateway;
    process->host.name[0] = 'g';
    struct http_settings settings = {
        {gateway, on_answer, .random = on_random, .wall_ms = on_wall_ms},
        process->core,
        TEXT("/"),
        (uint32_t)DRAW_FROM(web->world, 0, 0, 700)};
    gateway->core = http_gateway_create(&settings, host_now_ms(&process->host));
}
