#include "gateways/http/core/base/paths.h"

#include "common/api/path.h"
#include "gateways/http/core/base/answer.h"

bool http_has_whole_cell(const struct http_context *context)
{
    return context->settings.root.size == 1;
}

size_t http_hidden_size(const struct http_context *context)
{
    return http_has_whole_cell(context) ? 0 : context->settings.root.size;
}

bool http_path_to_cell(struct http_exchange *exchange, struct text path, size_t digits,
                       struct text *cell_path)
{
    const char *problem = path_problem_before_digits(path, digits);
    if (problem != NULL) return http_refuse(exchange, PAWL_INVALID, "the path %s", problem);
    struct text root = exchange->context->settings.root;
    if (path.size == 1 && digits == 0) {
        *cell_path = root;
        return true;
    }
    size_t hidden = http_hidden_size(exchange->context);
    if (hidden + path.size + digits > PAWL_MAX_PATH)
        return http_refuse(exchange, PAWL_INVALID,
                           "the path is over %d bytes, counting the gateway's root", PAWL_MAX_PATH);
    char *whole = http_allocate(exchange, hidden + path.size + 1);
    memcpy(whole, root.data, hidden);
    memcpy(whole + hidden, path.data, path.size);
    *cell_path = (struct text){whole, hidden + path.size};
    return true;
}

struct text http_path_from_cell(const struct http_context *context, struct text cell_path)
{
    struct bytes rest = bytes_after(text_bytes(cell_path), http_hidden_size(context));
    return rest.size > 0 ? bytes_text(rest) : TEXT("/");
}
