#include "gateways/http/shell/writer.h"

#include "common/base/clock.h"

#include <microhttpd.h>
#include <time.h>

static void write_string(struct buffer *out, const char *string)
{
    buffer_append(out, string, strlen(string));
}

/* The line ends at any break in the value, so that no value can add a header. */
static void write_field(struct buffer *out, const char *name, const char *value)
{
    write_string(out, name);
    write_string(out, ": ");
    buffer_append(out, value, strcspn(value, "\r\n"));
    write_string(out, "\r\n");
}

static const char *date(void)
{
    static char text[32];
    static time_t text_s;
    time_t now_s = (time_t)(clock_wall_ms() / 1000);
    struct tm parts;
    if (now_s != text_s && gmtime_r(&now_s, &parts) != NULL)
        strftime(text, sizeof text, "%a, %d %b %Y %H:%M:%S GMT", &parts);
    text_s = now_s;
    return text;
}

static void write_safeguards(struct buffer *out, const char *policy)
{
    write_string(out, "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n");
    write_field(out, "Content-Security-Policy",
                policy != NULL ? policy : "default-src 'none'; frame-ancestors 'none'; sandbox");
    if (policy != NULL)
        write_string(out, "X-Frame-Options: DENY\r\nReferrer-Policy: no-referrer\r\n"
                          "Cross-Origin-Resource-Policy: same-origin\r\n");
}

void write_answer(struct buffer *out, struct manner manner, const struct http_answer *answer,
                  const char *policy)
{
    buffer_format(out, "HTTP/1.1 %u %s\r\n", answer->status,
                  MHD_get_reason_phrase_for(answer->status));
    write_field(out, "Date", date());
    if (answer->content_type != NULL) write_field(out, "Content-Type", answer->content_type);
    for (size_t i = 0; i < answer->field_count; i++)
        write_field(out, answer->fields[i].name, answer->fields[i].value);
    write_safeguards(out, policy);
    if (!manner.keeps_alive || manner.is_version_1_0)
        write_field(out, "Connection", manner.keeps_alive ? "keep-alive" : "close");
    bool may_have_body =
        answer->status != MHD_HTTP_NO_CONTENT && answer->status != MHD_HTTP_NOT_MODIFIED;
    if (answer->is_stream && !manner.is_version_1_0)
        write_field(out, "Transfer-Encoding", "chunked");
    if (!answer->is_stream && may_have_body)
        buffer_format(out, "Content-Length: %zu\r\n", answer->body.size);
    write_string(out, "\r\n");
    if (may_have_body && !manner.is_head) buffer_append(out, answer->body.data, answer->body.size);
}

void write_piece(struct buffer *out, struct manner manner, struct bytes piece)
{
    if (manner.is_head) return;
    if (!manner.is_version_1_0) buffer_format(out, "%zx\r\n", piece.size);
    buffer_append(out, piece.data, piece.size);
    if (!manner.is_version_1_0) write_string(out, "\r\n");
}
