#pragma once

#include <string>
#include <string_view>

// The refusals that the user accepts with --allow: a list of names, separated by commas. A comma
// within brackets is part of a name.
namespace softwarp::observe {

/// Returns the list. Throws Error if a name is empty, or leaves a bracket open.
[[nodiscard]] std::string check_allow_list(std::string_view list);

/// Whether the list has this function, kernel (given by its symbol), operator or file.
[[nodiscard]] bool is_allowed(std::string_view list, std::string_view name);

/// "void ns::fill<int>(int*)" gives "fill".
[[nodiscard]] std::string bare_name(std::string_view name);

/// A name for it that is short enough to type, and that is_allowed() matches.
[[nodiscard]] std::string name_to_allow(std::string_view name);

}  // namespace softwarp::observe
