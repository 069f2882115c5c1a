class Access:
    def __init__(self, tree, grants):
        self.tree = tree
        self.grants = grants

    def level(self, user, node):
        return max(self.grants.direct(user, n) for n in self.tree.lineage(node))
