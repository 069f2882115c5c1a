#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <string.h>

int clamp(int value, int low, int high);

static void a_value_in_range_is_kept(void) { assert(clamp(5, 0, 10) == 5); }

static void a_high_value_is_limited(void) { assert(clamp(11, 0, 10) == 10); }

#define TEST(name) {#name, name}

static const struct {
  const char *name;
  void (*run)(void);
} tests[] = {TEST(a_value_in_range_is_kept), TEST(a_high_value_is_limited)};

/* A failed assertion ends the program, so evalbox lists the tests and starts it once for each. */
int main(int argc, char **argv) {
  const char *wanted = argc > 1 ? argv[1] : NULL;
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
    if (wanted && strcmp(wanted, "--list") == 0) puts(tests[i].name);
    else if (!wanted || strcmp(wanted, tests[i].name) == 0) tests[i].run();
  }
  return 0;
}
