from crm import importer


def import_file(store, path):
    importer.run(store, str(path), path.read_text(encoding="utf-8-sig"))
    return f"{len(store.contacts)} contacts, {len(store.rejected)} rows rejected"
