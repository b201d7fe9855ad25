#pragma once

// The names and descriptions of CUresult and cudaError_t values.
namespace softwarp::api {

/// The enumerator's name, or null for a code that the headers do not define.
const char* driver_error_name(int code);
const char* runtime_error_name(int code);

/// A short description of a code of either API. Null if neither defines it.
const char* error_description(int code);

}  // namespace softwarp::api
