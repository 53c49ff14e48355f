#pragma once

#include "tests/unit/suite.h"

void add_log_cases(TCase *tests);
void add_guard_cases(TCase *tests);
void add_host_cases(TCase *tests);
void add_random_cases(TCase *tests);
