#include "pd/monitor.h"

#include "pd/pd.h"
#include "pd/service/service.h"

static int check_health(void *node, struct error *err)
{
    const struct service *service = node;
    if (service->ledger == NULL || ledger_group(service->ledger) == NULL)
        return error_set(err, ERR_UNAVAILABLE, "this member has not joined the others yet");
    if (!ledger_knows_leader(service->ledger))
        return error_set(err, ERR_UNAVAILABLE, "pd has no leader: this member does not reach a majority");
    return 0;
}

static void write_metrics(void *node, struct metrics *metrics)
{
    const struct service *service = node;
    metrics_gauge(metrics, "pd_is_leader", service->reign != NULL, "1 on the member that leads, else 0.");
}

const struct monitored pd_monitored = {"pd", PD_HTTP_PORT, check_health, write_metrics};
