#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/descriptor.h"
#include "support/environment.h"
#include "support/file_name.h"

// How a report or a trace names a process. Arguments are left out by default, because they may hold
// secrets and those files get uploaded.
namespace softwarp {

/// " train.py", " -m package" or " -c", by the rules of Python's "Command line and environment".
inline std::string python_script(std::span<const std::string_view> words) {
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string_view word = words[i];
    const std::string_view next = i + 1 < words.size() ? words[i + 1] : "";
    if (word == "-" || !word.starts_with('-')) return std::string(" ").append(word);
    if (word == "--") return std::string(" ").append(next);
    if (word == "--check-hash-based-pycs") ++i;
    // Short options may be joined. The first that takes a value takes the rest of the word, or else
    // the next word.
    const size_t letter = word.find_first_of("cmWX");
    if (word.starts_with("--") || letter == std::string_view::npos) continue;
    const std::string_view rest = word.substr(letter + 1);
    if (word[letter] == 'c') return " -c";
    if (word[letter] == 'm') return std::string(" -m ").append(rest.empty() ? next : rest);
    if (rest.empty()) ++i;
  }
  return {};
}

/// The program, and the script if the program is an interpreter. `words` is not empty.
inline std::string program_and_script(std::span<const std::string_view> words) {
  std::string program(words.front());
  // A process that sets its title may put its whole command into the first word.
  if (access(program.c_str(), F_OK) != 0 && program.find(' ') != std::string::npos) {
    return program.substr(0, program.find(' '));
  }
  std::string_view name = file_name(program);
  name = name.substr(0, name.find_first_of("0123456789"));
  if (name == "python" || name == "pypy") return program + python_script(words.subspan(1));

  // These interpreters' options may take code or a value, so a script is recognised only as the
  // first argument.
  constexpr auto kInterpreters = std::to_array<std::string_view>(
      {"bash", "dash", "dotnet", "julia", "lua", "luajit", "node", "perl", "php", "ruby", "sh"});
  const bool has_script = std::ranges::count(kInterpreters, name) != 0 && words.size() > 1 &&
                          !words[1].starts_with('-');
  return has_script ? program.append(" ").append(words[1]) : program;
}

/// This process's program and script, or with --record-arguments the start of its whole command.
inline std::string command_line(size_t longest) {
  std::string text(longest, '\0');
  const Descriptor file(open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  text.resize(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0));
  if (text.ends_with('\0')) text.pop_back();

  if (env::kRecordArguments.is_on()) {
    std::ranges::replace(text, '\0', ' ');
    return text;
  }
  std::vector<std::string_view> words;
  for (size_t at = 0; at <= text.size(); at += words.back().size() + 1) {
    words.emplace_back(text.c_str() + at);
  }
  return program_and_script(words);
}

}  // namespace softwarp
