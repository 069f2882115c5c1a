#include <stdbool.h>

#define SLOTS 4

struct ring {
  int values[SLOTS];
  unsigned first, count;
};

static inline bool push(struct ring *ring, int value) {
  if (ring->count >= SLOTS - 1) return false;
  ring->values[(ring->first + ring->count++) % SLOTS] = value;
  return true;
}

static inline bool pop(struct ring *ring, int *value) {
  if (ring->count == 0) return false;
  *value = ring->values[ring->first];
  ring->first = (ring->first + 1) % SLOTS;
  ring->count--;
  return true;
}
