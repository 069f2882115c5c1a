// Evaluated first, as a script. It gives the runner's own files a `require`, and starts them.
(() => {
  const host = globalThis.__host;
  delete globalThis.__host;
  const ROOT = "/site/evalbox";
  const REQUEST = JSON.stringify({ options: { format: "commonjs", parameters: "module,require" } });
  const loaded = new Map([[`${ROOT}/host`, { exports: host }]]);

  /** @param {string} dir @returns {(name: string) => any} */
  const requireIn = (dir) => (name) => {
    let path = `${dir}/${name.replace(/^\.\//, "")}`;
    while (path.includes("/../")) path = path.replace(/[^/]+\/\.\.\//, "");
    if (!loaded.has(path)) {
      const module = { exports: {} };
      loaded.set(path, module);
      const unit = host("compile", `${path}.js`, REQUEST);
      if (!unit.make) throw new Error(`${path}.js: ${JSON.stringify(unit)}`);
      unit.make(undefined, module, requireIn(path.slice(0, path.lastIndexOf("/"))));
    }
    return loaded.get(path).exports;
  };

  requireIn(ROOT)("./main");
})();
