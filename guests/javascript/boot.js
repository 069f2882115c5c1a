// Evaluated first, as a script. It gives the runner's own files a `require`, and starts them.
(() => {
  const host = globalThis.__host;
  delete globalThis.__host;
  const loaded = new Map([["./host", { exports: host }]]);

  function own(name) {
    if (!loaded.has(name)) {
      const module = { exports: {} };
      loaded.set(name, module);
      const source = host("text", `/site/evalbox/${name}.js`).slice(1);
      new Function("module", "require", source)(module, own);
    }
    return loaded.get(name).exports;
  }

  own("./main");
})();
