/* gateways/http/core/base/answer.h: answering an exchange. None of these calls the client core,
 * and each does nothing if the exchange is over. Each takes over the JSON that it is given.
 *
 * An error is {"error": NAME, "message": SENTENCE}. NAME is a status's, such as "not_found". */
#pragma once

#include "client/json/json.h"
#include "common/base/words.h"
#include "gateways/http/core/base/exchange.h"

void http_answer(struct http_exchange *exchange, const struct http_answer *answer);
void http_answer_json(struct http_exchange *exchange, unsigned status, json_t *body);
void http_answer_with(struct http_exchange *exchange, unsigned status, json_t *body,
                      struct http_field field);
/* A revision as an ETag. */
struct words http_tag(uint64_t revision);
/* With the JSON that has just been written to the context's `output`. */
void http_answer_output(struct http_exchange *exchange, unsigned status, struct http_field field);
/* With `revision` as the ETag. */
void http_answer_tagged(struct http_exchange *exchange, unsigned status, json_t *body,
                        uint64_t revision);

/* The HTTP status for one of Pawl's. */
unsigned http_status_of(enum pawl_status status);
/* An error's body, to which the caller may add fields. */
json_t *http_error_json(const char *error, struct text message);
json_t *http_failure_json(const struct failure *failure);
/* Answers with the error, under the HTTP status that fits. */
void http_fail(struct http_exchange *exchange, const struct failure *failure);
/* If the outcome is a failure, answers with it and returns true. */
bool http_failed(struct http_exchange *exchange, const struct client_outcome *outcome);
/* Both return false. */
__attribute__((format(printf, 3, 4))) bool
http_refuse(struct http_exchange *exchange, enum pawl_status status, const char *format, ...);
__attribute__((format(printf, 4, 5))) bool http_refuse_as(struct http_exchange *exchange,
                                                          unsigned http_status, const char *error,
                                                          const char *format, ...);

/* Server-sent events. A HEAD is over once its stream has begun. */
void http_stream_begin(struct http_exchange *exchange);
/* Returns the caller's backlog. If there is one, `on_drained` runs when it has gone. */
size_t http_stream_send(struct http_exchange *exchange, struct bytes bytes);
void http_stream_finish(struct http_exchange *exchange);
/* Appends it on one line, and takes it over. */
void http_write_json(struct buffer *out, json_t *value);
