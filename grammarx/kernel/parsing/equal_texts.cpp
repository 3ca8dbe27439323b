// Which texts mean the same JSON value: keys come in any order, and 1.0 is 1.
#include "parsing/distinct.h"

namespace grammarx {
namespace {

constexpr std::string_view kBlanks = " \t\r\n", kInNumber = "-.0123456789";

// An array or object that has not closed yet.
struct Open {
  Term* opener;
  bool is_object;
  Term* separator = nullptr;
  TermList entries;
  TermList pieces;  // of the entry that is being read
};

Term* joined(Terms& terms, const TermList& pieces) {
  Term* whole = terms.empty;
  for (size_t i = pieces.size(); i-- > 0;) whole = terms.concat(pieces[i], whole);
  return whole;
}

void end_entry(Terms& terms, Open& open) {
  if (!open.pieces.empty()) open.entries.push_back(joined(terms, std::exchange(open.pieces, {})));
}

Term* closed(Terms& terms, Open& open, Term* closer) {
  end_entry(terms, open);
  TermList pieces{open.opener};
  if (uint64_t count = open.entries.size(); open.is_object && count > 1) {
    // With no key repeated, as many entries as before must be the same ones.
    Term* entry = terms.either(open.entries);
    pieces.push_back(entry);
    pieces.push_back(terms.repeat(terms.concat(open.separator, entry), count - 1, count - 1));
  } else {
    for (Term* entry : open.entries) {
      if (pieces.size() > 1) pieces.push_back(open.separator);
      pieces.push_back(entry);
    }
  }
  pieces.push_back(closer);
  return joined(terms, pieces);
}

// A string, a number, or any other byte. A comma or a bracket takes the blanks on its inner side.
size_t token_length(std::string_view text) {
  auto run = [&](std::string_view set, size_t from) {
    return std::min(text.find_first_not_of(set, from), text.size());
  };
  if (text[0] == '"') {
    size_t end = 1;
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    return end + 1;
  }
  if (text[0] == ',' || text[0] == '[' || text[0] == '{') return run(kBlanks, 1);
  size_t blanks = run(kBlanks, 0);
  if (blanks < text.size() && (text[blanks] == ']' || text[blanks] == '}')) return blanks + 1;
  return std::max<size_t>(run(kInNumber, 0), 1);
}

}  // namespace

std::vector<std::string> equal_scalars(std::string_view json) {
  std::string text(json);
  if (json.find_first_not_of(kInNumber) != json.npos) return {text};
  size_t point = json.find('.');
  if (point == json.npos) return {text, text + ".0"};
  if (json.substr(point) == ".0") return {text, text.substr(0, point)};
  return {text};
}

Term* equal_texts(Terms& terms, std::string_view json) {
  std::vector<Open> stack(1);
  while (!json.empty()) {
    work.spend(4);
    std::string_view token = json.substr(0, token_length(json));
    json.remove_prefix(token.size());
    Term* literal = terms.literal(token);
    if (token[0] == '[' || token[0] == '{') {
      stack.push_back({literal, token[0] == '{', nullptr, {}, {}});
    } else if (token[0] == ',') {
      stack.back().separator = literal;
      end_entry(terms, stack.back());
    } else if ((token.back() == ']' || token.back() == '}') && stack.size() > 1) {
      Term* value = closed(terms, stack.back(), literal);
      stack.pop_back();
      stack.back().pieces.push_back(value);
    } else {
      TermList spellings;
      for (const std::string& text : equal_scalars(token)) spellings.push_back(terms.literal(text));
      stack.back().pieces.push_back(terms.either(std::move(spellings)));
    }
  }
  return joined(terms, stack[0].pieces);
}

}  // namespace grammarx
