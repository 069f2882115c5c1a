#include <assert.h>
#include <string.h>

#include "ring.h"

int main(int argc, char **argv) {
  struct ring ring = {0};
  int value;
  for (int i = 0; i < SLOTS; i++) assert(push(&ring, i));
  if (argc > 1 && strcmp(argv[1], "a_full_ring_refuses") == 0) {
    assert(!push(&ring, 99));
    return 0;
  }
  for (int i = 0; i < SLOTS; i++) assert(pop(&ring, &value) && value == i);
  assert(!pop(&ring, &value));
  return 0;
}
