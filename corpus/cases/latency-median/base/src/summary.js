export function summarise(samples) {
  if (samples.length === 0) return null;
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  return { mean };
}
