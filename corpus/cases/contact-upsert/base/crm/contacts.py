def save(cursor, tenant, contact):
    cursor.execute("SELECT find_contact(%s, %s)", (tenant, contact["email"]))
    (found,) = cursor.fetchone()
    if found is not None:
        cursor.execute(
            "UPDATE contacts SET name = %s, phone = %s WHERE id = %s",
            (contact["name"], contact["phone"], found),
        )
        return found
    cursor.execute(
        "INSERT INTO contacts (tenant_id, email, name, phone)"
        " VALUES (%s, %s, %s, %s) RETURNING id",
        (tenant, contact["email"], contact["name"], contact["phone"]),
    )
    return cursor.fetchone()[0]
