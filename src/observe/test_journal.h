#pragma once

#include <functional>
#include <string>
#include <string_view>

// Tells the pytest plugin, python/pytest_softwarp.py, what goes wrong while a test runs.
//
// The journal is a folder that the plugin's process shares with its children. Each entry is a file
// KIND.HASH, which holds a process id on its first line and then a text. The plugin takes the files
// away after each phase of a test, so repeats are folded within a phase and show again in the next.
// It puts a file .expect-KIND there while a test expects that kind of finding.
namespace softwarp::observe::test_journal {

/// An empty path turns the journal off.
void set_folder(std::string_view path);

/// `describe` is called unless the journal is off, is full or has this key already.
void add(std::string_view kind, std::string_view key, const std::function<std::string()>& describe);

[[nodiscard]] bool expects(std::string_view kind);

}  // namespace softwarp::observe::test_journal
