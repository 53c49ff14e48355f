/* The requests of proto/kv.proto. */
#pragma once

#include "kvnode/region/region.h"
#include "kvnode/service/deadlock.h"

struct kv_service {
    struct regions *regions;
    struct deadlock_detector deadlocks;
    struct buf values;    /* an answer on its way out */
    size_t waiting_bytes; /* in requests that wait */
    size_t scans_off_loop;
    bool is_stopping;
};

void kv_service_start(struct kv_service *service, struct regions *regions);
/* From now on no request waits. Follow with regions_stop(), io_drain(), then kv_service_fini(). */
void kv_service_stop(struct kv_service *service);
void kv_service_fini(struct kv_service *service);
