#pragma once

#include "support/error.h"

// The kinds of failure that ncclResult_t distinguishes, each as the closest cudaError_t value.
namespace softwarp::collectives {

inline constexpr Status kInvalidUsage = Status::IllegalState;
inline constexpr Status kSystemFailure{304};     ///< cudaErrorOperatingSystem
inline constexpr Status kBrokenConnection{805};  ///< cudaErrorMpsConnectionFailed
inline constexpr Status kRemoteFailure{806};     ///< cudaErrorMpsRpcFailure
inline constexpr Status kTimeout{909};           ///< cudaErrorTimeout

}  // namespace softwarp::collectives
