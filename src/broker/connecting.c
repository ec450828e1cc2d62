#include "broker/connecting.h"

#include <errno.h>
#include <stdio.h>

#include "base/message.h"
#include "broker/finishing.h"
#include "broker/judging.h"
#include "broker/process.h"

static bool names_a_file(const Joining *joining) {
    int family = 0;
    getsockopt(joining->socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    return family == AF_UNIX && joining->name.any.sa_family == AF_UNIX &&
           joining->name.local.sun_path[0] && joining->size <= sizeof joining->name.local;
}

static int hold_file(FileRequest *request, Joining *joining) {
    SPOT(spot);
    const char *path = text_copy(joining->name.bytes + offsetof(struct sockaddr_un, sun_path));
    int result = lookup(request, AT_FDCWD, path, judging_link, &spot);
    if (result || !spot.type || (result = spot_bind(&spot)))
        return result ? result : ENOENT;
    joining->file = take_fd(&spot.file);
    joining->size = sizeof joining->name.local;
    snprintf(joining->name.local.sun_path, sizeof joining->name.local.sun_path, "%s",
             fd_path(joining->file));
    return 0;
}

int connecting_connect(FileRequest *request, int fd, uint64_t address, unsigned size) {
    AUTO_CLOSE int socket = process_open_file(request, fd);
    Errand errand = {.joining = {socket, -1, .size = size}};
    if (socket < 0)
        return errno;
    if (size >= sizeof errand.joining.name.bytes)
        return EINVAL;
    if (!process_read(request, address, &errand.joining.name, size))
        return errno;
    int result = names_a_file(&errand.joining) ? hold_file(request, &errand.joining) : 0;
    if (result)
        return result;
    socket = -1;
    return finishing_after_word(
        request, errand,
        errand.joining.file < 0 ? (Texts){0} : TEXTS(number_field((uint64_t)errand.joining.file)));
}
