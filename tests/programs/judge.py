"""A rubric judge that behaves as its argument says."""

import json
import sys

material = json.loads(json.load(sys.stdin)["goal"])
text = "\n".join(material["documents"].values())
way = sys.argv[1]
score = {"fair": 2 if "padding" in text else "4", "wild": 9}.get(way, 5)
passage = "words of my own" if way == "inventive" else "  ".join(text.split()[:3])
judgements = [
    {"criterion": each["criterion"], "score": score, "reason": "so", "passage": passage}
    for each in material["criteria"][:: -1 if way == "backward" else 1]
]
print(text)
if way != "quoting":
    print(json.dumps({"ticket": material["ticket"], "judgements": judgements}), "That is all.")
