/* pd's RPC methods. See proto/pd.proto. */
#pragma once

#include "pd/service/reign.h"
#include "pd/service/roster.h"

struct service {
    struct rpc *rpc;
    struct roster roster;
    struct ledger *ledger; /* NULL until the member may take part */
    struct reign *reign;   /* NULL unless it leads */
};

void service_serve(struct service *service);
