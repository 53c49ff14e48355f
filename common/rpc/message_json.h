/* Protobuf messages as JSON. */
#pragma once

#include "common/base/buf.h"

/* Appends an object with every field under its name: enums by name, and an absent message as null. The message may hold
 * only unsigned integers, booleans, enums, strings and other such messages. */
void message_to_json(const void *message, struct buf *out);
