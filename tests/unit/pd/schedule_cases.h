#pragma once

#include "tests/unit/suite.h"

void add_schedule_cases(TCase *tests);
