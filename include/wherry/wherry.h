// The whole C++ API.
#pragma once

#include "wherry/activations.h"
#include "wherry/autograd.h"
#include "wherry/copying.h"
#include "wherry/creation.h"
#include "wherry/elementwise.h"
#include "wherry/function.h"
#include "wherry/gradcheck.h"
#include "wherry/index.h"
#include "wherry/printing.h"
#include "wherry/products.h"
#include "wherry/rearranging.h"
#include "wherry/reductions.h"
#include "wherry/scans.h"
#include "wherry/tensor.h"
#include "wherry/threads.h"
#include "wherry/views.h"
