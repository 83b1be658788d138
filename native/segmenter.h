// All that encoding needs from a model: the ids of one word.
#pragma once

#include <vector>

#include "common.h"

namespace tokenmill {

class Segmenter {
 public:
  virtual ~Segmenter() = default;
  // Replaces the content of `ids`. Called from many threads at once.
  virtual void segment(Text word, std::vector<uint32_t>& ids) const = 0;
};

}  // namespace tokenmill
