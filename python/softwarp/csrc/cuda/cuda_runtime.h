#pragma once

// PyTorch's headers include this name too.
#include "cuda_runtime_api.h"
