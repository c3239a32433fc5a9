#include "common/service/port.h"

#include "common/base/log.h"
#include "common/base/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const double retry_interval_s = 0.5;

static const char *remedy_for(int error)
{
    if (error == EADDRINUSE) return "stop the program that has the port, or choose another port";
    if (error == EACCES) return "choose a port above 1023";
    if (error == EAFNOSUPPORT) return "this host has no IPv6, so give an IPv4 address";
    if (error == EINVAL) return "a link-local address needs its interface, as in [fe80::1%eth0]";
    return "check the limits on open files and memory";
}

static void try_again(struct port *port, const char *reason)
{
    if (port->complaint == NULL || strcmp(port->complaint, reason) != 0) {
        log_warning("cannot listen on %s yet, and keeps trying: %s; if that lasts, listen on an "
                    "address of this host, or on 0.0.0.0",
                    address_format(&port->address).text, reason);
        free(port->complaint);
        port->complaint = memory_format("%s", reason);
    }
    ev_timer_set(&port->retry, retry_interval_s, 0);
    ev_timer_start(port->loop, &port->retry);
}

static void on_found(void *owner, const struct endpoints *found, const struct net_failure *failure)
{
    struct port *port = owner;
    port->lookup = NULL;
    if (found == NULL) {
        try_again(port, failure->message);
        return;
    }
    struct sockets sockets;
    int error = sockets_listen(&port->address, found, port->reach, &sockets);
    if (error == EADDRNOTAVAIL || error == ENODEV)
        try_again(port, "this host does not have that address");
    else if (error == 0)
        port->on_done(port->owner, &sockets, 0, NULL);
    else
        port->on_done(port->owner, NULL, error,
                      memory_format("cannot listen on %s: %s; %s",
                                    address_format(&port->address).text, strerror(error),
                                    remedy_for(error)));
}

static void on_retry(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop;
    (void)events;
    port_open(CONTAINER_OF(watcher, struct port, retry));
}

void port_open(struct port *port)
{
    ev_init(&port->retry, on_retry);
    port->lookup = lookup_start(port->loop, &port->address, on_found, port);
}

void port_cancel(struct port *port)
{
    if (port->loop == NULL) return;
    lookup_cancel(port->lookup);
    ev_timer_stop(port->loop, &port->retry);
    free(port->complaint);
    *port = (struct port){0};
}
