// Cutting a buffer into texts, and putting texts together.
#pragma once

#include <utility>
#include <vector>

#include "support/buffer.h"
#include "support/common.h"

namespace tokenmill {

inline std::vector<int64_t> find_byte(Text data, uint8_t byte) {
  std::vector<int64_t> positions;
  for (size_t at = 0; at < data.size(); ++at) {
    const void* found = std::memchr(&data[at], byte, data.size() - at);
    if (!found) break;
    positions.push_back(at = static_cast<const uint8_t*>(found) - data.data());
  }
  return positions;
}

// The start and end of every line, without its LF or CRLF.
inline std::pair<std::vector<int64_t>, std::vector<int64_t>> find_lines(Text data) {
  std::vector<int64_t> starts, ends = find_byte(data, '\n');
  if (!data.empty() && data.back() != '\n') ends.push_back(data.size());
  starts.reserve(ends.size());
  for (int64_t next = 0; int64_t& end : ends) {
    starts.push_back(std::exchange(next, end + 1));
    end -= end > starts.back() && data[end - 1] == '\r';
  }
  return {std::move(starts), std::move(ends)};
}

// The texts of one part after another, with nothing between them.
inline Buffer<uint8_t> join(std::span<const Spans> parts) {
  size_t size = 0;
  for (const Spans& texts : parts) {
    for (size_t i = 0; i < texts.size(); ++i) size += texts[i].size();
  }
  Buffer<uint8_t> bytes;
  uint8_t* out = bytes.reserve(size);
  for (const Spans& texts : parts) {
    for (size_t i = 0; i < texts.size(); ++i)
      out = std::copy_n(texts[i].data(), texts[i].size(), out);
  }
  bytes.size = size;
  return bytes;
}

}  // namespace tokenmill
