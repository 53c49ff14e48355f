#include "common/io/address.h"

#include <arpa/inet.h>
#include <glib.h>

static bool is_host(struct slice host, const char *punctuation)
{
    for (size_t i = 0; i < host.len; i++) {
        if (!g_ascii_isalnum(host.data[i]) && strchr(punctuation, host.data[i]) == NULL)
            return false;
    }
    return host.len > 0;
}

int address_parse(const char *text, struct address *address, struct error *err)
{
    const char *colon = strrchr(text, ':');
    guint64 port;
    if (colon == NULL || !g_ascii_string_to_unsigned(colon + 1, 10, 1, UINT16_MAX, &port, NULL))
        return error_set(err, ERR_BAD_OPTION, "'%s' is not host:port with a port from 1 to 65535", text);

    struct slice host = slice_of(text, (size_t)(colon - text));
    bool bracketed = text[0] == '[' && colon[-1] == ']';
    if (bracketed)
        host = slice_of(text + 1, host.len - 2);
    if (host.len >= sizeof(address->host) || !is_host(host, bracketed ? ".-_:%" : ".-_"))
        return error_set(err, ERR_BAD_OPTION, "'%s' has no valid host (an IPv6 address goes in brackets)", text);

    *address = (struct address){.port = (uint16_t)port};
    memcpy(address->host, host.data, host.len);
    return 0;
}

const char *host_without_ipv6_mapping(const char *host)
{
    static const char mapping[] = "::ffff:";
    return g_str_has_prefix(host, mapping) && strchr(host, '.') != NULL ? host + strlen(mapping) : host;
}

bool ip_is_loopback(const char *ip)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_pton(AF_INET, host_without_ipv6_mapping(ip), &v4) == 1)
        return ntohl(v4.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return inet_pton(AF_INET6, ip, &v6) == 1 && IN6_IS_ADDR_LOOPBACK(&v6);
}
