// Another name under which extensions for PyTorch include its API.
#pragma once

#include "wherry/pytorch/torch/extension.h"
