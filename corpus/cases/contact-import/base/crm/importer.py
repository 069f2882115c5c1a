from crm import reader


def run(store, job, text):
    for row in reader.rows(text, store.position(job)):
        contact = reader.contact(row)
        if contact:
            store.commit(job, row.number, contacts=[contact])
        else:
            store.commit(job, row.number, rejected=[row.number])
