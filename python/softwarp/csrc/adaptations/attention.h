#pragma once

// softwarp::attention and its backward, to which bridge/ops/attention.py reduces PyTorch's fused
// attention operators. Their schemas are in that file.

#include "common/operator.h"

namespace softwarp::bridge {

void attention(const Operator& op, Values& values);
void attention_backward(const Operator& op, Values& values);

}  // namespace softwarp::bridge
