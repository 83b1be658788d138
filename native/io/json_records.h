// Picking fields out of JSON records. Whatever is wrong with a record, Python puts into words.
#pragma once

#include <string>
#include <vector>

#include "support/blocks.h"
#include "support/common.h"

namespace tokenmill {

enum class RecordState : uint8_t { kGood, kBlank, kMalformed, kTooDeep, kBadEscape };
enum class ValueKind : uint8_t { kMissing, kString, kNull, kOther };

struct JsonFields {
  // Strings unescaped, with U+FFFD for each bad escape, and other values as they were written.
  BlockArray<uint8_t> values;
  size_t values_size = 0;
  std::vector<uint8_t> states;  // per record
  // Per record and field.
  std::vector<uint8_t> kinds;
  std::vector<int64_t> starts, ends;
};

// Every record is checked in full, except that UTF-8 is left to the caller. As in Python, NaN and
// Infinity are numbers and the last of two equal keys wins. `a.b` names the key `b` inside `a`.
// A record that is just a string is the value of the first field.
JsonFields read_json_fields(const Spans& records, const std::vector<std::string>& fields,
                            size_t max_depth);

struct JsonStrings {
  BlockArray<uint8_t> bytes;  // unescaped, one after the other
  std::vector<int64_t> offsets{0};
  std::string shape;  // the rest without whitespace, and a quote in place of each string
};

// Takes the strings out of some JSON. Only they are checked: a bad one leaves the shape empty.
JsonStrings read_json_strings(Text json);

// Finds the whole values at the start of `text`, which is the inside of an array or a series of
// values. Returns the start and end of each. The array's own brackets count as values, and commas
// as whitespace. Only brackets and quotes are matched; the rest is for `read_json_fields`.
std::vector<int64_t> find_json_values(Text text, bool in_array);

}  // namespace tokenmill
