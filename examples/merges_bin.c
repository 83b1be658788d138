// Encodes standard input with a merges .bin, prints the ids, and then the text decoded from them.
//
//     cc -O2 -o merges_bin merges_bin.c && echo -n "Hello" | ./merges_bin tokenizer.bin
//
// Like other small C readers it does not split text into words, so its ids are those of
// `tokenmill encode -t tokenizer.bin --pattern none`. It is for prompts: each merge is one pass.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_MERGES = 1 << 21, MAX_TEXT = 1 << 20 };

static uint32_t merges[MAX_MERGES][3];  // left, right, new id; little-endian
static uint32_t merge_count, ids[MAX_TEXT];

static void fail(const char *message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void load(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) fail("cannot open the tokenizer");
  if (fread(&merge_count, 4, 1, file) != 1 || merge_count > MAX_MERGES ||
      fread(merges, 12, merge_count, file) != merge_count || fgetc(file) != EOF) {
    fail("the tokenizer has the wrong size");
  }
  fclose(file);
  for (uint32_t i = 0; i < merge_count; i++) {
    if (merges[i][2] != 256 + i || merges[i][0] >= 256 + i || merges[i][1] >= 256 + i) {
      fail("the tokenizer is damaged");
    }
  }
}

static size_t apply(const uint32_t *merge, size_t count) {
  size_t kept = 0;
  for (size_t i = 0; i < count; i++) {
    int found = i + 1 < count && ids[i] == merge[0] && ids[i + 1] == merge[1];
    ids[kept++] = found ? merge[2] : ids[i];
    i += found;
  }
  return kept;
}

static void print_token(uint32_t id) {
  if (id < 256) {
    putchar((int)id);
  } else {
    print_token(merges[id - 256][0]);
    print_token(merges[id - 256][1]);
  }
}

int main(int argc, char **argv) {
  if (argc != 2) fail("usage: merges_bin TOKENIZER.bin < TEXT");
  load(argv[1]);
  size_t count = 0;
  for (int byte; (byte = getchar()) != EOF; ids[count++] = (uint32_t)byte) {
    if (count == MAX_TEXT) fail("the text is longer than 1 MiB");
  }
  for (uint32_t i = 0; i < merge_count; i++) count = apply(merges[i], count);
  for (size_t i = 0; i < count; i++) printf(i ? " %u" : "%u", ids[i]);
  putchar('\n');
  for (size_t i = 0; i < count; i++) print_token(ids[i]);
  return 0;
}
