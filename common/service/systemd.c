#include "common/service/systemd.h"

#include "common/base/log.h"

#include <errno.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

void systemd_notify(const char *state)
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (name == NULL) return;
    struct sockaddr_un address = {AF_UNIX};
    size_t size = strnlen(name, sizeof address.sun_path);
    memcpy(address.sun_path, name, size);
    if (name[0] == '@') address.sun_path[0] = '\0'; /* A name in the abstract namespace. */
    socklen_t address_size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + size);
    int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sender < 0 ||
        sendto(sender, state, strlen(state), 0, (struct sockaddr *)&address, address_size) < 0)
        log_warning("cannot notify systemd: %s", strerror(errno));
    if (sender >= 0) close(sender);
}
