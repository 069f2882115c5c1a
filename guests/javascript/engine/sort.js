// Sorts as V8 does. The engines compare items in different orders, which shows when a comparison
// is inconsistent, as `(a, b) => a > b` is.
const { lack } = require("../lacks");
const { replaceMethod } = require("./replace");

/** V8 sorts a shorter list by insertion alone. */
const LONG = 64;

/** Takes the run of items that are in order, or in reverse, and then inserts each of the others. */
function sortShort(items, compare) {
  let run = 2;
  const isDescending = compare(items[1], items[0]) < 0;
  while (run < items.length && compare(items[run], items[run - 1]) < 0 === isDescending) run += 1;
  const sorted = isDescending ? items.slice(0, run).reverse() : items.slice(0, run);
  for (const item of items.slice(run)) {
    let [low, high] = [0, sorted.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (compare(item, sorted[middle]) < 0) high = middle;
      else low = middle + 1;
    }
    sorted.splice(low, 0, item);
  }
  return sorted;
}

replaceMethod(Array.prototype, "sort", (original, self, [compare]) => {
  if (typeof compare !== "function") return original.call(self, compare);
  if (Array.isArray(self) && self.length > 1 && self.length < LONG && !self.includes(undefined)) {
    return Object.assign(self, sortShort([...self], compare));
  }
  return original.call(self, (a, b) => {
    const order = compare(a, b);
    if (typeof order === "boolean") throw lack("V8's order for a long sort whose comparison gives booleans");
    return order;
  });
});

replaceMethod(Array.prototype, "toSorted", (_, self, [compare]) => Array.from(self).sort(compare));
