cmake_minimum_required(VERSION 3.18...4.1)
project(tokenmill LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(FATAL_ERROR "tokenmill needs a C++20 compiler (GCC 11+ or Clang 14+) and found none. "
                      "Debian, Ubuntu: apt install g++. macOS: xcode-select --install.")
endif()
enable_language(CXX)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_native NOMINSIZE
  native/bindings/encoding.cpp
  native/bindings/filtering.cpp
  native/bindings/module.cpp
  native/bindings/reading.cpp
  native/bindings/splitting.cpp
  native/bindings/syllables.cpp
  native/bindings/training.cpp
  native/encode/bpe_segmenter.cpp
  native/encode/syllable_analyser.cpp
  native/train/bpe_trainer.cpp
  native/train/parity_trainer.cpp
  native/io/csv_rows.cpp
  native/io/json_records.cpp
  native/split/pattern_splitter.cpp
  native/split/regex_splitter.cpp
  native/train/unigram_lattice.cpp
  native/train/unigram_seeds.cpp
  native/count/word_counter.cpp
)
target_include_directories(_native PRIVATE native)
target_link_libraries(_native PRIVATE Threads::Threads)
target_compile_features(_native PRIVATE cxx_std_20)
# Fused multiply-adds round differently, and results must not depend on the CPU.
if(MSVC)  # clang-cl; Microsoft's own compiler has no 128-bit integers
  target_compile_options(_native PRIVATE /EHsc /clang:-ffp-contract=off)
else()
  target_compile_options(_native PRIVATE -Wall -Wextra -ffp-contract=off)
endif()
# An install compiles every file, and reading these headers anew for each is much of that work.
if(SKBUILD AND NOT MSVC)
  target_precompile_headers(_native PRIVATE
    <nanobind/nanobind.h> <nanobind/ndarray.h> <algorithm> <array> <atomic> <functional> <future>
    <memory> <numeric> <queue> <span> <stdexcept> <string> <vector> native/support/window.h
  )
endif()
install(TARGETS _native LIBRARY DESTINATION tokenmill)
