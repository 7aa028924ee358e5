#include "base/base.h"

#include <cstdarg>
#include <cstdio>

namespace {

std::string format_list(const char* pattern, va_list arguments) {
  va_list copy;
  va_copy(copy, arguments);
  std::string text(std::vsnprintf(nullptr, 0, pattern, copy), '\0');
  va_end(copy);
  std::vsnprintf(text.data(), text.size() + 1, pattern, arguments);
  return text;
}

}  // namespace

std::string format(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = format_list(pattern, arguments);
  va_end(arguments);
  return text;
}

void fail(const char* pattern, ...) {
  va_list arguments;
  va_start(arguments, pattern);
  std::string text = format_list(pattern, arguments);
  va_end(arguments);
  throw std::runtime_error(text);
}

std::string hex(ByteView bytes, size_t limit) {
  std::string text;
  for (size_t i = 0; i < std::min(bytes.size(), limit); i++) {
    text += format(i && i % 4 == 0 ? " %02x" : "%02x", bytes[i]);
  }
  return bytes.size() > limit ? text + "..." : text;
}

std::string describe_difference(ByteView got, ByteView expected) {
  size_t first = std::ranges::mismatch(got, expected).in1 - got.begin();
  size_t wrong = 0;
  for (size_t i = first; i < got.size(); i++) wrong += got[i] != expected[i];
  return format("%zu of %zu bytes differ, first at byte %zu: got %s, expected %s", wrong,
                got.size(), first, hex(got.subspan(first), 16).c_str(),
                hex(expected.subspan(first), 16).c_str());
}
