/* "host:port", taken apart. */
#pragma once

#include "common/io/io.h"

struct address {
    char host[256]; /* without brackets */
    uint16_t port;
};

/* Checks the form only: it looks nothing up. Fails with ERR_BAD_OPTION. */
MUST_CHECK int address_parse(const char *text, struct address *address, struct error *err);

/* An IPv4 address that a socket for both families reports as ::ffff:a.b.c.d, in its usual form; else `host`. */
const char *host_without_ipv6_mapping(const char *host);
/* False for any name. */
bool ip_is_loopback(const char *ip);
