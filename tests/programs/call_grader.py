"""Grades findings with a built grader, using wasmtime's own package and nothing of evalbox."""

import json
import sys
from types import SimpleNamespace

from wasmtime import Engine, Store
from wasmtime.component import Component, Linker

engine = Engine()
store = Store(engine)
instance = Linker(engine).instantiate(store, Component.from_file(engine, sys.argv[1]))
grading = instance.get_export_index(store, "evalbox:guest/grading@1.0.0")
grade = instance.get_func(store, instance.get_export_index(store, "grade", grading))
names = instance.get_func(store, "root-causes")
ids = names(store)
names.post_return(store)

results = []
for answer in json.load(sys.stdin):
    findings = [SimpleNamespace(**{"file": None, "line": None, **found}) for found in answer]
    empty = {"root-causes": [], "non-findings": [], "payload": []}
    grades = grade(store, SimpleNamespace(findings=findings, **empty))
    grade.post_return(store)
    causes = zip(ids, getattr(grades, "root-causes"), strict=True)
    results.append(
        {
            "causes": [[id, c.ruling, round(c.score * 1e6), c.reason] for id, c in causes],
            "findings": [finding.disposition for finding in grades.findings],
        }
    )
json.dump(results, sys.stdout)
