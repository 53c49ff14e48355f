#include "deploy/cli/loopback.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <unistd.h>

int loopback_connect(uint16_t port, struct error *err)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return error_set(err, ERR_NOT_CONNECTED, "%s", g_strerror(errno));
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};
    inet_pton(AF_INET, DEV_HOST, &address.sin_addr);
    /* The local port that this gets may be one that a node is about to bind. */
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
        return fd;
    error_format(err, ERR_NOT_CONNECTED, "%s", g_strerror(errno));
    close(fd);
    return -1;
}

int loopback_probe_health(struct children *children, uint16_t http_port, struct error *err)
{
    static const char request[] = "GET /health HTTP/1.1\r\nHost: " DEV_HOST "\r\nConnection: close\r\n\r\n";
    static const char healthy[] = "HTTP/1.1 200";
    int fd = loopback_connect(http_port, err);
    if (fd < 0)
        return -1;
    char answer[sizeof(healthy)] = "";
    if (send(fd, request, strlen(request), MSG_NOSIGNAL) > 0 && children_wait(children, fd, PROBE_TIMEOUT_MS))
        recv(fd, answer, strlen(healthy), 0);
    close(fd);
    return strcmp(answer, healthy) == 0 ? 0 : error_set(err, ERR_UNAVAILABLE, "it is not healthy");
}
