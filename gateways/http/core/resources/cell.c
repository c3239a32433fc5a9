#include "gateways/http/core/resources/cell.h"

#include "client/json/status.h"
#include "client/results/result.h"
#include "gateways/http/core/base/answer.h"

#include <stdlib.h>

#define SPACING_MS 200
/* For the first replica to answer. */
#define SURVEY_PATIENCE_MS 3000

struct asker {
    struct http_exchange *exchange;
    bool is_waiting;
    TAILQ_ENTRY(asker) entry;
};

struct http_survey {
    struct http_context *context;
    struct task task;
    struct http_call call;
    struct client_call *client_call; /* NULL between surveys. */
    uint64_t next_ms;
    uint64_t wall_ms; /* When it began. Replicas that are up answer then, whoever else is slow. */
    TAILQ_HEAD(, asker) askers;
};

static json_t *traffic_json(const struct replica_traffic *traffic)
{
    json_t *object = json_object(), *counts = json_array();
    json_put_number(object, "changes", traffic->changes);
    json_put_number(object, "reads", traffic->reads);
    json_put_number(object, "lock_grants", traffic->lock_grants);
    json_put_number(object, "latency_sum_ms", traffic->latency_sum_ms);
    for (size_t i = 0; i < traffic->latency_counts.count; i++)
        json_array_append_new(counts, json_integer((json_int_t)traffic->latency_counts.items[i]));
    json_object_set_new(object, "latency_counts", counts);
    return object;
}

static json_t *survey_json(const struct http_survey *survey, const struct client_outcome *outcome)
{
    struct library_result store = {0};
    library_result_fill(&store, outcome, true);
    const struct pawl_cell *cell = store.public.cell;
    struct health health = health_assess(cell, &(struct identity){0}, survey->wall_ms / 1000);
    json_t *object = status_json(cell, &health);
    health_free(&health);
    library_result_free(&store);

    json_put_number(object, "time_ms", survey->wall_ms);
    for (size_t i = 0; i < outcome->replicas.count; i++) {
        const struct replica_traffic *traffic = &outcome->replicas.items[i].result.report.traffic;
        /* A replica of an earlier release reports none. */
        if (traffic->latency_counts.count > 0)
            json_object_set_new(json_array_get(json_object_get(object, "replicas"), i), "traffic",
                                traffic_json(traffic));
    }
    return object;
}

static void stop_waiting(struct http_exchange *exchange)
{
    struct asker *asker = exchange->state;
    if (asker->is_waiting) TAILQ_REMOVE(&exchange->context->survey->askers, asker, entry);
    asker->is_waiting = false;
}

static void on_surveyed(struct http_call *call, const struct client_outcome *outcome)
{
    struct http_survey *survey = CONTAINER_OF(call, struct http_survey, call);
    json_t *body = outcome->replicas.count > 0 ? survey_json(survey, outcome) : NULL;
    while (!TAILQ_EMPTY(&survey->askers)) {
        struct http_exchange *exchange = TAILQ_FIRST(&survey->askers)->exchange;
        stop_waiting(exchange);
        if (body != NULL)
            http_answer_json(exchange, 200, json_incref(body));
        else
            http_fail(exchange, &outcome->failure);
    }
    json_decref(body);
}

static void begin_survey(struct task *task)
{
    struct http_survey *survey = CONTAINER_OF(task, struct http_survey, task);
    struct http_context *context = survey->context;
    if (TAILQ_EMPTY(&survey->askers) || survey->client_call != NULL) return;
    survey->next_ms = context->now_ms + SPACING_MS;
    survey->wall_ms = http_wall_ms(context);
    client_operate(context->settings.client, &(struct request){.method = METHOD_STATUS},
                   (struct client_ticket){&survey->call, context->now_ms + SURVEY_PATIENCE_MS,
                                          &survey->client_call},
                   context->now_ms);
}

static void get_cell(struct http_exchange *exchange)
{
    struct http_context *context = exchange->context;
    if (context->survey == NULL) {
        context->survey = memory_allocate(sizeof *context->survey);
        *context->survey =
            (struct http_survey){context, {&context->tasks, begin_survey}, {on_surveyed}};
        TAILQ_INIT(&context->survey->askers);
    }
    struct asker *asker = exchange->state = http_allocate(exchange, sizeof *asker);
    *asker = (struct asker){exchange, .is_waiting = true};
    exchange->on_end = stop_waiting;
    TAILQ_INSERT_TAIL(&context->survey->askers, asker, entry);
    task_wake_at(&context->survey->task, context->survey->next_ms);
}

void http_survey_close(struct http_context *context)
{
    struct http_survey *survey = context->survey;
    if (survey == NULL) return;
    if (survey->client_call != NULL)
        client_cancel(context->settings.client, survey->client_call, context->now_ms);
    task_cancel(&survey->task);
    free(survey);
    context->survey = NULL;
}

const struct http_route http_cell_routes[] = {
    {"GET", "/v1/cell", HTTP_NOTHING, get_cell},
    {0},
};
