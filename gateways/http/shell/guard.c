#include "gateways/http/shell/guard.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

static const struct http_refusal
    no_token = {401, "unauthorized",
                "send Authorization: Bearer TOKEN, with what is in the gateway's token file"},
    wrong_token = {401, "unauthorized", "that is not this gateway's token"},
    foreign_host = {403, "forbidden",
                    "the Host header does not name this gateway; if it should, start the gateway "
                    "with --host NAME"},
    foreign_origin = {403, "forbidden", "pages from other origins may not call this gateway"};

/* NULL if it does not start so, in either case. */
static const char *after(const char *string, const char *prefix)
{
    return strncasecmp(string, prefix, strlen(prefix)) == 0 ? string + strlen(prefix) : NULL;
}

/* ---- Where it comes from ---- */

bool host_name_parse(const char *authority, struct host_name *name)
{
    bool is_bracketed = authority[0] == '[';
    const char *host = authority + is_bracketed;
    size_t size = strcspn(host, is_bracketed ? "]" : ":");
    if (is_bracketed && host[size] != ']') return false;
    const char *port = host + size + is_bracketed;
    if (port[0] != '\0' && (port[0] != ':' || port[1 + strspn(port + 1, "0123456789")] != '\0'))
        return false;
    if (size > 0 && host[size - 1] == '.') size--;
    if (size == 0 || size >= sizeof name->text) return false;
    for (size_t i = 0; i < size; i++) {
        if (!isalnum((unsigned char)host[i]) && strchr("-._:", host[i]) == NULL) return false;
        name->text[i] = (char)tolower(host[i]);
    }
    name->text[size] = '\0';
    return true;
}

/* Through a tunnel or a published port, a caller's loopback can lead to any gateway. */
static bool is_loopback(const char *host)
{
    struct in_addr address;
    return strcmp(host, "localhost") == 0 || strcmp(host, "::1") == 0 ||
           (inet_pton(AF_INET, host, &address) == 1 &&
            ntohl(address.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET);
}

/* The port is not judged, since a tunnel or a load balancer changes it. */
static bool names_us(const struct guard *guard, struct visitor *visitor,
                     const struct request_head *head)
{
    /* Health checks often have none. A browser's request always has. */
    if (head->headers[HEADER_HOST] == NULL) return head->is_version_1_0;
    struct host_name name;
    if (!host_name_parse(head->headers[HEADER_HOST], &name)) return false;
    for (size_t i = 0; i < guard->host_count; i++)
        if (strcmp(guard->hosts[i].text, name.text) == 0) return true;
    return is_loopback(name.text) || visitor->reached(visitor, name.text);
}

static bool is_from_our_origin(const struct visitor *visitor, const struct request_head *head,
                               bool is_for_page)
{
    /* A browser sends no Origin for an image or a link. A link may lead only to the console. */
    const char *site = head->headers[HEADER_SEC_FETCH_SITE];
    if (site != NULL && !is_for_page && strcmp(site, "same-origin") != 0 &&
        strcmp(site, "none") != 0)
        return false;
    const char *origin = head->headers[HEADER_ORIGIN];
    const char *host = head->headers[HEADER_HOST];
    if (origin == NULL) return true;
    /* Plain text may have been TLS as far as a load balancer. */
    const char *authority = after(origin, "https://");
    if (authority == NULL && !visitor->is_encrypted) authority = after(origin, "http://");
    return authority != NULL && host != NULL && strcasecmp(authority, host) == 0;
}

/* ---- Who sent it ---- */

static bool bears_token(const struct guard *guard, const char *authorization)
{
    const char *shown = after(authorization, "Bearer ");
    return shown != NULL && token_matches(&guard->token, text_of(shown + strspn(shown, " ")));
}

/* As in the address that `pawl ui` prints. */
static bool has_token_in_address(const struct guard *guard, const char *target)
{
    const char *shown = after(target, "/?token=");
    return shown != NULL && token_matches(&guard->token, (struct text){shown, strcspn(shown, "&")});
}

static bool is_leader_check(const struct request_head *head)
{
    static const char route[] = "/v1/leader/";
    return (strcmp(head->method, "GET") == 0 || strcmp(head->method, "HEAD") == 0) &&
           strncmp(head->target, route, strlen(route)) == 0;
}

const struct http_refusal *guard_judge(const struct guard *guard, struct visitor *visitor,
                                       const struct request_head *head, bool is_for_page,
                                       enum standing *standing)
{
    if (!names_us(guard, visitor, head)) return &foreign_host;
    if (!is_from_our_origin(visitor, head, is_for_page)) return &foreign_origin;
    *standing = STANDING_CALLER;
    if (visitor->has_principal) return NULL;
    const char *authorization = head->headers[HEADER_AUTHORIZATION];
    if (authorization != NULL) return bears_token(guard, authorization) ? NULL : &wrong_token;
    if (head->has_body) return &no_token;
    if (is_for_page && has_token_in_address(guard, head->target)) return NULL;
    *standing = is_for_page ? STANDING_PAGE_ONLY : STANDING_STRANGER;
    bool is_let_in = is_for_page ? token_pass_is_among(&guard->token, head->headers[HEADER_COOKIE])
                                 : guard->allows_leader_checks && is_leader_check(head);
    return is_let_in ? NULL : &no_token;
}
