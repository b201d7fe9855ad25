#pragma once

#include "support/error.h"

// `kernel<<<...>>>()` returns nothing, and many programs never ask whether it was launched. A
// refusal that the program has not fetched by its next synchronisation therefore becomes sticky.
namespace softwarp::device {

class Context;

/// The calling thread has been refused work in `context`.
void add_unfetched_error(Context& context, const Error& error);

/// The calling thread has read `status` as its last error.
void fetch_error(Status status);

/// For the end of a synchronisation, before it checks the context.
void make_unfetched_errors_sticky(const Context& context);

}  // namespace softwarp::device
