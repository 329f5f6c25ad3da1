// Another name under which extensions for PyTorch include its CUDA API.
#pragma once

#include "wherry/pytorch/ATen/cuda/CUDAContext.h"
