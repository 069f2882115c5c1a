// The `jest` object. Its mock functions and fake timers are those of the project's own Jest.
const { lack, withAbsent } = require("../../lacks");

const TIMER_METHODS = `advanceTimersByTime advanceTimersByTimeAsync advanceTimersToNextTimer advanceTimersToNextTimerAsync
  advanceTimersToNextFrame clearAllTimers getRealSystemTime getTimerCount now runAllImmediates runAllTicks runAllTimers
  runAllTimersAsync runOnlyPendingTimers runOnlyPendingTimersAsync setSystemTime`;
const ABSENT = "enableAutomock autoMockOn unstable_mockModule unstable_unmockModule onGenerateMock setTimerTickMode";

/**
 * @param {string} from The file that it is for.
 * @param {{ registry: import("./registry").Registry, environment: any, config: Record<string, any>, major: number }} runtime
 */
function createJest(from, { registry, environment, config, major }) {
  const { moduleMocker } = environment;

  function choose(name, isMocked, factory = undefined, options = undefined) {
    if (!options?.virtual) registry.resolve(name, from);
    const id = registry.idOf(name, from);
    registry.choices.set(id, isMocked);
    if (factory) registry.factories.set(id, factory);
  }
  const mock = (name, factory, options) => choose(name, true, factory, options);
  const unmock = (name) => choose(name, false, undefined, { virtual: true });

  function useFakeTimers(given) {
    const settings = major < 28 ? { legacyFakeTimers: given === "legacy" } : { ...config.fakeTimers, ...given };
    if (typeof given === "string" && major >= 28) throw lack("`jest.useFakeTimers` with a string");
    environment.timers = settings.legacyFakeTimers ? environment.fakeTimers : environment.fakeTimersModern;
    environment.timers.useFakeTimers(settings);
  }

  /** Each of these returns `jest`. */
  const chained = {
    autoMockOff() {},
    clearAllMocks: () => moduleMocker.clearAllMocks(),
    deepUnmock: unmock,
    disableAutomock() {},
    doMock: mock,
    dontMock: unmock,
    isolateModules(work) {
      const restore = registry.isolate();
      try {
        work();
      } finally {
        restore();
      }
    },
    mock,
    resetAllMocks: () => moduleMocker.resetAllMocks(),
    resetModules: () => registry.reset(),
    restoreAllMocks: () => moduleMocker.restoreAllMocks(),
    retryTimes: (count) => (globalThis[Symbol.for("RETRY_TIMES")] = count),
    setMock: (name, exports) => mock(name, () => exports),
    setTimeout: (timeout) => (globalThis[Symbol.for("TEST_TIMEOUT_SYMBOL")] = timeout),
    unmock,
    useFakeTimers,
    useRealTimers: () => environment.timers.useRealTimers(),
  };
  const jest = {
    createMockFromModule: (name) => registry.automock(name, from),
    genMockFromModule: (name) => registry.automock(name, from),
    getSeed: () => 0,
    isEnvironmentTornDown: () => false,
    async isolateModulesAsync(work) {
      const restore = registry.isolate();
      await Promise.resolve().then(work).finally(restore);
    },
    mocked: (value) => value,
    requireActual: (name) => registry.requireActual(name, from),
    requireMock: (name) => registry.requireMock(name, from),
  };
  for (const [name, method] of Object.entries(chained))
    jest[name] = (...values) => (Reflect.apply(method, undefined, values), jest);
  for (const name of ["fn", "spyOn", "replaceProperty", "isMockFunction"])
    jest[name] = moduleMocker[name]?.bind(moduleMocker);
  for (const name of TIMER_METHODS.split(/\s+/)) jest[name] = (...values) => environment.timers[name](...values);
  return withAbsent(jest, "jest.", ABSENT);
}

module.exports = { createJest };
