// Optimizers and schedules.
#pragma once

#include "wherry/optim/lr_scheduler.h"
#include "wherry/optim/optimizer.h"
