/* A clock for measuring, and never for deciding. */
#pragma once

#include "common/io/io.h"

/* Monotonic, read afresh, and with no system call. Only differences mean anything. */
uint64_t io_stopwatch_us(struct io *io);
