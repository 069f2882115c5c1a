from drive.access import Access
from drive.grants import READ, WRITE, Grants
from drive.tree import Tree


class Drive:
    def __init__(self, clock):
        self.tree = Tree()
        self.grants = Grants(clock)
        self.access = Access(self.tree, self.grants)

    def listing(self, user, folder):
        return [n for n in self.tree.children(folder) if self.access.level(user, n) >= READ]

    def file_under(self, user, node, folder):
        if min(self.access.level(user, node), self.access.level(user, folder)) < WRITE:
            raise PermissionError(node)
        self.tree.move(node, folder)
