class Tree:
    def __init__(self):
        self.parents = {"root": None}

    def add(self, node, parent):
        if node in self.parents or parent not in self.parents:
            raise ValueError(node)
        self.parents[node] = parent

    def children(self, node):
        return sorted(child for child, parent in self.parents.items() if parent == node)

    def lineage(self, node):
        while node is not None:
            yield node
            node = self.parents[node]

    def move(self, node, parent):
        if node in self.lineage(parent):
            raise ValueError("a folder cannot hold itself")
        self.parents[node] = parent
