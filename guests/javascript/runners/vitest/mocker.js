// What `vi.mock` and its like call. Mocks that are made automatically come from Vitest's own code.
const files = require("../../files");
const { lack } = require("../../lacks");
const { isInPackages } = require("../../modules/resolve");
const { newExports } = require("./modules");

/** Names that code reads from any value, and that a factory need not return. */
const PROBES = ["then", "__esModule", "constructor", "toJSON", "asymmetricMatch", "$$typeof"];

/** Vitest finds the calling file in a stack of V8's, so it is found again here. */
function caller() {
  const paths = [...String(new Error().stack).matchAll(/(\/tree\/[^:\n]+):\d+/g)].map(([, path]) => path);
  const path = paths.find((it) => !isInPackages(it));
  if (!path) throw lack("mocking a module from within a package");
  return path;
}

function requiringExports(name, exports) {
  if (typeof exports !== "object" || exports === null || Array.isArray(exports)) {
    throw new TypeError(`[vitest] vi.mock("${name}", factory?: () => unknown) is not returning an object.`);
  }
  return new Proxy(exports, {
    get(target, key) {
      if (key in target || typeof key === "symbol" || PROBES.includes(key)) return target[key];
      throw new Error(`[vitest] No "${key}" export is defined on the "${name}" mock.`);
    },
  });
}

/**
 * @param {import("./modules").ModuleRunner} runner
 * @param {{ spy: any, mocker?: any }} packages `@vitest/spy` and `@vitest/mocker`.
 */
function createMocker(runner, { spy, mocker }) {
  /** @type {Map<string, { make: () => Promise<any>, made?: Promise<any>, isMaking?: boolean }>} */
  const mocks = new Map();
  const idOf = (name, from) => runner.find(name, from) ?? name;

  function mockObject(object, into = {}, type = "automock") {
    if (!mocker) throw lack("automatic mocks under this version of Vitest");
    const globalConstructors = { Object, Function, RegExp, Array, Map };
    return mocker.mockObject(
      { globalConstructors, spyOn: spy.spyOn, createMockInstance: spy.createMockInstance, type },
      object,
      into,
    );
  }

  /** The file in a `__mocks__` folder that stands for a module. */
  function redirectOf(name, id) {
    const isPackage = !id.startsWith("/") || isInPackages(id);
    const path = isPackage
      ? `${runner.settings.root}/__mocks__/${name.replace(/^node:/, "")}`
      : id.replace(/[^/]+$/, "__mocks__/$&");
    return isPackage ? runner.find(path, path) : files.realPath(path);
  }

  async function automock(name, from, type) {
    const id = idOf(name, from);
    const redirect = type === "automock" && redirectOf(name, id);
    return redirect ? runner.load(redirect, from) : mockObject(await runner.load(id, from), newExports(), type);
  }

  runner.mockOf = (id) => {
    const mock = mocks.get(id);
    // What a factory itself imports is the real module.
    if (!mock || mock.isMaking) return undefined;
    if (!mock.made) {
      mock.isMaking = true;
      mock.made = mock.make().finally(() => (mock.isMaking = false));
    }
    return mock.made;
  };

  /** The file whose factory is running. Its `importOriginal` is called by Vitest, and not by that file. */
  let factoryFile;
  return {
    getMockContext: () => ({ callstack: null }),
    importActual(name, importer) {
      const from =
        factoryFile?.name === name
          ? factoryFile.from
          : importer && files.isFile(importer) && !isInPackages(importer)
            ? importer
            : caller();
      return runner.load(idOf(name, from), from);
    },
    importMock: (name) => automock(name, caller(), "automock"),
    mockObject,
    queueMock(name, _, factory) {
      const from = caller();
      const hasFactory = typeof factory === "function";
      const fromFactory = async () => {
        factoryFile = { name, from };
        return requiringExports(name, await factory());
      };
      mocks.set(idOf(name, from), {
        make: hasFactory ? fromFactory : () => automock(name, from, factory?.spy ? "autospy" : "automock"),
      });
    },
    queueUnmock: (name) => void mocks.delete(idOf(name, caller())),
  };
}

module.exports = { createMocker };
