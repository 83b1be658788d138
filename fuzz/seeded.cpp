// Runs the fuzz target on seeded text, where there is no libFuzzer, as under emulation.
// With a folder's name, it also writes the first inputs there, as seeds for libFuzzer.
#include <cstdio>
#include <fstream>
#include <random>
#include <string>
#include <vector>

#include "support/window.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int count, char** arguments) {
  const std::vector<std::string> parts = {"a",
                                          "word",
                                          "HTTPd",
                                          " ",
                                          "   ",
                                          "\n",
                                          "\r\n",
                                          "\t",
                                          "1",
                                          "12345",
                                          "'s",
                                          "'LL",
                                          "'",
                                          ".",
                                          "/",
                                          ",",
                                          "\",\"",
                                          "▁",
                                          "\u2028",
                                          "\u0085",
                                          "é",
                                          "É",
                                          "привет",
                                          "ſ",
                                          "ʰ",
                                          "²",
                                          "\u00a0",
                                          "\u0301",
                                          "中",
                                          "’",
                                          "😀",
                                          "\xED\xA0\x80",
                                          "\xC2",
                                          "\xE0\x80",
                                          "\\n",
                                          "\\\"",
                                          "\\u00e9",
                                          "\\ud83d\\ude00",
                                          "\\",
                                          "\"",
                                          "{\"text\": \"",
                                          "\"}",
                                          "{\"a\": {\"b\": [1.5e3, null]}}"};
  std::mt19937 random(0);
  constexpr int kInputs = 20000, kSeeds = 400;
  for (int number = 0; number < (count > 1 ? kSeeds : kInputs); ++number) {
    // Mostly the routines that have a vector path.
    std::string input{char(number % 4 ? number % 7 : number / 4), char(random())};
    std::vector<size_t> some(2 + random() % 8);
    for (size_t& part : some) part = random() % parts.size();
    for (size_t left = random() % 200; left--;) input += parts[some[random() % some.size()]];
    LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
    if (count > 1) std::ofstream(arguments[1] + ("/seed-" + std::to_string(number))) << input;
  }
  std::printf("All agree, %s a vector path.\n", tokenmill::use_vectors() ? "with" : "WITHOUT");
  return !tokenmill::use_vectors();
}
