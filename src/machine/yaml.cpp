#include "machine/yaml.h"

#include <yaml.h>

#include <algorithm>
#include <map>

#include "machine/yaml_text.h"
#include "support/error.h"
#include "support/text.h"

namespace softwarp::machine::yaml {
namespace {

constexpr int kMaxDepth = 16;

using NodePointer = std::shared_ptr<const Node>;

/// The mistakes that an editor does not show, and that libyaml's messages do not name.
std::string_view likely_cause(std::string_view text) {
  if (trim(text).starts_with("```")) return "; remove the lines of backticks";
  if (text.find("\n\t") != std::string_view::npos) return "; indent with spaces, not tabs";
  if (text.find("\xc2\xa0") != std::string_view::npos) return "; replace the no-break spaces";
  return "";
}

std::string text_of(const yaml_char_t* text) {
  return text != nullptr ? reinterpret_cast<const char*>(text) : "";
}

/// Builds the tree from events, because libyaml's own loader has no limit on nesting, and takes
/// quadratic time over it.
class Parser {
 public:
  Parser(std::string text, std::string_view file) : text_(std::move(text)), file_(file) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text_.data()),
                                 text_.size());
  }
  Parser(const Parser&) = delete;
  Parser& operator=(const Parser&) = delete;
  ~Parser() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  std::vector<NodePointer> documents() {
    std::vector<NodePointer> roots;
    while (next() != YAML_STREAM_END_EVENT) {
      if (event_.type != YAML_DOCUMENT_START_EVENT) continue;
      next();
      roots.push_back(node(1));
    }
    return roots;
  }

 private:
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) != 0) return event_.type;
    if (parser_.problem == nullptr) throw std::bad_alloc();
    // An error in the encoding has an offset and no mark.
    const size_t line = parser_.error == YAML_READER_ERROR
                            ? std::ranges::count(text_.substr(0, parser_.problem_offset), '\n')
                            : parser_.problem_mark.line;
    std::string problem = parser_.problem;
    if (parser_.context != nullptr && parser_.context_mark.line != line) {
      problem += fmt::format(" {} from line {}", parser_.context, parser_.context_mark.line + 1);
    }
    fail(line + 1, fmt::format("not valid YAML: {}{}", problem, likely_cause(text_)));
  }

  /// The node that starts at the current event.
  NodePointer node(int depth) {
    auto result = std::make_shared<Node>();
    result->line = static_cast<int>(event_.start_mark.line) + 1;
    if (depth > kMaxDepth) {
      fail(result->line, fmt::format("nested too deeply; the limit is {} levels", kMaxDepth));
    }
    if (event_.type == YAML_ALIAS_EVENT) {
      const auto found = anchors_.find(text_of(event_.data.alias.anchor));
      if (found == anchors_.end()) fail(result->line, "not valid YAML: found an undefined alias");
      return found->second;
    }

    std::string anchor;
    if (event_.type == YAML_SCALAR_EVENT) {
      const auto& scalar = event_.data.scalar;
      anchor = text_of(scalar.anchor);
      const std::string& text =
          result->scalar.assign(reinterpret_cast<const char*>(scalar.value), scalar.length);
      const bool null =
          scalar.plain_implicit != 0 &&
          (text.empty() || text == "~" || text == "null" || text == "Null" || text == "NULL");
      result->kind = null ? Node::Kind::Null : Node::Kind::Scalar;
    } else {
      const bool mapping = event_.type == YAML_MAPPING_START_EVENT;
      anchor =
          text_of(mapping ? event_.data.mapping_start.anchor : event_.data.sequence_start.anchor);
      result->kind = mapping ? Node::Kind::Mapping : Node::Kind::Sequence;
      while (next() != (mapping ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT)) {
        result->children.push_back(node(depth + 1));
      }
    }
    if (!anchor.empty()) anchors_[anchor] = result;
    return result;
  }

  [[noreturn]] void fail(size_t line, std::string_view problem) const {
    throw Error(Status::InvalidValue, "{}:{}: {}", file_, line, problem);
  }

  std::string text_;
  std::string_view file_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
  std::map<std::string, NodePointer> anchors_;
};

}  // namespace

std::vector<NodePointer> parse(std::string_view bytes, std::string_view file) {
  return Parser(normalized_text(bytes), file).documents();
}

}  // namespace softwarp::machine::yaml
